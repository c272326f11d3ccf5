"""FFmpeg's threads, which a forked child lacks. If it freed a codec that has some, it would wait for them for ever."""

import ctypes
import os
import weakref
from typing import Any


def free_only_in_this_process(codec: Any, file: object) -> None:
    """For a decoder or an encoder, before it opens. `file` is what its container was opened on.

    A stream holds its container, and that holds the file. So this reference to the codec is the last one to go,
    whether the others were in a suspended generator, a traceback or cyclic garbage."""
    weakref.finalize(file, _let_go, codec, os.getpid())


def _let_go(codec: Any, owner: int) -> None:
    if os.getpid() != owner:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(codec))  # a list of them would be freed when the child exits
