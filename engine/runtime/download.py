"""From a model's name to a folder on this machine."""

import hashlib
import logging
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import huggingface_hub

from ..protocol import InputError, Message, quote

FALLBACK_MODEL = "HuggingFaceTB/SmolVLM-500M-Instruct"
HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
SMALL_FILES = ["*.json", "*.jinja", "*.txt", "*.model"]

log = logging.getLogger("jevlens")


@dataclass(frozen=True)
class Located:
    name: str
    folder: Path
    warnings: tuple[Message, ...] = ()


def locate_model(model: str, default: Callable[[], str], weights: bool = True) -> Located:
    """Only `auto`, which stands for the `default` of this machine, is ever replaced by another."""
    if model != "auto":
        return locate(model, weights)
    wanted = default()
    try:
        return Located(wanted, _download(wanted, weights))
    except InputError as error:
        warning = Message(
            "{error} The answers come from {model}, a small general model, and not from OneJev.", error, FALLBACK_MODEL
        )
    try:
        folder = _download(FALLBACK_MODEL, weights)
    except InputError as error:
        raise InputError(
            "Could not download {model}. {error} Check the connection, or name a folder that holds a model.",
            wanted,
            error,
        ) from error
    log.warning(warning)
    return Located(FALLBACK_MODEL, folder, (warning,))


def locate(name: str, weights: bool = True, noun: str = Message("model")) -> Located:
    """A folder, or a Hub id, which is downloaded."""
    folder = Path(name).expanduser()
    if name and folder.is_dir():
        return Located(folder.resolve().name, folder)
    if not HUB_ID.fullmatch(name):
        raise InputError(
            "The {noun} {name} is neither a folder nor a Hub id such as owner/name.", noun, quote(name, 200)
        )
    return Located(name, _download(name, weights))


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


def _download(repo: str, weights: bool) -> Path:
    """The Hub's client shows progress, resumes, and answers from its cache when the Hub cannot be reached."""
    patterns = [*SMALL_FILES, "*.safetensors"] if weights else SMALL_FILES
    with downloading(repo):
        folder = Path(huggingface_hub.snapshot_download(repo, allow_patterns=patterns, ignore_patterns=["*/*"]))
    if weights and not any(folder.glob("*.safetensors")):
        raise InputError("Could not download {repo} (no weights in safetensors files were found).", repo)
    return folder


@contextmanager
def downloading(repo: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the client raises its own errors, its HTTP library's and the disk's
        raise InputError("Could not download {repo} ({error}).", repo, _reason(error)) from error


def _reason(error: BaseException) -> str:
    for link in (error, error.__cause__):
        status = getattr(getattr(link, "response", None), "status_code", None)
        if status in (401, 403, 404):
            return Message("the Hub answered {status}: no such model, or no access", status)
        if status:
            return Message("the Hub answered {status}", status)
    if not isinstance(error, OSError) and not type(error).__module__.startswith("httpx"):
        return Message("the Hub's client failed with {kind}: {error}", type(error).__name__, error)
    return getattr(error, "strerror", None) or Message("the Hub cannot be reached")
