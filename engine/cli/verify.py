"""`jevlens verify`"""

import typer

from ..runtime.settings import Settings
from ..runtime.startup import check_files
from ..runtime.tuning import import_torch
from .options import with_settings


@with_settings
def verify(settings: Settings) -> None:
    """Check this machine's answers against plain transformers."""
    check_files(settings)
    import_torch()
    from ..diagnostics import verify as job

    model, checks, about_maps = job.verify(settings)
    print(f"{model.name} on {model.device} in {model.dtype}: differences in probability")
    for check in checks:
        verdict, allowed = "measured", ""
        if check.tolerance:
            verdict = "ok" if check.passed else "MISMATCH"
            allowed = " (rounding allows {:g} and {:g})".format(*check.tolerance)
        print(f"{verdict:<9} {check.name:<38} mean {check.mean:.6f}, largest {check.largest:.6f}{allowed}")
    print(f"{'measured':<9} {'Where the model looked':<38} {about_maps}")
    if not all(check.passed for check in checks):
        raise typer.Exit(1)
