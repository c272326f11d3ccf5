"""A library, an index and a model that cost nothing. A picture's red says how doglike it looks, and the model goes by
its blue; its green is its number."""

import random
from pathlib import Path

import numpy as np
from PIL import Image

from engine.media.images import read_picture
from engine.protocol import Answer, Result

from .tables import DETAILS, ByContent, content_of, features_of

DOG, SMALL_PRINT = "A dog is visible", "The invoice is unpaid"


def library(count=200, dogs=20, folder="photos"):
    """Returns the dogs. Every third picture has the small print, which the index cannot see."""
    chance = random.Random(0)
    Path(folder).mkdir(exist_ok=True)
    numbers = set(chance.sample(range(count), dogs))
    for number in range(count):
        red = chance.randrange(150, 256) if number in numbers else chance.randrange(160)
        Image.new("RGB", (8, 8), (red, number, 200 * (number in numbers))).save(f"{folder}/{number}.png")
    return {f"{folder}/{number}.png" for number in numbers}


class ByColour:
    fingerprint, at_once = "by colour", 8
    encoded = 0

    def __init__(self, name=None, device="auto", scheduler=None):
        pass

    def pictures(self, pictures):
        type(self).encoded += len(pictures)
        angles = np.array([picture.getpixel((0, 0))[0] for picture in pictures]) / 255
        return np.stack([np.sin(angles), np.cos(angles)], 1)

    def sentence(self, text):
        return np.array([1.0, 0.0])


class Judge(ByContent):
    def open_index(self, name=None):
        return ByColour()

    def decide(self, request):
        (item,) = request.items.values()
        _, number, blue = read_picture(item, None).frames[0].getpixel((0, 0))
        answers = {}
        for name, question in request.questions.items():
            self.asked.append((getattr(item.source, "name", item.name), question.instructions))
            is_true = number % 3 == 0 if question.instructions == SMALL_PRINT else blue > 100
            logits = [2 + number / 100 if is_true else -2] + [0] * (len(question.options) - 1)
            answers[name] = Answer.from_logits(question, [logits], 1)
        usage, features = dict(input_tokens=0, output_tokens=0), features_of(content_of(item))
        return Result(model="m", answers=answers, usage=usage, jevlens=DETAILS, features=features)


def answered_by(make_model, monkeypatch):
    """Let the commands of this process load this model, and the index that costs nothing."""
    monkeypatch.setattr("engine.cli.options.load_quickly", lambda settings: make_model())
    monkeypatch.setattr("engine.runtime.lazy_model.IndexModel", ByColour)
