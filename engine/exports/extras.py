"""The libraries that only `watch` needs."""

from importlib import import_module
from typing import Any

from ..protocol import InputError


def library(module: str, package: str, flag: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise InputError('{flag} needs another package. Run: pip install "{package}"', flag, package) from None
