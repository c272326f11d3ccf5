"""A batch run without a model, and its table edited as a person would. Paths are from the current folder."""

import csv
import hashlib
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from engine.jobs.asking import Asked, answer_each
from engine.jobs.batch.command import updating
from engine.jobs.batch.export import json_row
from engine.jobs.batch.table import copy_of
from engine.jobs.finding import find
from engine.jobs.search.conditions import Wanted
from engine.media.sources import open_source
from engine.protocol import Answer, Result
from engine.protocol.compose import read_questions
from engine.protocol.result import PictureFeatures

from .batches import rows_of
from .pictures import saved

IDENTITY = {"model": "m", "checkpoint": "c", "rounding of the weights": "full", "image budget": 1, "calibration": {}}
DETAILS = dict(warnings=(), tokens_computed=0, media_encoded=0, reused=dict(media=0, prefix=False, answers=0))
DETAILS |= dict(timing=dict(total_s=0), device="", dtype="")


class ByContent:
    """Answers follow from the file's bytes and the question, so thousands cost nothing. It notes what it is asked."""

    def __init__(self, identity=IDENTITY, lessons=None):
        self.asked, self.identity, self.lessons = [], lambda: identity, lambda: lessons

    def may_differ(self, identity):
        return True

    def go_on_in(self, dtype):
        pass

    def decide(self, request):
        (item,) = request.items.values()
        with open_source(item.source, item.name) as file:
            answers, content = {}, file.read()
        for name, question in request.questions.items():
            self.asked.append((item.source.name, question.instructions))
            answers[name] = answer_to(question, content)
        usage = dict(input_tokens=0, output_tokens=0)
        return Result(model="m", answers=answers, usage=usage, jevlens=DETAILS, features=features_of(content))

    # The rest is what a server needs of an engine.
    is_hired_by_the_call = False

    def plan(self, request):
        return request

    def answer(self, request, caller):
        return self.decide(request)


def answer_to(question, content):
    digest = hashlib.sha256(content + question.instructions.encode()).digest()
    return Answer.from_logits(question, [[byte / 50 for byte in digest[: len(question.options)]]], 1)


def features_of(content):
    """They show whether it is one of the red pictures, which the answers do not."""
    digest = hashlib.sha256(content).digest()
    mean = np.frombuffer(digest[:8], np.uint8) / 255 + 4 * content.endswith(b"red")
    return PictureFeatures(mean.astype(np.float32), digest.hex()[:16])


def picture(number):
    """A PNG. Those with even numbers are red, and say so after their end."""
    colour = (200, number % 256, number // 256) if number % 2 == 0 else (number // 256, number % 256, 200)
    return saved(Image.new("RGB", (8, 8), colour), "PNG") + (b"" if number % 2 else b"red")


def run(questions, output="out.csv", given=("in",), model=None, between=lambda: None, task="", **options):
    model = model or ByContent()
    with updating(Path(output), given, Asked(task, read_questions(questions)), model, **options) as (table, batch):
        for _ in batch.steps(partial(answer_each, model)):
            table.export_now_and_then()
            between()
    return model.asked


def answers_in(path):
    """Its rows without their ids."""
    return [{column: cell for column, cell in row.items() if column != "jevlens id"} for row in rows_of(path)]


def labels_in(path="out.csv"):
    """By the files' stems, and then by the questions' names. Nothing on the disk changes."""
    batch = copy_of(Path(path)).batch
    rows = [json_row(batch, entry) for some in batch.all_entries() for entry in some]
    return {Path(row["file"]).stem: row["labels"] for row in rows if "labels" in row}


def found_in(table, question, **condition):
    return [match.found.name for match in find(Path(table), [Wanted(question, **condition)])[0]]


def files(**contents):
    Path("in").mkdir(exist_ok=True)
    for name, content in contents.items():
        Path("in", f"{name}.png").write_text(content)


def photos(*numbers):
    Path("in").mkdir(exist_ok=True)
    for number in numbers:
        Path("in", f"{number}.png").write_bytes(picture(number))


def save(rows, path="out.csv", encoding="utf-8-sig", delimiter=","):
    with Path(path).open("w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, dict.fromkeys(column for row in rows for column in row), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)


def edit(name, **cells):
    save([row | cells if row["file"] == f"in/{name}.png" else row for row in rows_of("out.csv")])
