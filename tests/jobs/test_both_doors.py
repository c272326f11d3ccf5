"""One table through the command, the page and a spreadsheet, while its files change, in any order."""

import os
import tempfile
from contextlib import nullcontext
from pathlib import Path

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule

from engine import InputError
from engine.protocol.syntax import parse_line
from engine.sheets.rows import GONE
from engine.store.lessons import Lessons, head_inputs
from tests.support.batches import rows_of
from tests.support.doors import Page, killed
from tests.support.tables import answer_to, features_of, photos, picture, run, save

RED, WHICH = QUESTIONS = "It is red", "Which? [a | b | c]"
OPTIONS = {RED: ["yes", "no"], WHICH: ["a", "b", "c"]}
TO_TEACH = range(100, 124)  # these are labelled rightly at the start, and left alone
SOME = st.integers(0, 11)


def pick(things, number):
    return list(things)[number % len(things)]


class BothDoors(RuleBasedStateMachine):
    """A picture is known by its number. `labels` is what the person has said of each."""

    def __init__(self):
        super().__init__()
        self.before, self.folder = Path.cwd(), tempfile.TemporaryDirectory()
        os.chdir(self.folder.name)
        photos(0, 1, 2, *TO_TEACH)
        self.files, self.count = {f"in/{number}.png": number for number in range(3)}, 3
        self.labels = {number: {RED: OPTIONS[RED][number % 2]} for number in TO_TEACH}
        self.page, self.lesson, self.marks = None, None, []
        run(QUESTIONS)
        save([row | self.labels.get(int(Path(row["file"]).stem), {}) for row in rows_of("out.csv")])
        self.run_the_command()
        self.open_the_sheet()

    def teardown(self):
        """Every picture that there ever was comes back, and has its labels."""
        try:
            for number in set(range(self.count)) - set(self.files.values()):
                self.put(f"in/back {number}.png", number)
            self.run_the_command()
        finally:
            os.chdir(self.before)
            self.folder.cleanup()

    def put(self, name, number):
        Path(name).write_bytes(picture(number))
        self.files[name] = number

    @rule()
    def add(self):
        self.put(f"in/{self.count}.png", self.count)
        self.count += 1

    @rule(which=SOME, name=st.sampled_from(["0", "1", "狗狗", "007", "sub/0"]))
    def rename(self, which, name):
        old, new = pick(self.files, which), f"in/{name}.png"
        Path(new).parent.mkdir(exist_ok=True)
        Path(old).replace(new)
        self.files[new] = self.files.pop(old)

    @rule(one=SOME, other=SOME)
    def swap(self, one, other):
        one, other = pick(self.files, one), pick(self.files, other)
        numbers = self.files[one], self.files[other]
        self.put(one, numbers[1])
        self.put(other, numbers[0])

    @rule(which=SOME, brings_back=st.booleans())
    def replace(self, which, brings_back):
        absent = sorted(set(range(self.count)) - set(self.files.values()))
        self.put(pick(self.files, which), absent[0] if absent and brings_back else self.count)
        self.count = max(self.count, max(self.files.values()) + 1)

    @rule()
    def run_the_command(self):
        run(QUESTIONS)
        self.check(rows_of("out.csv"))

    @rule(unplugs=st.booleans(), one=SOME, other=SOME)
    def meddle_in_mid_run(self, unplugs, one, other):
        for _ in range(3):
            self.add()
        steps = iter([lambda: Path("in").rename("away") if unplugs else self.swap(-one, -other)])
        with pytest.raises(InputError, match="went away") if unplugs else nullcontext():
            run(QUESTIONS, between=lambda: next(steps, bool)())
        if unplugs:
            Path("away").rename("in")
        else:
            self.check(rows_of("out.csv"))

    @rule(moment=st.tuples(st.just("query"), st.integers(1, 150)) | st.tuples(st.just("file"), st.integers(1, 9)))
    def kill_the_command(self, moment):
        self.add()
        killed(*moment, run, QUESTIONS)

    @precondition(lambda self: Path("out.csv").exists())
    @rule()
    def open_the_sheet(self):
        self.sheet, self.as_opened = rows_of("out.csv"), rows_of("out.csv")

    @rule(which=SOME, question=st.sampled_from(QUESTIONS), option=SOME, backwards=st.booleans())
    def type_and_save(self, which, question, option, backwards):
        """Into the sheet as it was opened, however long ago."""
        places = [place for place, row in enumerate(self.sheet) if self.shown_in(row) not in TO_TEACH]
        place = pick(places, which)
        row = self.sheet[place]
        new = [one for one in OPTIONS[question] if one not in (row[question], self.as_opened[place][question])]
        if new:
            row[question] = self.labels.setdefault(self.shown_in(row), {})[question] = pick(new, option)
        save(self.sheet[::-1] if backwards else self.sheet)
        self.marks = []

    def shown_in(self, row):
        """The picture that a row's answers are about, told by those alone."""
        question = parse_line(WHICH, 1)
        confidences = {f"{max(answer_to(question, picture(n)).distribution):.6f}": n for n in self.all_numbers()}
        return confidences[row[f"{WHICH} (confidence)"]]

    def all_numbers(self):
        return [*range(self.count), *TO_TEACH]

    def opened_page(self):
        self.page = self.page or Page("data", "out.csv")
        self.page.get("/jobs", kind="batch")  # as its script does every few seconds
        return self.page

    @precondition(lambda self: self.page)
    @rule(politely=st.booleans())
    def stop_the_page(self, politely):
        self.page.close(politely)
        self.page = None

    @rule()
    def run_on_the_page(self):
        self.opened_page().run(QUESTIONS)
        self.check(self.page.rows().values())
        self.check(rows_of("out.csv"))

    @rule(which=SOME, red=st.integers(0, 1), choice=st.integers(0, 2))
    def label_on_the_page(self, which, red, choice):
        """A row whose file has changed shows no picture, and cannot be labelled."""
        page, name = self.opened_page(), pick(self.files, which)
        if name in page.row_ids() and (offer := page.offer(name))["labels"]:
            number = self.files[name]
            if page.mark(name, q1=red, q2=choice)["last"] != offer["last"]:
                self.marks.append((number, offer["digest"], self.labels.get(number, {})))
            self.labels[number] = {RED: OPTIONS[RED][red], WHICH: OPTIONS[WHICH][choice]}

    @precondition(lambda self: self.marks)
    @rule()
    def undo(self):
        page, (number, digest, before) = self.opened_page(), self.marks[-1]
        if any(digest in row["jevlens id"] for row in page.rows().values()):
            assert page.undo()["digest"] == digest
            self.labels[number] = before
            self.marks.pop()

    @rule()
    def teach(self):
        self.opened_page().teach()
        table = self.page.opened.view.table
        table.store.keep_lesson(table.setup, parse_line(WHICH, 1), None, None)  # rows are told apart by that answer
        Path("lessons.json").write_bytes(self.page.download("lessons.json"))
        self.lesson = Lessons.read(Path("lessons.json")).lesson_for(parse_line(RED, 1))

    def check(self, rows):
        files = self.files | {f"in/{number}.png": number for number in TO_TEACH}
        rows = [row for row in rows if GONE not in row["warnings"]]
        assert sorted(row["file"] for row in rows) == sorted(files)
        for row in rows:
            content, labels = picture(files[row["file"]]), self.labels.get(files[row["file"]], {})
            red, which = (answer_to(parse_line(line, 1), content) for line in QUESTIONS)
            odds = red.distribution
            if self.lesson and RED not in labels:
                odds = self.lesson.apply(head_inputs(features_of(content), red), red)
            if row[RED] in OPTIONS[RED]:
                assert row[RED] == labels.get(RED)
            else:
                assert float(row[RED]) == pytest.approx(odds[0], abs=2e-6)
                assert labels.get(RED) == (OPTIONS[RED][red.likeliest] if row["checked"] else None)
            assert row[WHICH] == labels.get(WHICH, OPTIONS[WHICH][which.likeliest])
            assert float(row[f"{WHICH} (confidence)"]) == pytest.approx(max(which.distribution), abs=1e-6)
            assert (row["error"], bool(row["checked"]) <= (len(labels) == 2)) == ("", True)


TestBothDoors = BothDoors.TestCase
TestBothDoors.settings = settings(
    max_examples=25, stateful_step_count=30, phases=[Phase.generate]
)  # shrinking takes minutes
