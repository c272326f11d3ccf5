"""What a GPU needs of the decoder, as far as a CPU can tell."""

import pytest
import torch
from safetensors.torch import load_file, save

from engine import Engine
from tests.support.engines import distance, noise, probabilities, statements
from tests.support.fake_gpu import GPU, Launches, fake_backend, photo_folder, screenshot_request, t4_account

ASKED = noise(320, 256), "Inspect the screen", [*statements(13), "Which? [a | b | c | d]", "How? [low < mid < high]"]


def test_the_4b_fits_a_t4_with_no_wait_for_the_device_and_only_kernels_that_it_has():
    account = t4_account()
    assert 7.5e9 < account["weights"] < account["peak"] < 11e9
    assert account["peak with full caches"] < 12e9  # of a T4's 15.8


@pytest.mark.slow
def test_a_folders_photo_costs_the_small_model_at_most_600_launches(loaded_tiny):
    with fake_backend("0.8b", [f"{GPU}:0"]) as (backend, _), Launches() as launches:
        assert len(photo_folder(backend, loaded_tiny, 32)) == 32
    assert 100 < launches.count / 32 <= 600


def test_layers_spread_over_two_gpus_are_followed():
    with fake_backend("0.8b", [f"{GPU}:0", f"{GPU}:1"]) as (backend, _):
        places = [layer.device.index for layer in backend._network.decoder.layers]
        hidden = screenshot_request(backend, (320, 256), questions=3)
        assert (hidden.shape, hidden.device.index) == ((3, 1024), 1)
    assert places == sorted(places)
    assert 8 <= places.count(0) <= 12


@pytest.mark.parametrize(("dtype", "tolerance"), [("float16", 0.005), ("bfloat16", 0.03)])
def test_16_bits_stay_close_to_float32(tiny, tiny_folder, dtype, tolerance):
    narrow = Engine.load(tiny_folder, "cpu", dtype).ask(*ASKED)
    print(gap := distance(probabilities(narrow), probabilities(tiny.ask(*ASKED))))
    assert 0 < gap < tolerance


def test_float16_survives_a_residual_stream_beyond_its_range(variant, tiny_folder):
    weights = load_file(tiny_folder / "model.safetensors")
    for key in weights:
        if "language_model.layers" in key and key.endswith(("out_proj.weight", "o_proj.weight", "down_proj.weight")):
            weights[key] *= 2**16
    folder = variant({"model.safetensors": save(weights)})
    narrow, largest = Engine.load(folder, "cpu", "float16"), []
    for layer in narrow.local.runner.backend._network.decoder.layers:
        layer.register_forward_hook(lambda module, inputs, output: largest.append(output[0].abs().max()))
    answers = probabilities(narrow.ask(*ASKED))
    assert max(largest) > 1.5 * torch.finfo(torch.float16).max
    assert distance(answers, probabilities(Engine.load(folder, "cpu", "float32").ask(*ASKED))) < 0.005


@pytest.mark.parametrize("scaled", [("attn.proj", "mlp.linear_fc2"), ("merger.linear_fc2",)])
def test_float16_survives_a_vision_tower_beyond_its_range(variant, tiny_folder, scaled):
    weights = load_file(tiny_folder / "model.safetensors")
    for key in weights:
        if "visual" in key and key.rpartition(".")[0].endswith(scaled):
            weights[key] *= 2**16
    folder = variant({"model.safetensors": save(weights)})
    narrow = Engine.load(folder, "cpu", "float16")
    assert narrow.local.runner.backend._tower_guard.precision.activations == torch.float16
    answers = probabilities(narrow.ask(*ASKED))
    assert narrow.local.runner.backend._tower_guard.precision.activations == torch.float32  # so it did overflow
    assert distance(answers, probabilities(Engine.load(folder, "cpu", "float32").ask(*ASKED))) < 0.005


def test_int8_is_only_ever_asked_for_and_every_result_says_that_answers_shift(tiny, tiny_folder):
    engine = Engine.load(tiny_folder, "cpu", "float32", weights="int8")
    rounded, full = engine.ask(*ASKED), tiny.ask(*ASKED)
    assert engine.local.runner.backend._network.decoder.layers[0].mlp.up_proj.weight.qdata.dtype == torch.int8
    assert 1e-4 < distance(probabilities(rounded), probabilities(full)) < 0.1
    assert "answers shift" in rounded.warnings[0]
    assert not any("answers shift" in warning for warning in full.warnings)
