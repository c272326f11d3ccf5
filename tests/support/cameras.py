"""A fixed camera's view with its noise, dusk and clock; and a model that costs nothing and looks for red."""

import numpy as np
from PIL import Image, ImageDraw

from engine.jobs.timeline.run import timeline
from engine.media.images import read_picture
from engine.protocol import Answer, Result

from .tables import DETAILS, ByContent

DOOR = "The door is open"
RED, GREEN = (200, 40, 40), (40, 122, 40)  # equally bright


class Yard:
    """`events` are spans of seconds in which a red thing is there."""

    def __init__(self, *events, size=(320, 180), thing=(150, 100, 12), noise=4, dusk=0.0, clock=True):
        self.events, self.thing, self.dusk, self.clock = events, thing, dusk, clock
        chance = np.random.default_rng(0)
        patches = chance.integers(70, 180, (9, 16, 1), np.uint8).repeat(3, 2)
        self.ground = Image.fromarray(patches).resize(size, Image.Resampling.BICUBIC)
        self.grains = chance.normal(0, noise, (7, size[1], size[0], 1)).astype(np.float32)
        self.order = chance.integers(1, 7, 10_000).cumsum() % 7

    def __call__(self, second):
        picture, (x, y, side) = self.ground.copy(), self.thing
        if any(start <= second < end for start, end in self.events):
            picture.paste(RED, (x, y, x + side, y + side))
        levels = (
            np.asarray(picture) * np.float32(1 - self.dusk * second) + self.grains[self.order[int(second) % 10_000]]
        )
        picture = Image.fromarray(levels.clip(0, 255).astype(np.uint8))
        if self.clock:
            time = f"2026-01-02 18:{int(second) // 60 % 60:02}:{int(second) % 60:02}"
            ImageDraw.Draw(picture).text((6, 4), time, "white", font_size=picture.height // 18)
        return picture


class SeesRed(ByContent):
    def decide(self, request):
        (item,) = request.items.values()
        red, green, _ = np.asarray(read_picture(item, None).frames[0], int).transpose(2, 0, 1)
        self.asked.append(item)
        logits = [[3 if (red - green).max() > 40 else -3, 0]]
        answers = {name: Answer.from_logits(question, logits, 1) for name, question in request.questions.items()}
        return Result(model="m", answers=answers, usage=dict(input_tokens=0, output_tokens=0), jevlens=DETAILS)


def moments_of(plan, model):
    return timeline(model, plan, uses_cache=False).run().view.moments
