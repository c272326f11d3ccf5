"""The lines that end a run of pytest."""

from collections.abc import Iterator
from pathlib import Path

from ..api.lens import Lens
from ..protocol import InputError, ModelError
from ..render.checks import NARROW_PASSES
from .audit import audit
from .records import read_records


def summary_lines(folder: Path) -> Iterator[str]:
    records = read_records(folder)
    narrow = dict.fromkeys(f"  {line}  ({record.test})" for record in records for line in record.narrow)
    if narrow:
        yield from [NARROW_PASSES, *narrow]
    yield from dict.fromkeys(f"Warning: {one} ({record.test})" for record in records for one in record.cautions)


def audit_lines(folder: Path, auditor: Lens) -> tuple[list[str], bool]:
    """Return what the audit says, and whether it found every statement sound."""
    try:
        suspects, count = audit(auditor, folder, read_records(folder))
    except (InputError, ModelError) as error:
        return [f"The audit failed: {error}"], False
    lines = [f"Audit: {len(suspects)} of {count} yes statements cannot fail.", *(f"  {one}" for one in suspects)]
    if suspects:
        lines.append(
            "The model finds them true whatever is shown. Reword them, or check with unlike=[the screen before]."
        )
    return lines, not suspects
