"""Where the tests find what they need."""

import hashlib
import os
import tempfile
from pathlib import Path

import platformdirs
import pytest
from filelock import FileLock

ROOT = Path(__file__).parents[2]
PHOTO = ROOT / "engine" / "page" / "pictures" / "coffee.jpg"
SAMPLES = ROOT / "tests" / "samples"  # one of each stored format, never edited
SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"


def public_data(name):
    """Other people's test files are kept beside the checkout, and their tests skip without them."""
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"../shared/data/{name} is absent")
    return path


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def built_once(name, build, *depends_on):
    """A folder that `build` fills, kept from run to run until one of the files or versions in `depends_on` changes."""
    parts = [part.read_bytes() if isinstance(part, Path) else str(part).encode() for part in depends_on]
    home = platformdirs.user_cache_path("jevlens-tests") / hashlib.sha256(b"".join(parts)).hexdigest()[:16]
    home.mkdir(parents=True, exist_ok=True)
    with FileLock(home / f"{name}.lock"):
        if not (home / name).exists():
            draft = Path(tempfile.mkdtemp(dir=home), name)
            draft.mkdir()
            build(draft)
            draft.rename(home / name)
    return home / name
