"""What a model's small files say of it. Reading them needs neither torch nor transformers."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from ..protocol import InputError, Message, quote
from ..protocol.files import parse_json, read_text

ONEJEV = "qwen3_5"
# One prompt and one readout, under the names that upstream's packages `onejev` and `flide` have given them.
FORMATS = ("qev-labels-v2", "onejev-labels-v2", "onejev-slot-v2")
LFS_POINTER = b"version https://git-lfs"


def checked_model_type(folder: Path, name: str) -> str:
    """Refuses a checkpoint that says that it would be answered wrongly."""
    if not (folder / "config.json").is_file():
        raise refusal(name, Message("it has no config.json"))
    config = _object(folder / "config.json", name)
    check_format(folder, name, config.get("model_type"))
    if config.get("quantization_config"):
        raise refusal(name, Message("its weights are quantized; use the 16-bit checkpoint"))
    _check_readout(name, "modeling_overrides", config.get("modeling_overrides") or {})
    _check_readout(name, "readout.json", _object(folder / "readout.json", name))
    return str(config.get("model_type"))


def check_format(folder: Path, name: str, model_type: Any = ONEJEV) -> None:
    wanted = _object(folder / "decision_config.json", name).get("format_id")
    if wanted is None:
        return
    if wanted not in FORMATS:
        cause = Message(
            "its decision_config.json names the prompt format {format}, which we do not build", quote(wanted)
        )
        raise refusal(name, cause)
    if model_type != ONEJEV:
        raise refusal(name, Message("it is a {model_type}, and OneJev runs here only on Qwen3.5", model_type))


def check_is_no_pointer(path: Path, name: str) -> None:
    with suppress(OSError), path.open("rb") as file:
        if file.read(len(LFS_POINTER)) == LFS_POINTER:
            cause = Message(
                "its {file} is only a pointer, since it was cloned without Git LFS; run `git lfs install` and "
                "`git lfs pull` in its folder",
                path.name,
            )
            raise refusal(name, cause)


def refusal(name: str, cause: str) -> InputError:
    return InputError("Cannot use the model {name}: {cause}.", name, cause)


def _check_readout(name: str, source: str, fields: Any) -> None:
    if not isinstance(fields, dict):
        raise refusal(name, Message("its {source} is not an object", source))
    attention = fields.get("attention", "causal")
    kinds = attention.values() if isinstance(attention, dict) else [attention]
    if any(kind != "causal" for kind in kinds):
        raise refusal(name, Message("its {source} declares non-causal attention", source))
    if fields.get("readout", "slot_lm") != "slot_lm":
        raise refusal(name, Message("its {source} declares a learned head", source))


def _object(path: Path, name: str) -> dict[str, Any]:
    if not path.is_file():
        return {}
    check_is_no_pointer(path, name)
    content = parse_json(read_text(path), path.name)
    if not isinstance(content, dict):
        raise refusal(name, Message("its {source} is not an object", path.name))
    return content
