"""Merged adapters against PEFT's own forward pass."""

import json

import peft
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from engine import Engine, InputError
from engine.diagnostics.reference import Reference
from engine.media.sources import media_items
from engine.protocol.compose import compose, read_questions
from tests.support.engines import distance, noise, probabilities

REQUEST = compose(media_items(noise(64, 64)), "Look", read_questions(["Fine", "Which? [a | b | c]"]))


def trained(base, folder, **options):
    torch.manual_seed(0)
    model = transformers.AutoModelForImageTextToText.from_pretrained(base, dtype=torch.float32)
    model = peft.get_peft_model(model, peft.LoraConfig(r=4, lora_alpha=6, **options))
    for weight in model.parameters():
        if weight.requires_grad:
            weight.data += torch.randn_like(weight) * 0.05
    model.save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def lora(tiny_folder, tmp_path_factory):
    return trained(tiny_folder, tmp_path_factory.mktemp("adapters") / "mine", target_modules="all-linear")


def assert_matches_peft(plain, adapter):
    engine = Engine.load("auto", "cpu", "float32", adapter=adapter)  # the adapter says which model it is for
    reference = Reference(plain.local.info.checkpoint, torch.float32, adapter)
    theirs = reference.answers(engine.local.plan(REQUEST).prompts[0], engine.local.info.calibration)
    ours = probabilities(engine.local.decide(REQUEST))
    assert distance(ours, [p for answer in theirs for p in answer.distribution]) < 1e-4
    assert distance(ours, probabilities(plain.local.decide(REQUEST))) > 0.01
    assert engine.model.endswith(f"+{adapter.name}")


@pytest.mark.parametrize(
    "options",
    [
        dict(target_modules="all-linear"),
        dict(target_modules=["up_proj", "in_proj_qkv"], use_dora=True, use_rslora=True),
        dict(
            target_modules=["up_proj", "v_proj"], rank_pattern={"v_proj": 2}, alpha_pattern={"layers.1.mlp.up_proj": 40}
        ),
        dict(target_modules=["embed_tokens", "lm_head", "patch_embed.proj"], modules_to_save=["merger"]),
    ],
    ids=["every linear layer", "DoRA and rsLoRA", "patterns", "tables, a convolution and a whole module"],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_adapter_changes_the_answers_as_peft_does(tiny, tiny_folder, tmp_path, options):
    assert_matches_peft(tiny, trained(tiny_folder, tmp_path, **options))


def test_the_generic_backend_takes_one_too(shallow, shallow_folder, tmp_path):
    assert_matches_peft(shallow, trained(shallow_folder, tmp_path, target_modules=["q_proj", "v_proj", "down_proj"]))


def test_verify_checks_it_against_peft(jevlens, lora):
    done = jevlens("verify", "--adapter", lora)
    assert (done.code, done.out.count("\nok ")) == (0, 4)


@pytest.mark.parametrize(
    ("config", "change", "said"),
    [
        ({"peft_type": "IA3"}, lambda key, t: (key, t), "not a LoRA"),
        ({"init_lora_weights": "pissa"}, lambda key, t: (key, t), "uses pissa"),
        ({}, lambda key, t: (key.replace("layers.3", "layers.30"), t), "layers.30.* fits nothing"),
        ({}, lambda key, t: (key, t[:, :3].contiguous() if "lora_A" in key else t), "for another size"),
    ],
)
def test_an_adapter_that_would_be_merged_wrongly_is_refused(tiny_folder, lora, tmp_path, config, change, said):
    (tmp_path / "adapter_config.json").write_text(
        json.dumps(json.loads((lora / "adapter_config.json").read_text()) | config)
    )
    tensors = load_file(lora / "adapter_model.safetensors")
    save_file(dict(change(*item) for item in tensors.items()), tmp_path / "adapter_model.safetensors")
    with pytest.raises(InputError, match=said):
        Engine.load(tiny_folder, adapter=tmp_path)
