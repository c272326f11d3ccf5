"""Models that start or answer sooner, for tests that are about something else."""

import json
import shutil

import transformers
from safetensors.torch import load_file, save_file

WORDS = 4_000
FIRST_SPECIAL = 248_044


def with_few_words(standin, folder):
    """The stand-in's vocabulary takes four seconds to load, in every process that a test starts."""
    shutil.copytree(standin, folder, dirs_exist_ok=True)
    shift = FIRST_SPECIAL - WORDS

    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    words = {word: number for word, number in tokenizer["model"]["vocab"].items() if number < WORDS}
    merges = [(a, b) for a, b in tokenizer["model"]["merges"] if {a, b, a + b} <= words.keys()]
    tokenizer["model"] |= {"vocab": words, "merges": merges}
    for token in tokenizer["added_tokens"]:
        token["id"] -= shift
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))

    config = transformers.AutoConfig.from_pretrained(folder)
    for name in ("image", "video", "vision_start", "vision_end"):
        setattr(config, f"{name}_token_id", getattr(config, f"{name}_token_id") - shift)
    config.text_config.eos_token_id -= shift
    config.text_config.vocab_size -= shift
    config.save_pretrained(folder)

    weights = load_file(standin / "model.safetensors")
    (table,) = (key for key in weights if "embed_tokens" in key)
    weights[table] = weights[table][: config.text_config.vocab_size].clone()
    save_file(weights, folder / "model.safetensors", {"format": "pt"})


def with_few_layers(smolvlm, folder):
    """SmolVLM's first layers. Their answers mean nothing."""
    config = transformers.AutoConfig.from_pretrained(smolvlm)
    config.vision_config.num_hidden_layers, config.text_config.num_hidden_layers = 1, 3
    transformers.AutoModelForImageTextToText.from_pretrained(smolvlm, config=config).save_pretrained(folder)
    transformers.AutoProcessor.from_pretrained(smolvlm).save_pretrained(folder)
