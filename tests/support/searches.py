"""A library, an index and a model that cost nothing. A picture's red says how doglike it looks, and the model goes by
its blue; its green is its number."""

import random
from pathlib import Path

import numpy as np
from PIL import Image

from engine.jobs.search.wording import EMPTY_SENTENCES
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
        return np.array([0.0, 0.0] if text in EMPTY_SENTENCES else [1.0, 0.0])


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


class Album:
    """Photos of noise, so that each has near copies only if one is made, with an index and a model for them.

    A kind is a direction for the index. Dogs and foxes both look like the statement, and a `sloppy` model says yes to
    foxes too, and to one in five of the rest."""

    def __init__(self, folder="photos", sloppy=True, **counts):
        self.chance, self.folder, self.sloppy = np.random.default_rng(0), Path(folder), sloppy
        self.vectors, self.logits = [], {}
        self.folder.mkdir(exist_ok=True)
        for kind, count in ({"dog": 14, "fox": 6, "other": 130} | counts).items():
            for number in range(count):
                self.add(f"{kind}{number}.png", kind)

    def add(self, name, kind, likeness=None):
        cells = self.chance.integers(256, size=(8, 8, 3), dtype=np.uint8)
        picture = Image.fromarray(cells).resize((96, 96), Image.Resampling.BICUBIC)
        picture.save(self.folder / name)
        vector = self.chance.normal(size=32) * 0.12
        if likeness is not None or kind != "other":
            vector[0] = vector[0] / 6 + (likeness or {"dog": 0.85, "fox": 0.7}[kind])
        vector[{"dog": 1, "fox": 2}.get(kind, 3)] += 0.7
        self.vectors.append((_outline(picture), vector / np.linalg.norm(vector)))
        is_yes = kind == "dog" or (self.sloppy and (kind == "fox" or self.chance.random() < 1 / 5))
        self.logits[Path(name).stem] = self.chance.uniform(1, 4) * (1 if is_yes else -1)

    def resave(self, name, as_name):
        """`as_name` must start with the original's stem and a space."""
        Image.open(self.folder / name).resize((70, 70)).save(self.folder / as_name, quality=70)

    def model(self):
        album = self

        class Index(ByColour):
            fingerprint = "album"

            def pictures(self, pictures):
                outlines, vectors = map(np.array, zip(*album.vectors, strict=True))
                return vectors[[np.abs(outlines - _outline(one)).sum(1).argmin() for one in pictures]]

            def sentence(self, text):
                return np.eye(32)[0] * (text not in EMPTY_SENTENCES)

        class Model(Judge):
            def open_index(self, name=None):
                return Index()

            def decide(self, request):
                (item,) = request.items.values()
                result = super().decide(request)
                logit = album.logits[Path(item.source).stem.split()[0]]
                answers = {name: Answer.from_logits(one, [[logit, 0]], 1) for name, one in request.questions.items()}
                return result.model_copy(update={"answers": answers})

        self.index = Index
        return Model()


def _outline(picture):
    return np.asarray(picture.resize((4, 4), Image.Resampling.BOX), float).ravel()
