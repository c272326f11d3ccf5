"""The files that commands write. None destroys a file that it did not write, or leaves half of one."""

import mmap
import os
import re
from collections.abc import Sequence
from pathlib import Path

from ..media.signs import GATHERED_SIGN
from ..protocol import InputError, quote
from ..protocol.files import replacing, writing_to

HEAD_BYTES = 2**23  # enough to get past a report's styles
# By what each command knows its own earlier output, of this release or another.
TIMELINE_CSV = rb"\A(\xef\xbb\xbf)?second,[^\n]* \(confidence\)"
TIMELINE_REPORT = rb'(?s)\A\s*<!doctype html>.*class="jl-chart"'
EVALUATION_REPORT = rb'(?s)\A\s*<!doctype html>.*class="[^"]*jl-metrics'
CHECKS_REPORT = rb'(?s)\A\s*<!doctype html>.*class="jl-report jl-checks"'
MAPS = rb'(?s)\A\s*<!doctype html>.*<meta name="jevlens" content="maps">'
MATCHES_REPORT = rb'(?s)\A\s*<!doctype html>.*<meta name="jevlens" content="matches">'
MATCHES_PDF = rb"\A%PDF-\S+\s+%" + GATHERED_SIGN
JUNIT = rb'<testsuites name="jevlens check"'
CALIBRATION = rb'"source": "jevlens eval: '
TRAINING_ROWS = rb'\A\{"id": [^\n]*"source": [^\n]*"meta": [^\n]*"media": \[(\]|[^\n]*-media/[0-9a-f]{16}-0\.png)'
LESSONS = rb'\A\{\s*"format":\s*"jevlens lessons"'


def check_outputs(outputs: Sequence[tuple[Path | None, bytes]], inputs: Sequence[Path | None]) -> None:
    """Refuse an output that would destroy a file, before the work begins. Each comes with the pattern of its kind."""
    taken = {path.resolve() for path in inputs if path}
    for path, sign in outputs:
        if path is None:
            continue
        if path.resolve() in taken:
            raise InputError("{path} is named twice, and would be overwritten.", quote(path, 200))
        if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
            raise InputError(
                "Cannot write {path}: it is a folder, or its folder is missing or read-only.", quote(path, 200)
            )
        if path.is_file() and not _may_be_replaced(path, sign):
            raise InputError(
                "{path} is there already, and is not this command's own or has been edited. "
                "Name another file, or delete it first.",
                quote(path, 200),
            )
        taken.add(path.resolve())


def _may_be_replaced(path: Path, sign: bytes) -> bool:
    with writing_to(path), path.open("rb") as file:
        head = file.read(HEAD_BYTES)
        if not head.strip():
            return True
        if not re.search(sign, head):
            return False
        if sign != MATCHES_PDF:
            return True
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as whole:  # an editor adds to a PDF after its end
            return whole.find(b"%%EOF") == whole.rfind(b"%%EOF")


def check_folder(folder: Path) -> None:
    """Raise an InputError unless the folder can be written into, or made."""
    nearest = next(one for one in [folder.absolute(), *folder.absolute().parents] if os.path.lexists(one))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError("Cannot write into {path}: it is a file, or read-only.", quote(folder, 200))


def write_text(path: Path | None, text: str) -> None:
    if path:
        with replacing(path) as file:
            file.write(text.encode(errors="backslashreplace"))
