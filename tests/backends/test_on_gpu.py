"""On a real GPU, NVIDIA's or Apple's. These skip where there is none."""

import pytest

from engine import Engine
from tests.support.engines import distance, noise, probabilities, statements

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_verify_passes(jevlens, dtype):
    done = jevlens("verify", "--device", "auto", "--dtype", dtype)
    assert (done.code, " on cpu " in done.out, done.out.count("\nok ")) == (0, False, 4)


def test_float16_gives_the_cpus_answers(tiny, tiny_folder):
    asked = noise(640, 360), "Inspect the screen", [*statements(13), "Which? [a | b | c]", "Long " * 3000]
    on_gpu = Engine.load(tiny_folder, dtype="float16", max_image_tokens=1024).ask(*asked)
    assert on_gpu.jevlens.device != "cpu"
    assert distance(probabilities(on_gpu), probabilities(tiny.ask(*asked))) < 0.03
