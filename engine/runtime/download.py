"""From a model's name to a folder on this machine."""

import hashlib
import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import huggingface_hub

from ..protocol.errors import InputError, quote

if TYPE_CHECKING:
    from .hardware import Hardware

FALLBACK_MODEL = "HuggingFaceTB/SmolVLM-500M-Instruct"
HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
SMALL_FILES = ["*.json", "*.jinja", "*.txt", "*.model"]

log = logging.getLogger("jevlens")


@dataclass(frozen=True)
class Located:
    name: str
    folder: Path
    warnings: tuple[str, ...] = ()


def locate(model: str, hardware: "Hardware", weights: bool = True, noun: str = "model") -> Located:
    """Find or download a model. Only `auto` is ever replaced by another."""
    if model != "auto":
        return _named(model, weights, noun)
    wanted = hardware.default_model()
    try:
        return Located(wanted, _download(wanted, weights))
    except InputError as error:
        warning = f"{error} The answers come from {FALLBACK_MODEL}, a small general model, and not from OneJev."
    try:
        folder = _download(FALLBACK_MODEL, weights)
    except InputError as error:
        advice = "Check the connection, or name a folder that holds a model."
        raise InputError(f"Could not download {wanted}. {error} {advice}") from error
    log.warning(warning)
    return Located(FALLBACK_MODEL, folder, (warning,))


def fingerprint(files: Sequence[Path]) -> str:
    """Tells retrained weights from the old by samples from all over their files, wherever those lie."""
    digest = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            size = path.stat().st_size
            for start in range(0, size, max(4096, size // 1024)):
                file.seek(start)
                digest.update(file.read(4096))
    return digest.hexdigest()


def _named(model: str, weights: bool, noun: str) -> Located:
    folder = Path(model).expanduser()
    if model and folder.is_dir():
        return Located(folder.resolve().name, folder)
    if not HUB_ID.fullmatch(model):
        raise InputError(f"The {noun} {quote(model, 200)} is neither a folder nor a Hub id such as owner/name.")
    return Located(model, _download(model, weights))


def _download(repo: str, weights: bool) -> Path:
    """The Hub's client shows progress, resumes, and answers from its cache when the Hub cannot be reached."""
    patterns = [*SMALL_FILES, "*.safetensors"] if weights else SMALL_FILES
    with downloading(repo):
        folder = Path(huggingface_hub.snapshot_download(repo, allow_patterns=patterns, ignore_patterns=["*/*"]))
    if weights and not any(folder.glob("*.safetensors")):
        raise InputError(f"Could not download {repo} (no weights in safetensors files were found).")
    return folder


@contextmanager
def downloading(repo: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the client raises its own errors, its HTTP library's and the disk's
        raise InputError(f"Could not download {repo} ({_reason(error)}).") from error


def _reason(error: BaseException) -> str:
    for link in (error, error.__cause__):
        if status := getattr(getattr(link, "response", None), "status_code", None):
            return f"the Hub answered {status}" + (": no such model, or no access" if status in (401, 403, 404) else "")
    if not isinstance(error, OSError) and not type(error).__module__.startswith("httpx"):
        return f"the Hub's client failed with {type(error).__name__}: {error}"
    return getattr(error, "strerror", None) or "the Hub cannot be reached"
