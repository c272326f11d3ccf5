import os
import tempfile
from pathlib import Path
from unittest import mock

import pytest
import torch
import transformers
from hypothesis import HealthCheck, settings

from engine import Engine, InputError
from engine.runtime.download import locate
from engine.runtime.startup import collect_less_often
from tests.support import standin
from tests.support.engines import fresh
from tests.support.places import SMOLVLM, unavailable

pytest_plugins = ["tests.support.browser", "tests.support.command"]

SLOWEST_FIRST = ("test_install.py", "test_page.py", "test_llamacpp.py", "test_bench.py", "test_panel.py")

collect_less_often()
if worker := os.environ.get("PYTEST_XDIST_WORKER"):  # each has one core, and ports of its own
    os.environ |= {"OMP_NUM_THREADS": "1", "GRADIO_SERVER_PORT": str(17_000 + 100 * int(worker.removeprefix("gw")))}
    torch.set_num_threads(1)

os.environ["XDG_DATA_HOME"] = tempfile.mkdtemp(prefix="jevlens-tests-")  # no test may touch real links

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """So that no worker is left with a long file at the end."""
    items.sort(key=lambda item: item.path.name not in SLOWEST_FIRST)


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory):
    return standin.build("tiny", tmp_path_factory.mktemp("models") / "tiny")


@pytest.fixture(scope="session")
def loaded_tiny(tiny_folder):
    return Engine.load(tiny_folder, device="cpu", dtype="float32")


@pytest.fixture
def tiny(loaded_tiny):
    """The stand-in in float32, with empty caches."""
    return fresh(loaded_tiny)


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
