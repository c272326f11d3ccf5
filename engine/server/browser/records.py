"""The JSON in which uploads, results and jobs are kept. Unlike the API's, it keeps logits and can be translated."""

import json
import secrets
from pathlib import Path
from typing import Any

from ...protocol import Answer, InputError, Message, Result, parse_question

VERSION = 1
RECORD = "record.json"


def write_record(folder: Path, **content: Any) -> None:
    """Whole or not at all."""
    folder.mkdir(parents=True, exist_ok=True)
    draft = folder / f".{secrets.token_hex(8)}"
    try:
        draft.write_text(json.dumps({"version": VERSION, **content}), encoding="utf-8")
        draft.replace(folder / RECORD)
    finally:
        draft.unlink(missing_ok=True)


def read_record(folder: Path) -> dict[str, Any] | None:
    try:
        content = json.loads((folder / RECORD).read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    if content.pop("version") > VERSION:
        raise InputError("This was stored by a newer release. Upgrade JevLens.")
    return content


def pack_message(value: Any) -> Any:
    if isinstance(value, Message):
        return {"template": value.template, "values": list(map(pack_message, value.values.values()))}
    return value if isinstance(value, int | float | tuple) else str(value)


def unpack_message(packed: Any) -> Any:
    return Message(packed["template"], *map(unpack_message, packed["values"])) if isinstance(packed, dict) else packed


def pack_result(result: Result) -> dict[str, Any]:
    answers = {
        name: {
            "question": answer.question.to_dict(),
            "probabilities": answer.probabilities,
            "order_shift": answer.order_shift,
            "logits": answer.logits,
            "temperature": answer.temperature,
        }
        for name, answer in result.answers.items()
    }
    content = result.to_dict()
    content["answers"] = answers
    content["jevlens"]["warnings"] = list(map(pack_message, result.warnings))
    return content


def unpack_result(packed: dict[str, Any]) -> Result:
    answers = {
        name: Answer.of(**answer | {"question": parse_question(answer["question"], name)})
        for name, answer in packed["answers"].items()
    }
    details = packed["jevlens"] | {"warnings": list(map(unpack_message, packed["jevlens"]["warnings"]))}
    return Result.model_validate(packed | {"answers": answers, "jevlens": details})
