"""The notebook among Colab's versions, where its pip really fetches the rest. `make test-colab` runs this."""

import re
import subprocess
import venv
from importlib import metadata

import pytest
from PIL import Image

from engine.runtime.download import SMALL_MODEL
from tests.support.clips import clip
from tests.support.hub import mock_hub
from tests.support.notebooks import add_colabs_module, code_cells, frame_in, kernel, repository_zip
from tests.support.pictures import saved
from tests.support.places import PHOTO, ROOT
from tests.support.visitors import Visitor

pytestmark = pytest.mark.colab

TORCHS = re.compile(r"torch|torchvision|triton|nvidia-.*|cuda-.*")
LOADED_BY_COLAB = "import PIL.Image, chardet, numpy, requests"
HELD = ("pillow", "transformers", "gradio", "huggingface-hub", "torch", "numpy")
VERSIONS = f"import importlib.metadata; print([importlib.metadata.version(name) for name in {HELD}])"


@pytest.fixture
def colabs_python(tmp_path):
    venv.create(tmp_path / "env", symlinks=True, with_pip=True)
    python, (packages,) = tmp_path / "env" / "bin" / "python", tmp_path.glob("env/lib/*/site-packages")
    for shared in (one for one in metadata.distributions() if TORCHS.fullmatch(one.name)):
        for top in {file.parts[0] for file in shared.files} - {"..", "__pycache__"}:
            if not (packages / top).exists():
                (packages / top).symlink_to(shared.locate_file(top))
    subprocess.run([python, "-m", "pip", "install", "-q", "-r", ROOT / "tests" / "colab-requirements.txt"], check=True)
    add_colabs_module(packages)
    return python


def test_run_all_takes_the_zip_replaces_nothing_that_is_loaded_and_leaves_a_page_that_answers(
    colabs_python, tiny_folder, smolvlm_folder, tmp_path
):
    (tmp_path / "content").mkdir()
    colab = {"COLAB_RELEASE_TAG": "any", "CHOSEN": repository_zip(tmp_path / "download"), "HF_HOME": tmp_path / "hub"}
    files = {"a.jpg": PHOTO.read_bytes(), "a.heic": saved(Image.open(PHOTO), "HEIF"), "a.mp4": clip()}

    def use_the_page(address):
        """The chance of a cup in each file. Each is shared too, which draws text with Pillow."""
        with Visitor.at(address) as visitor:
            replies = [visitor.ask([visitor.upload(*file)], "A cup is visible") for file in files.items()]
            assert all(visitor.call(f"/previews/{visitor.share(result)}.jpg").content for result, _ in replies)
            return [download.json()["answers"]["q1"]["noul"] for _, download in replies]

    with (
        mock_hub({SMALL_MODEL: tiny_folder}) as (hub, _),
        kernel(colabs_python, tmp_path / "content", HF_ENDPOINT=hub, **colab) as run,
    ):
        before = run(f"{LOADED_BY_COLAB}\n{VERSIONS}")
        shown = "".join(map(run, code_cells()))
        assert (run(VERSIONS), before.startswith("['11.3.")) == (before, True)
        assert f"The model is {SMALL_MODEL}, on cpu in" in shown and "Public link" not in shown
        assert len(use_the_page(frame_in(shown))) == 3
        real = run(f"notebook.load({str(smolvlm_folder)!r}, max_image_tokens=64); notebook.show()")
        assert [yes > 0.5 for yes in use_the_page(frame_in(real))] == [True, True, False]
