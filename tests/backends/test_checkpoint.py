"""A checkpoint that would be answered wrongly is refused, with the reason."""

import json

import pytest
import transformers
from safetensors.torch import load_file, save

from engine import Engine, InputError
from engine.backends.generic import generic_obstacle
from tests.support.engines import noise, probabilities

BIDIRECTIONAL = {"attention": {"full_attention": "block_bidirectional", "linear_attention": "causal"}}


@pytest.mark.parametrize(
    ("readout", "config", "reason"),
    [
        ({"attention": "noncausal"}, {}, "readout.json declares non-causal attention"),
        ({"readout": "head"}, {}, "readout.json declares a learned head"),
        (None, {"modeling_overrides": BIDIRECTIONAL}, "modeling_overrides declares non-causal attention"),
        (None, {"modeling_overrides": {"readout": "head"}}, "modeling_overrides declares a learned head"),
        (None, {"quantization_config": {"quant_method": "fp8"}}, "quantized"),
        (None, {"model_type": "unheard_of"}, "unheard_of"),
    ],
)
def test_what_a_checkpoint_declares_is_heeded(variant, tiny_folder, readout, config, reason):
    config = json.loads((tiny_folder / "config.json").read_text()) | config
    with pytest.raises(InputError, match=reason):
        Engine.load(variant({"config.json": json.dumps(config), "readout.json": readout and json.dumps(readout)}))


def test_a_causal_readout_the_published_format_and_keys_nested_by_another_release_load(variant, tiny_folder, tiny):
    weights = load_file(tiny_folder / "model.safetensors")
    nested = {key.replace("model.", "model.language_model.", 1): value for key, value in weights.items()}
    folder = variant(
        {
            "model.safetensors": save(nested),
            "readout.json": '{"attention":"causal","readout":"slot_lm"}',
            "decision_config.json": '{"format_id": "onejev-slot-v2", "package": "flide"}',
        }
    )
    asked = noise(64, 64), "", ["Fine"]
    assert probabilities(Engine.load(folder, "cpu", "float32").ask(*asked)) == probabilities(tiny.ask(*asked))


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda weights: save({k: v for k, v in weights.items() if "layers.2.mlp" not in k}), "lack layers.2.mlp"),
        (lambda weights: save(weights)[:-1000], "its model.safetensors is damaged or cut short"),
        (lambda weights: None, "model.safetensors"),
    ],
    ids=["missing tensors", "cut short", "no file"],
)
def test_damaged_weights_are_named(variant, tiny_folder, damage, reason):
    with pytest.raises(InputError, match=reason):
        Engine.load(variant({"model.safetensors": damage(load_file(tiny_folder / "model.safetensors"))}))


def test_folders_that_hold_no_vision_model(tmp_path):
    with pytest.raises(InputError, match="neither a folder nor a Hub id"):
        Engine.load(tmp_path / "absent")
    with pytest.raises(InputError, match=r"no config\.json"):
        Engine.load(tmp_path)
    transformers.LlamaConfig().save_pretrained(tmp_path)
    with pytest.raises(InputError, match="not a vision model"):
        Engine.load(tmp_path)


@pytest.mark.parametrize("family", ["Gemma3Config", "Lfm2VlConfig", "MllamaConfig", "Qwen3_5MoeConfig"])
def test_layers_that_packing_would_get_wrong_are_refused(family):
    config = getattr(transformers, family)()
    if family == "Lfm2VlConfig":
        config.text_config.layer_types[0] = "conv"
    assert generic_obstacle(config) == "it has layers other than full causal attention"
