"""A batch run without a model, and its table edited as a person would. Paths are from the current folder."""

import csv
import hashlib
from contextlib import closing
from pathlib import Path

import numpy as np
from PIL import Image

from engine.api.lens import Lens
from engine.api.progress import shown
from engine.jobs.conditions import Condition
from engine.jobs.job import ASKING
from engine.jobs.table.lookup import find_in_table
from engine.jobs.table.run import table
from engine.jobs.table.sheet_rows import SheetRows
from engine.media.sources import open_source
from engine.model import Abilities, Model
from engine.protocol import Answer, Asked, Result
from engine.protocol.compose import read_questions
from engine.protocol.result import PictureFeatures
from engine.sheets.export import json_row
from engine.sheets.sheet import locked, refusing
from engine.upgrades.folders import homes_for
from engine.upgrades.tables import copy_of, open_sheet

from .batches import rows_of
from .pictures import saved

IDENTITY = {"model": "m", "checkpoint": "c", "rounding of the weights": "full", "image budget": 1, "calibration": {}}
DETAILS = dict(warnings=(), tokens_computed=0, media_encoded=0, reused=dict(media=0, prefix=False, answers=0))
DETAILS |= dict(timing=dict(total_s=0), device="", dtype="")


class ByContent(Model):
    """Answers follow from the file's bytes and the question, so thousands cost nothing. It notes what it is asked."""

    abilities = Abilities(features=True)

    def __init__(self, identity=IDENTITY, lessons=None):
        self.asked, self._identity, self._lessons = [], identity, lessons

    def identity(self):
        return self._identity

    def lessons(self):
        return self._lessons

    def answer(self, plan, caller=None):
        return self.decide(plan.request)

    def decide(self, request):
        (item,) = request.items.values()
        answers, content = {}, content_of(item)
        for name, question in request.questions.items():
            self.asked.append((getattr(item.source, "name", item.name), question.instructions))
            answers[name] = answer_to(question, content)
        usage = dict(input_tokens=0, output_tokens=0)
        return Result(model="m", answers=answers, usage=usage, jevlens=DETAILS, features=features_of(content))


def content_of(item):
    if isinstance(item.source, Image.Image):
        return item.source.tobytes()
    with open_source(item.source, item.name) as file:
        return file.read()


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
    """`between` is called after each row. Notes and warnings go to the log."""
    model, output = model or ByContent(), Path(output)
    with locked(output), refusing(output), closing(open_sheet(output, homes=homes_for(output))) as sheet:
        job, done = table(model, SheetRows(sheet, given, Asked(task, read_questions(questions)), **options)), 0
        with closing(job.steps()) as steps:
            for step in shown(steps):
                if step.stage == ASKING and step.done > done and job.result().answered + job.result().failed:
                    between()
                done = step.done if step.stage == ASKING else 0
    return model.asked


def answers_in(path):
    """Its rows without their ids."""
    return [{column: cell for column, cell in row.items() if column != "jevlens id"} for row in rows_of(path)]


def labels_in(path="out.csv"):
    """By the files' stems, and then by the questions' names. Nothing on the disk changes."""
    batch = copy_of(Path(path)).table
    rows = [json_row(batch, entry) for some in batch.all_entries() for entry in some]
    return {Path(row["file"]).stem: row["labels"] for row in rows if "labels" in row}


def found_in(path, question, **condition):
    sheet = copy_of(Path(path), homes_for(Path(path)))
    return [match.file for match in find_in_table(Path(path), sheet, [Condition(question, **condition)]).matches]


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


class FakeLens(Lens):
    """A subclass's `decide` gets each parsed request in place of a model."""

    def __init__(self):
        pass

    @property
    def _model(self):
        model = ByContent()
        model.decide = self.decide
        return model
