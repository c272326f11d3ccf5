"""`jevlens verify`"""

import typer

from ..runtime.settings import Settings
from .options import with_settings


@with_settings
def verify(settings: Settings) -> None:
    """Check this machine's answers against plain transformers."""
    from ..jobs import verify as job

    report = job.verify(settings)
    print(f"{report.model} on {report.device} in {report.dtype}: differences in probability")
    for check in report.checks:
        verdict = "measured" if check.tolerance is None else "ok" if check.passed else "MISMATCH"
        allowed = "" if check.tolerance is None else " (rounding allows {:g} and {:g})".format(*check.tolerance)
        print(f"{verdict:<9} {check.name:<38} mean {check.mean:.6f}, largest {check.largest:.6f}{allowed}")
    if not all(check.passed for check in report.checks):
        raise typer.Exit(1)
