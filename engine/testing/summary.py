"""The lines that end a run of pytest."""

from collections.abc import Iterator
from pathlib import Path

from ..api.lens import Lens
from ..protocol import InputError, ModelError
from ..render.checks import NARROW_PASSES
from .audit import audit
from .records import read_records


def summary_lines(folder: Path, auditor: Lens | None) -> Iterator[str]:
    records = read_records(folder)
    narrow = dict.fromkeys(f"  {line}  ({record.test})" for record in records for line in record.narrow)
    if narrow:
        yield from [NARROW_PASSES, *narrow]
    yield from dict.fromkeys(f"Warning: {blank} ({record.test})" for record in records for blank in record.blanks)
    if auditor is None:
        return
    try:
        suspects, count = audit(auditor, folder, records)
    except (InputError, ModelError) as error:
        yield f"The audit failed: {error}"
        return
    yield f"Audit: {len(suspects)} of {count} yes statements cannot fail."
    yield from (f"  {suspect}" for suspect in suspects)
    if suspects:
        yield "The model finds them true whatever is shown. Reword them, or check with unlike=[the screen before]."
