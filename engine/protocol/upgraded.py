"""A library that pip upgraded while this process already had it, as in a notebook's first cell."""

import sys
from importlib import import_module, metadata
from types import ModuleType


def import_installed(name: str) -> ModuleType:
    """The version that is on the disk. Whoever imported an earlier one keeps it. For pure Python only."""
    if name in sys.modules and sys.modules[name].__version__ != metadata.version(name):
        for loaded in [loaded for loaded in sys.modules if loaded.partition(".")[0] == name]:
            del sys.modules[loaded]
    return import_module(name)
