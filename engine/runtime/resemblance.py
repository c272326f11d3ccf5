"""Whether settings name the model that answered before, as far as that shows without loading it."""

from collections.abc import Mapping
from typing import Any

from .calibration import Calibration
from .download import fingerprint, local_folder
from .settings import Settings


def may_differ(settings: Settings, identity: Mapping[str, Any]) -> bool:
    """What is left at its default counts as the same. Only loading tells for sure."""
    if not identity:
        return True
    folder = None if settings.model == "auto" else local_folder(settings.model)
    base, _, adapter = identity["model"].partition("+")
    calibration, weights = Calibration.given(settings), sorted(folder.glob("*.safetensors")) if folder else []
    if weights and not (adapter or settings.on_llama) and fingerprint(weights) != identity["checkpoint"]:
        return True
    name = folder.resolve().name if folder else settings.model
    return (
        (name not in ("auto", base) and not settings.on_llama)
        or bool(settings.adapter) != bool(adapter)
        or settings.max_image_tokens not in (None, identity["image budget"])
        or settings.weights != identity["rounding of the weights"]
        or (calibration is not None and dict(calibration.temperatures) != identity["calibration"])
    )
