"""Files from the Hugging Face Hub, through its own client and into its own cache."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import huggingface_hub
from huggingface_hub import constants

from ..protocol import InputError, Message
from ..protocol.files import parse_json, read_text

HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")


class DownloadError(InputError):
    """The Hub did not give a file. Another copy may do."""


def listing(repo: str) -> tuple[str, list[str]]:
    """The newest revision and its files. `snapshot_download` would wait for ever on a Hub that says nothing."""
    with _failing_clearly(repo):
        info = huggingface_hub.HfApi().model_info(repo, timeout=constants.HF_HUB_ETAG_TIMEOUT)
        return str(info.sha), sorted(file.rfilename for file in info.siblings or ())


def fetch(repo: str, file: str, revision: str | None) -> Path:
    """In the caller's thread, where Ctrl+C reaches it. A file that the cache has for `revision` costs no call."""
    with _failing_clearly(repo):
        return Path(huggingface_hub.hf_hub_download(repo, file, revision=revision))


def cached_revisions(repo: str, usable: Callable[[Path], bool]) -> list[Path]:
    """Their folders: the one that the cache calls `main`, and then the others from the newest."""
    home = Path(constants.HF_HUB_CACHE, f"models--{repo.replace('/', '--')}")
    main = "".join(path.read_text("ascii") for path in home.glob("refs/main"))
    folders = filter(usable, home.glob("snapshots/*"))
    return sorted(folders, key=lambda folder: (folder.name != main, -folder.stat().st_mtime))


def cached_repos(pattern: str) -> list[str]:
    homes = Path(constants.HF_HUB_CACHE).glob(f"models--{pattern.replace('/', '--')}")
    return [home.name.removeprefix("models--").replace("--", "/") for home in homes]


def has_all_weights(folder: Path) -> bool:
    index = folder / "model.safetensors.index.json"
    if index.exists():
        return all((folder / name).exists() for name in parse_json(read_text(index), index.name)["weight_map"].values())
    return any((folder / name).exists() for name in ("model.safetensors", "adapter_model.safetensors"))


@contextmanager
def _failing_clearly(repo: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the client raises its own errors, its HTTP library's and the disk's
        raise DownloadError("Could not download {repo} ({error}).", repo, _reason(error)) from error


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
