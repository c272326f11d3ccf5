"""Fixtures for the stand-in and for SmolVLM."""

from functools import partial
from pathlib import Path
from unittest import mock

import pytest
import transformers

from engine import Engine, InputError
from engine.runtime.download import locate

from . import light, standin
from .engines import fresh
from .places import SMOLVLM, built_once, unavailable


@pytest.fixture(scope="session")
def tiny_folder():
    return built_once("tiny", partial(standin.build, "tiny"), *standin.SOURCES)


@pytest.fixture(scope="session")
def loaded_tiny(tiny_folder):
    return Engine.load(tiny_folder, device="cpu", dtype="float32")


@pytest.fixture
def tiny(loaded_tiny):
    """The stand-in in float32, with empty caches."""
    return fresh(loaded_tiny)


@pytest.fixture(scope="session")
def light_folder(tiny_folder):
    """The stand-in for a new process."""
    return built_once("light", partial(light.with_few_words, tiny_folder), str(tiny_folder), Path(light.__file__))


@pytest.fixture(scope="session")
def smolvlm_folder():
    try:
        return locate(SMOLVLM).folder
    except InputError as error:
        unavailable(str(error))


@pytest.fixture(scope="session")
def loaded_smolvlm(smolvlm_folder):
    return Engine.load(smolvlm_folder, device="cpu", dtype="float32")


@pytest.fixture
def smolvlm(loaded_smolvlm):
    """Real weights in float32, with empty caches."""
    return fresh(loaded_smolvlm)


@pytest.fixture(scope="session")
def shallow_folder(smolvlm_folder):
    """For the generic backend, where the answers need no meaning."""
    build = partial(light.with_few_layers, smolvlm_folder)
    return built_once("shallow", build, str(smolvlm_folder), Path(light.__file__), transformers.__version__)


@pytest.fixture
def shallow(shallow_folder):
    return fresh(Engine.load(shallow_folder, device="cpu", dtype="float32"))


@pytest.fixture
def variant(tiny_folder, tmp_path):
    """Makes a copy of the stand-in in which some files differ. None leaves a file out."""

    def make(files):
        folder = tmp_path / "variant"
        folder.mkdir()
        for original in tiny_folder.iterdir():
            if original.name not in files:
                (folder / original.name).symlink_to(original)
        for name, content in files.items():
            if content is not None:
                (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return folder

    return make


@pytest.fixture(scope="session", autouse=True)
def processors_load_once():
    """The stand-in's tokenizer takes seconds to load, and most of its variants share that file."""
    load, loaded = transformers.AutoProcessor.from_pretrained, {}

    def once(folder, **options):
        key = Path(folder, "tokenizer.json").resolve()
        if key not in loaded:
            loaded[key] = load(folder, **options)
        return loaded[key]

    with mock.patch.object(transformers.AutoProcessor, "from_pretrained", once):
        yield
