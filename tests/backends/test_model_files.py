"""A model's folder that was not copied whole."""

import pytest

from engine import InputError
from engine.runtime.gguf import locate_gguf
from engine.runtime.index_model import IndexModel

POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 1000\n"
SHARDS = '{"weight_map": {"a": "model.safetensors", "b": "second.safetensors"}}'


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (
            {"model.safetensors": POINTER},
            "its model.safetensors is only a pointer, since it was cloned without Git LFS",
        ),
        ({"tokenizer.json": POINTER}, "its tokenizer.json is only a pointer"),
        ({"config.json": POINTER}, "its config.json is only a pointer"),
        ({"tokenizer.json": None}, "it has no tokenizer.json"),
        ({"processor_config.json": None}, "it has no processor_config.json"),
        ({"model.safetensors": None}, "it has no model.safetensors"),
        ({"model.safetensors": b"\x10" + bytes(9)}, "its model.safetensors is damaged or cut short"),
        ({"model.safetensors.index.json": SHARDS}, "it has no second.safetensors"),
    ],
)
def test_the_file_is_named_before_the_model_loads(jevlens, variant, files, cause):
    done = jevlens("ask", "-q", "A", "--model", variant(files))
    assert (done.code, cause in done.err, "Loading" in done.err) == (2, True, False), done.err


def test_a_pointer_is_named_in_place_of_a_gguf_an_index_or_an_adapter(jevlens, tmp_path):
    for name in ("model.gguf", "adapter_model.safetensors"):
        (tmp_path / name).write_text(POINTER)
    for load in (lambda: locate_gguf(str(tmp_path / "model.gguf"), None), lambda: IndexModel(str(tmp_path))):
        with pytest.raises(InputError, match="git lfs pull"):
            load()
    assert "git lfs pull" in jevlens("ask", "-q", "A", "--adapter", tmp_path).err
