"""Where the model looked, as a layer to lay over a picture."""

import base64
import io

import numpy as np
from PIL import Image

from ..media.reading import preview
from ..protocol import Request, Result
from ..protocol.result import Looked

SIDE = 900
HOT, SHADE = np.array([255, 70, 0, 150]), np.array([10, 15, 40, 130])  # RGBA


def heat_uri(looked: Looked) -> str:
    """Shade where the model looked no more than on average, clear above that, and orange at the peak."""
    grid = np.array(looked.grid)
    usual = np.median(grid[grid > 0]) if grid.any() else 0
    heat = np.clip((grid - usual) / max(1 - usual, 1e-6), 0, 1)[..., None]
    layer = np.where(heat < 0.4, SHADE, HOT).astype(float)
    layer[..., 3:] *= np.where(heat < 0.4, 1 - heat / 0.4, (heat - 0.4) / 0.6)
    png = io.BytesIO()
    Image.fromarray(layer.round().astype(np.uint8)).save(png, "PNG")
    return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"


def on_previews(request: Request, result: Result) -> tuple[Result, dict[int, Image.Image]]:
    """Each item's picture, region or first frame by its number, and the result with its maps cut to those."""
    pictures, boxes = {}, {}
    for item in (item for state in request.states for item in state.media.values()):
        shown = preview(item, SIDE)
        width, height = np.multiply(shown.picture.size, shown.first_frame).round()
        pictures[item.number], boxes[item.number] = shown.picture.crop((0, 0, width, height)), shown.box
    return result.with_maps_within(boxes), pictures
