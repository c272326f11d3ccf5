"""The JSON file beside each upload and result."""

import json
import secrets
from pathlib import Path
from typing import Any

from ...protocol import InputError

VERSION = 1
RECORD = "record.json"


def write_record(folder: Path, **content: Any) -> None:
    """Write a folder's record, whole or not at all."""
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
