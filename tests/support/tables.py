"""A batch run without a model, and its table edited as a person would. Paths are from the current folder."""

import csv
import hashlib
from pathlib import Path

from engine.jobs.asking import Asked, answer_each
from engine.jobs.batch.inputs import Inputs
from engine.jobs.batch.ledger import ledger
from engine.protocol import Answer, Result
from engine.protocol.compose import read_questions

from .batches import rows_of

DETAILS = dict(warnings=(), tokens_computed=0, media_encoded=0, reused=dict(media=0, prefix=False, answers=0))
DETAILS |= dict(timing=dict(total_s=0), device="", dtype="")


class ByContent:
    """Answers follow from the file's bytes and the question, so thousands cost nothing. It notes what it is asked."""

    def __init__(self):
        self.asked = []

    def decide(self, request):
        (item,) = request.items.values()
        answers = {}
        for name, question in request.questions.items():
            self.asked.append((item.source.name, question.instructions))
            digest = hashlib.sha256(item.source.read_bytes() + question.instructions.encode()).digest()
            answers[name] = Answer.from_logits(question, [[byte / 50 for byte in digest[: len(question.options)]]], 1)
        return Result(model="m", answers=answers, usage=dict(input_tokens=0, output_tokens=0), jevlens=DETAILS)


def run(questions, output="out.csv", given=("in",), model=None, between=lambda: None):
    model = model or ByContent()
    with ledger(Path(output), Inputs.gather(given, Asked("", read_questions(questions)))) as rows:
        rows.begin({})
        for name, outcome in answer_each(model, rows.waiting()):
            rows.write(name, outcome)
            between()
    return model.asked


def files(**contents):
    Path("in").mkdir(exist_ok=True)
    for name, content in contents.items():
        Path("in", f"{name}.png").write_text(content)


def save(rows, path="out.csv", encoding="utf-8-sig", delimiter=","):
    with Path(path).open("w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, dict.fromkeys(column for row in rows for column in row), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)


def edit(name, **cells):
    save([row | cells if row["file"] == f"in/{name}.png" else row for row in rows_of("out.csv")])
