"""How far an accuracy on few labels can be trusted."""

from typing import Any

import numpy as np

TWO_SIDED, ONE_SIDED = 1.96, 1.645  # for 95%


def wilson(right: Any, count: Any, z: float) -> tuple[Any, Any]:
    centre, spread = right + z * z / 2, z * np.sqrt(right * (count - right) / count + z * z / 4)
    return np.maximum(0, (centre - spread) / (count + z * z)), np.minimum(1, (centre + spread) / (count + z * z))
