"""The user's cache and data folders, and the findings about this machine that are cached so that every start agrees."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import platformdirs
from filelock import FileLock

from ..protocol import InputError
from ..protocol.files import replacing

Finding = TypeVar("Finding", bool, float)
VERSION = 1
LOCK_SECONDS = 5


def cache_folder() -> Path:
    """Return the user's cache folder. Nothing in it is a person's work: all of it can be worked out again."""
    given = os.environ.get("JEVLENS_CACHE_DIR")
    return Path(given).expanduser() if given else platformdirs.user_cache_path("jevlens", appauthor=False)


def data_folder(given: Path | None = None) -> Path:
    """Return where the user's own work is kept, which cannot be worked out again."""
    chosen = given or os.environ.get("JEVLENS_DATA_DIR") or platformdirs.user_data_path("jevlens", appauthor=False)
    return Path(chosen).expanduser().absolute()


def findings_file() -> Path:
    return cache_folder() / "findings.json"


def recall(name: str, kind: type[Finding]) -> Finding | None:
    found = _read().get(name)
    return found if isinstance(found, kind) else None


def remember(name: str, finding: Finding) -> Finding:
    """Returns the one that counts, which is the first if two processes found it at once.

    Where the folder cannot be written, it is found again at the next start.
    """
    with suppress(OSError, InputError):
        cache_folder().mkdir(0o700, parents=True, exist_ok=True)
        with FileLock(cache_folder() / ".findings.lock", LOCK_SECONDS):
            if (earlier := recall(name, type(finding))) is not None:
                return earlier
            content = {"version": VERSION, "findings": _read() | {name: finding}}
            with replacing(findings_file()) as file:
                file.write(json.dumps(content, indent=2).encode())
    return finding


def remembered(name: str, find: Callable[[], bool]) -> bool:
    known = recall(name, bool)
    return remember(name, find()) if known is None else known


def _read() -> dict[str, Any]:
    with suppress(OSError, ValueError, LookupError, TypeError):
        return dict(json.loads(findings_file().read_bytes())["findings"])
    return {}
