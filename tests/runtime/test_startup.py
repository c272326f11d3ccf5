"""A quick start hides nothing from our own threads."""

import subprocess
import sys

from tests.support.places import ROOT

WHILE_LOADING = """
import importlib.util
from concurrent.futures import ThreadPoolExecutor
from engine.runtime.settings import Settings
from engine.runtime.startup import loading_quickly
with loading_quickly(Settings()):
    assert importlib.util.find_spec("scipy") is None and importlib.util.find_spec("numpy")
    ThreadPoolExecutor().submit(__import__, "scipy.ndimage").result()
assert importlib.util.find_spec("sklearn")
"""


def test_another_thread_can_import_scipy_while_a_model_loads():
    done = subprocess.run([sys.executable, "-c", WHILE_LOADING], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
