"""Where the tests find what they need."""

import os
from pathlib import Path

import pytest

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
