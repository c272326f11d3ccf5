"""Where the model looked: its attention to a picture for one question, over that for a question about nothing in it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..backends.base import NO_MAPS, Attended
from ..media.decoded import Box
from ..prompt.plan import Branch, Plan, Prompt
from ..prompt.planner import Planner
from ..protocol import InputError, ModelError
from ..protocol.questions import Noul
from ..protocol.result import Looked, cells_between
from .work import Work

GENERIC = Noul(type="noul", instructions="Something is visible in the picture")
MOST_CELLS = 160  # along either side of a map
BLUR = 0.8  # in cells, so that one stray token of background does not outweigh an object


@dataclass(frozen=True)
class AttentionMaps:
    """The maps of one prompt."""

    prompt: Prompt
    generic: Branch
    cells: Sequence[Sequence[Box]]  # of each picture, tile or video: for one frame, in fractions of its whole picture

    @classmethod
    def all_of(cls, plan: Plan, planner: Planner) -> list["AttentionMaps"]:
        wanted_maps = []
        for state, prompt in zip(plan.request.states, plan.prompts, strict=True):
            cells = []
            for media, size in zip(prompt.media, prompt.sizes, strict=True):
                own = planner.sizer.cells(size)
                if own is None:
                    raise InputError(NO_MAPS)
                corner, extent = np.tile(media.box[:2], 2), np.tile(np.subtract(media.box[2:], media.box[:2]), 2)
                cells.append((corner + extent * np.array(own)).tolist())
            if cells:
                wanted_maps.append(cls(prompt, planner.branch(prompt, state, GENERIC), cells))
        return wanted_maps

    @property
    def work(self) -> Work:
        branches = [rotations[0] for rotations in self.prompt.rotations.values()]
        return Work(self.prompt, [self.generic, *branches], goal="attention")

    def maps(self, attention: Mapping[bytes, Attended]) -> dict[str, Looked]:
        """The ratio is taken in each layer, so that the layers that attend most do not drown the others."""
        usual = np.maximum(attention[self.generic.key], 1e-12)
        ratios = {name: attention[rotations[0].key] / usual for name, rotations in self.prompt.rotations.items()}
        return {name: self._looked(ratio.mean(0)) for name, ratio in ratios.items()}

    def _looked(self, ratios: np.ndarray) -> Looked:
        if not np.isfinite(ratios).all():
            raise ModelError("The model's attention is not finite, so there is no map. Try float32.")
        by_item: dict[int, list[tuple[Box, float]]] = {}
        start = 0
        for media, size, cells in zip(self.prompt.media, self.prompt.sizes, self.cells, strict=True):
            frames = size.frames
            values = ratios[start : start + frames * len(cells)].reshape(frames, -1).mean(0)
            by_item.setdefault(media.number, []).extend(zip(cells, values, strict=True))
            start += frames * len(cells)
        grids = {number: _grid(tokens) for number, tokens in by_item.items()}
        number = max(grids, key=lambda number: grids[number].max())
        grid, corners = grids[number], np.array([box for box, _ in by_item[number]])
        row, column = np.unravel_index(grid.argmax(), grid.shape)
        middle = (column + 0.5) / grid.shape[1], (row + 0.5) / grid.shape[0]
        x, y = np.clip(middle, corners[:, :2].min(0), corners[:, 2:].max(0)).clip(0, 1)
        return Looked(media=number, peak=(x, y), grid=(grid / max(grid.max(), 1e-12)).round(3).tolist())


def _grid(tokens: Sequence[tuple[Box, float]]) -> np.ndarray:
    """Cells as fine as the tokens, over the whole picture, and 0 where there are none."""
    from scipy.ndimage import gaussian_filter

    first = tokens[0][0]
    columns, rows = (min(MOST_CELLS, max(1, round(1 / side))) for side in (first[2] - first[0], first[3] - first[1]))
    sums, counts = np.zeros((rows, columns)), np.zeros((rows, columns))
    for (left, top, right, bottom), value in tokens:
        place = cells_between(top, bottom, rows), cells_between(left, right, columns)
        sums[place] += value
        counts[place] += 1
    nearby = gaussian_filter(sums, BLUR) / np.maximum(gaussian_filter(counts, BLUR), 1e-12)
    return np.where(counts > 0, nearby, 0)
