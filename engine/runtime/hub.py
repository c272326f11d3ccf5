"""Files from the Hugging Face Hub, through its own client and into its own cache."""

import logging
import re
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
import huggingface_hub
from huggingface_hub import constants
from huggingface_hub.errors import HfHubHTTPError

from ..protocol import InputError, Message, joined
from ..protocol.addresses import is_loopback
from ..protocol.files import parse_json, read_text
from ..protocol.proxies import proxy_for, use_proxy_settings
from .hub_failures import cause_of, disk_is_full, is_mirror

HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
BUSY = (408, 429, 500, 502, 503, 504)
RETRY_SECONDS, LONGEST_PAUSE = (1, 3, 8), 30  # unless the Hub says how long

log = logging.getLogger("jevlens")


class DownloadError(InputError):
    """The Hub did not give a file. Another copy may do."""


def listing(repo: str, is_patient: bool = True) -> tuple[str, dict[str, int]]:
    """The newest revision, and its files with their sizes, which are 0 where a mirror gives none.

    A busy Hub is asked again if `is_patient`. `snapshot_download` would wait for ever on one that says nothing."""
    pauses = list(RETRY_SECONDS if is_patient else ())
    with _failing_clearly(repo):
        while True:
            try:
                info = huggingface_hub.HfApi().model_info(
                    repo, files_metadata=True, timeout=constants.HF_HUB_ETAG_TIMEOUT
                )
            except HfHubHTTPError as error:
                if not pauses or error.response.status_code not in BUSY:
                    raise
                pause, asked = pauses.pop(0), error.response.headers.get("retry-after", "")
                pause = min(int(asked), LONGEST_PAUSE) if asked.isdecimal() else pause
                log.info("The Hub answered %d. Trying again in %g s.", error.response.status_code, pause)
                time.sleep(pause)
            else:
                return str(info.sha), dict(sorted((file.rfilename, file.size or 0) for file in info.siblings or ()))


def fetch(repo: str, file: str, revision: str | None) -> Path:
    """In the caller's thread, where Ctrl+C reaches it. A file that the cache has for `revision` costs no call."""
    with _failing_clearly(repo), _without_xet_if_out_of_reach():
        return Path(huggingface_hub.hf_hub_download(repo, file, revision=revision))


def check_disk_holds(repo: str, nbytes: int) -> None:
    """Before a download that would fill the disk and then fail. The cache's folder must exist."""
    free = shutil.disk_usage(constants.HF_HUB_CACHE).free
    if nbytes > free:
        cause = Message("it needs {needed:.1f} GB, and {free:.1f} GB are free", nbytes / 1e9, free / 1e9)
        raise DownloadError("Could not download {repo} ({error}).", repo, joined([cause, disk_is_full()], ": "))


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
def _without_xet_if_out_of_reach() -> Iterator[None]:
    """Xet fetches weights from a host of its own, which a mirror does not stand in for, and not through SOCKS."""
    usual, proxy = constants.HF_HUB_DISABLE_XET, proxy_for(constants.ENDPOINT)
    constants.HF_HUB_DISABLE_XET = usual or is_mirror() or bool(proxy and proxy.scheme.startswith("socks"))
    try:
        yield
    finally:
        constants.HF_HUB_DISABLE_XET = usual


@contextmanager
def _failing_clearly(repo: str) -> Iterator[None]:
    try:
        host = httpx.URL(constants.ENDPOINT).host
        use_proxy_settings(*([host] if is_loopback(host) else []))
        yield
    except Exception as error:  # the client raises its own errors, its HTTP library's and the disk's
        raise DownloadError("Could not download {repo} ({error}).", repo, cause_of(error)) from error
