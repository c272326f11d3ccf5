"""A fixture for the command line."""

import logging
import sys
from typing import NamedTuple

import pytest

from engine.cli import main
from engine.runtime.hardware import BATCH_TOKENS


class Done(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def jevlens(monkeypatch, capsys, tiny_folder):
    """The command line in this process, on the stand-in, which spares each test the import of torch."""
    monkeypatch.setenv("JEVLENS_MODEL", str(tiny_folder))
    monkeypatch.setenv("JEVLENS_DTYPE", "float32")
    monkeypatch.setenv("JEVLENS_DEVICE", "cpu")

    monkeypatch.setitem(BATCH_TOKENS, "cpu", 1024)  # as in `fresh`, so that the two round alike

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["jevlens", *map(str, arguments)])
        monkeypatch.setattr(logging.getLogger("jevlens"), "handlers", [])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        return Done(stop.value.code or 0, *capsys.readouterr())

    return call
