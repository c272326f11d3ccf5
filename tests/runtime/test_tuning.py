"""What libgomp was told, in its own words, by each way of loading a model."""

import os
import re
import subprocess
import sys

import pytest

from tests.support.places import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="libgomp is Linux's")]

LOAD = "import os, sys, engine; engine.Engine.load(sys.argv[1]); assert os.environ.get('GOMP_SPINCOUNT') != '700'"


def spin_count(*arguments, **variables):
    environment = os.environ | {"OMP_DISPLAY_ENV": "verbose"} | variables
    done = subprocess.run([sys.executable, *arguments], cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return int(re.search(r"GOMP_SPINCOUNT = '(\d+)'", done.stderr)[1])


def test_python_and_the_command_spin_briefly_and_leave_nothing_for_other_programs(light_folder):
    assert spin_count("-c", LOAD, light_folder) == 700
    assert spin_count("app.py", "ask", "-q", "Fine", "--model", light_folder) == 700


def test_what_the_user_has_set_holds(light_folder):
    assert spin_count("-c", LOAD, light_folder, OMP_WAIT_POLICY="passive") == 0
