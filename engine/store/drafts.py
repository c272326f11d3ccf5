"""Temporary folders that do not outlive a kill. Each is locked while in use, and a sweep removes those that are not."""

import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

PREFIX, LOCK = "jevlens-draft-", "lock"
NEW_SECONDS = 60  # for which a folder without its lock may be one that is just being made


@contextmanager
def draft_folder(parent: Path | None = None) -> Iterator[Path]:
    """Yield an empty folder under `parent`, or else under the system's temporary folder."""
    home = Path(tempfile.mkdtemp(prefix=PREFIX, dir=parent))
    try:
        with FileLock(home / LOCK, thread_local=False):
            (home / "files").mkdir()
            yield home / "files"
    finally:
        shutil.rmtree(home, ignore_errors=True)


def sweep_drafts(parent: Path | None = None) -> None:
    """Remove what killed processes have left under `parent`. Other users' folders cannot be entered, and stay."""
    for home in (parent or Path(tempfile.gettempdir())).glob(f"{PREFIX}*"):
        with suppress(OSError):  # such as the Timeout of a lock that is held
            if not home.is_symlink() and (
                (home / "files").exists() or home.stat().st_mtime < time.time() - NEW_SECONDS
            ):
                FileLock(home / LOCK, timeout=0).acquire().lock.release()
                shutil.rmtree(home)
