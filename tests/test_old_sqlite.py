"""The stores on the oldest SQLite of a supported Linux. `.ci/run` installs it."""

import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.support.places import ROOT, unavailable

USES_EVERY_STORE = ["tests/jobs/test_table.py", "tests/server/test_labels_by_picture.py", "tests/server/test_links.py"]


@pytest.mark.slow
def test_tables_labels_and_links_work_on_sqlite_3_34():
    folder = os.environ.get("JEVLENS_TEST_OLD_SQLITE")
    if not folder or not Path(folder, "libsqlite3.so.0").exists():
        unavailable("JEVLENS_TEST_OLD_SQLITE names no folder with SQLite 3.34")
    present = {one.path for one in psutil.Process().memory_maps() if "libsqlite3" in one.path}
    # The present one comes second, only for the functions that Python links to and that 3.34 lacks.
    environment = os.environ | {"LD_PRELOAD": " ".join([f"{folder}/libsqlite3.so.0", *present])}
    check = "import sqlite3, sys, pytest; assert sqlite3.sqlite_version < '3.35'; sys.exit(pytest.main())"
    command = [sys.executable, "-c", check, "-qx", "-p", "no:cacheprovider", "-k", "not kill", *USES_EVERY_STORE]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-1000:]
