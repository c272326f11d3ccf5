"""From a model's name to a folder on this machine."""

import hashlib
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub.utils import tqdm

from ..backends.declared import ONEJEV, checked_model_type
from ..protocol import InputError, Message, joined, message_of, quote
from .hub import (
    HUB_ID,
    DownloadError,
    cached_repos,
    cached_revisions,
    check_disk_holds,
    fetch,
    has_all_weights,
    listing,
)

SMALL_MODEL, LARGE_MODEL = "OmniJev/OneJev1.6-0.8B", "OmniJev/OneJev1.6-4B"
SMALL_MODEL_BYTES = 1_700_000_000
FALLBACK_MODEL = "HuggingFaceTB/SmolVLM-500M-Instruct"
SMALL_FILES = (".json", ".jinja", ".txt", ".model")
CONFIGS = ("config.json", "adapter_config.json")  # fetched after the other small files, so they vouch for those

Check = Callable[[Path, str], object]  # given a folder of small files and its name, refuses what cannot be used

log = logging.getLogger("jevlens")


@dataclass(frozen=True)
class Located:
    name: str
    folder: Path
    warnings: tuple[Message, ...] = ()


def locate_model(
    model: str,
    default: Callable[[], str],
    weights: bool = True,
    check: Check = checked_model_type,
    fits: Callable[[int], bool] = bool,
) -> Located:
    """Only `auto`, which stands for the `default` of this machine, is ever replaced by another.

    `fits` says whether this machine can run a checkpoint of so many bytes.
    """
    if model != "auto":
        return locate(model, weights, check=check)
    wanted = default()
    failures: list[InputError] = []
    for name in dict.fromkeys([wanted, SMALL_MODEL if fits(SMALL_MODEL_BYTES) else wanted, FALLBACK_MODEL]):
        try:
            folder = _download(name, weights, check)
        except InputError as error:
            failures.append(error)
            if len(failures) == 1 and (cached := _cached_onejev(fits)):
                return _replacement(*cached, Message("which is already on this machine"), failures)
        else:
            if not failures:
                return Located(name, folder)
            if name == SMALL_MODEL:
                return _replacement(name, folder, Message("a smaller OneJev"), failures)
            return _replacement(name, folder, Message("a small general model, and not from OneJev"), failures)
    raise InputError("{errors} You can also name a folder that holds a model.", joined(map(message_of, failures)))


def _replacement(name: str, folder: Path, description: Message, failures: Sequence[InputError]) -> Located:
    causes = joined(map(message_of, failures))
    warning = Message("{errors} The answers come from {model}, {description}.", causes, name, description)
    log.warning(warning)
    return Located(name, folder, (warning,))


def locate(name: str, weights: bool = True, noun: str = Message("model"), check: Check | None = None) -> Located:
    """A folder, or a Hub id, which is downloaded. No weights are fetched for one that `check` refuses."""
    folder = local_folder(name, noun)
    if folder:
        return Located(folder.resolve().name, folder)
    return Located(name, _download(name, weights, check))


def local_folder(name: str, noun: str = Message("model")) -> Path | None:
    """None for a Hub id."""
    folder = Path(name).expanduser()
    if name and folder.is_dir():
        return folder
    if not HUB_ID.fullmatch(name):
        raise InputError(
            "The {noun} {name} is neither a folder nor a Hub id such as owner/name.", noun, quote(name, 200)
        )
    return None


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


def _download(repo: str, weights: bool, check: Check | None) -> Path:
    """The newest revision or, failing that, the last one that arrived whole."""
    whole = cached_revisions(repo, _is_whole if weights else _has_config)
    try:
        return _newest(repo, weights, check, is_patient=not whole)
    except DownloadError:
        if not whole:
            raise
        return whole[0]


def _newest(repo: str, weights: bool, check: Check | None, is_patient: bool) -> Path:
    revision, files = listing(repo, is_patient)
    small = [file for file in files if "/" not in file and file.endswith(SMALL_FILES)]
    large = [file for file in files if "/" not in file and file.endswith(".safetensors")]
    if not small or (weights and not large):
        raise DownloadError("Could not download {repo} (no weights in safetensors files were found).", repo)
    for file in sorted(small, key=CONFIGS.__contains__):
        folder = fetch(repo, file, revision).parent
    if not weights:
        return folder
    missing = [file for file in large if not (folder / file).exists()]
    if missing and check:
        check(folder, repo)
    if missing:
        check_disk_holds(repo, sum(files[file] for file in missing))
        for file in tqdm(missing, desc=f"Downloading {repo}", unit="file"):
            fetch(repo, file, revision)
        fetch(repo, small[0], None)  # only now does the cache call this revision `main`, for other programs too
    return folder


def _cached_onejev(fits: Callable[[int], bool]) -> tuple[str, Path] | None:
    """The largest that fits, and of two that are alike the later release."""
    found = []
    for repo in cached_repos("OmniJev/OneJev*"):
        for folder in cached_revisions(repo, _is_whole)[:1]:
            size = sum(file.stat().st_size for file in folder.glob("*.safetensors"))
            with suppress(InputError):
                if checked_model_type(folder, repo) == ONEJEV and fits(size):
                    found.append((round(size / 1e9), repo, folder))
    return max(found)[1:] if found else None


def _has_config(folder: Path) -> bool:
    return any((folder / name).exists() for name in CONFIGS)


def _is_whole(folder: Path) -> bool:
    return _has_config(folder) and has_all_weights(folder)
