"""`Lens`: every verb, over any `Model`. Each reads its arguments, calls the one function, and returns the result."""

import json
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, cast

from ..jobs.check import Checked, check_items, check_unlike
from ..media.browsers import is_live
from ..media.sources import Given, media_item
from ..model import Model
from ..protocol import Asked, InputError, MediaItem, Message, Question, Result, View, parse_request, quote
from ..protocol.checks import Lines, Statements
from ..protocol.compose import Questions, Typed, compose, compose_with_assets, read_questions
from ..protocol.times import Time, seconds_in
from .progress import shown, warn_of
from .subject import GivenRegion, Subject, listed, with_placeholders

if TYPE_CHECKING:  # each is imported by its verb, so that a program that only asks starts quickly
    from .matches import Matches
    from .table import Table
    from .video_answers import VideoAnswers

PAUSE_SECONDS = 0.25
LONGEST_SECONDS = 900  # Playwright's timeouts are in milliseconds, and 5000 is then no wait that anyone means


class Lens:
    """What `Engine.load` and `connect` return. Threads may share it."""

    def __init__(self, model: Model) -> None:
        self._model = model

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Free the model's memory, or let go of the server's connections."""
        self._model.close()

    def ask(
        self,
        media: Given | Sequence[Given] | None = None,
        task: Questions | None = "",
        questions: Questions = (),
        *,
        state: Any = None,
        debias: int = 1,
        region: GivenRegion = None,
        tiles: bool = True,
        explain: bool = False,
    ) -> Result:
        """Ask about pictures, videos or nothing. The questions, in a list or one to a line, are named q1, q2, ...

        With no task, a list or a mapping of questions may come second. `state` replaces the media and the task:
        a PIL image, an array or a `Path` in it is a picture at that place. `region` is x, y, width and height in
        pixels. With a browser's page or element, it may be a box that the browser measured, in CSS pixels.
        `explain` adds a map of where the model looked for each answer.
        """
        if isinstance(task, list | tuple | Mapping) and questions == ():
            task, questions = "", task
        if isinstance(task, str) and task and questions == ():
            raise InputError('There is no question. Give them in a list, as in ask(picture, ["It is a cat"]).')
        parsed = read_questions(_with_lists(questions))
        warnings: list[Message] = []
        if state is None:
            request = compose(Subject(media, region, tiles).items(), cast(str, task), parsed)
        elif media is not None or task:
            raise InputError("A state of your own holds the pictures and the task, so give neither beside it.")
        else:
            content, assets, warnings = with_placeholders(state, View.of(region, tiles=tiles))
            request = compose_with_assets(assets, content, parsed)
        return self._model.decide(request.with_options(debias=debias, explain=explain)).with_warnings(warnings)

    def check(
        self,
        media: Given | Sequence[Given] | None,
        yes: Lines = (),
        no: Lines = (),
        task: str | None = "",
        min: float = 0.8,
        *,
        region: GivenRegion = None,
        tiles: bool = True,
        timeout: float | None = None,
        unlike: Given | Sequence[Given] | None = None,
    ) -> Result:
        """Raise an AssertionError unless each `yes` is true, and each `no` false, with a probability of `min` or more.

        With a browser's page or element, `timeout` takes new screenshots for that many seconds until they all hold.
        `unlike` are pictures on which the check as a whole must not pass, such as the screen before a click.
        """
        __tracebackhide__ = True
        statements, subject = Statements.of(yes, no, min), Subject(media, region, tiles)
        others = _unlike(unlike)

        def ask(items: Sequence[MediaItem], questions: Mapping[str, Question]) -> Result:
            return self._model.decide(compose(items, task, questions))

        deadline = time.monotonic() + _patience(timeout, media)
        looks = 0
        while True:
            is_last = time.monotonic() >= deadline  # before asking, since a slow answer may be about a screen long gone
            looks += 1
            items = subject.items()
            if not items and not task:
                raise InputError("There is no picture to check.")
            checked = check_items(ask, items, statements)
            if checked.verdict == "holds" or is_last:
                break
            time.sleep(PAUSE_SECONDS)
        view = items[0].view if items else View.of(region, tiles=tiles)
        others = [replace(one, view=replace(view, page=one.view.page)) for one in others]
        if checked.verdict == "holds":
            checked = checked.despite(check_unlike(ask, others, statements))
        kept = self._note(checked, statements, task or "", others)
        if checked.verdict == "holds":
            return checked.result.with_warnings(checked.warnings)
        failed, count = sum(one.verdict != "holds" for one in checked.judged), len(checked.judged)
        lines = [
            checked.doubt or f"{failed} of {count} statements did not hold, at min={min:g} on {checked.result.model}:"
        ]
        lines += [f"  {one}" for one in checked.judged]
        if timeout and not checked.doubt:
            lines.append(f"That was the last of {looks} looks in {timeout:g} s.")
        raise AssertionError("\n".join([*lines, *(f"Note: {note}" for note in checked.warnings), *kept]))

    def decide(self, request: Mapping[str, Any], *, debias: int | None = None, explain: bool = False) -> Result:
        """Answer a System One request. `debias` averages over that many rotations of each question's options."""
        rotations = 1 if debias is None else debias
        return self._model.decide(parse_request(request).with_options(debias=rotations, explain=explain))

    def table(
        self,
        pictures: Any,
        questions: Questions,
        *,
        task: str = "",
        image: str | None = None,
        region: Sequence[float] | None = None,
        store: str | os.PathLike[str] | None = None,
    ) -> "Table":
        """Answer every question about every picture. Answers are stored as they come, so a repeat resumes.

        `pictures` is a folder or a list. With `image="COLUMN"` it is a DataFrame, a dataset or a list of dicts, and
        `{title}` in a question or the task is that row's cell. `store` is a file for the answers and labels, which
        otherwise go to the user's own folders.
        """
        from .table import Table

        return Table(self._model, pictures, image, _asked(task, questions, region), store)

    def find(
        self,
        pictures: Any,
        statements: Lines,
        *,
        no: Lines = (),
        task: str = "",
        limit: int | None = None,
        all: bool = False,
    ) -> "Matches":
        """Find the pictures of which every statement is true, and every `no` false. It runs when it is first used.

        In a large folder an index chooses which pictures the model sees, unless `all` is set.
        """
        from .matches import Matches

        return Matches(self._model, pictures, statements, no, _task_text(task), limit, all)

    def label(
        self,
        picture: Given | Sequence[Given],
        question: Typed,
        answer: str | bool | None,
        *,
        task: str = "",
        region: Sequence[float] | None = None,
    ) -> None:
        """Say what the true answer is, for every later search and table. None takes the label back."""
        from ..jobs.label import label
        from ..upgrades.folders import open_user_store
        from .pictures import GivenPictures

        asked = _asked(task, question if isinstance(question, str) else [question], region)
        given = GivenPictures(picture)
        with closing(open_user_store()) as store:
            label(store, given.inputs(store), asked, answer)

    def timeline(
        self,
        video: Given,
        questions: Questions,
        *,
        every: Time = 1,
        task: str = "",
        start: Time = 0,
        end: Time | None = None,
        region: Sequence[float] | None = None,
    ) -> "VideoAnswers":
        """Find the seconds of a video in which each statement holds. It looks at a frame `every` so many seconds."""
        from ..jobs.timeline.moments import Timeline
        from ..jobs.timeline.run import timeline
        from .video_answers import VideoAnswers

        item = media_item(video, Message("the video"))
        plan = Timeline.of(item, _asked(task, questions, region), every, start, end)
        for name in plan.asked.questions.keys() & {"second", "asked"}:
            raise InputError("A timeline has a column {name} of its own. Give the question another name.", quote(name))
        return VideoAnswers(timeline(self._model, plan).run(shown))

    def watch(
        self,
        source: str | int | os.PathLike[str],
        questions: Questions,
        *,
        hold: Time = 0,
        every: Time = 1,
        task: str = "",
        region: Sequence[float] | None = None,
        trust: str | None = None,
    ) -> Iterator[dict[str, Any]]:
        """Yield a dict whenever an answer about a camera or a recording changes, and has lasted for `hold` seconds."""
        from ..jobs.watch.camera import Camera
        from ..jobs.watch.corrections import LabelsOnceThere
        from ..jobs.watch.watch import watch
        from ..media.cameras.sources import Source

        opened = Source.of(str(source), seconds_in(every, "every"), fingerprint=trust)
        camera = Camera.asking(opened, _asked(task, questions, region), seconds_in(hold, "hold"))
        watching = watch(self._model, camera, LabelsOnceThere())
        warn_of(watching.start())
        return (change.to_dict() for change in watching.changes())

    def evaluate(
        self,
        labels: str | os.PathLike[str],
        questions: Questions = (),
        *,
        task: str = "",
        target: float = 0.95,
        media_root: str | os.PathLike[str] | None = None,
    ) -> dict[str, Any]:
        """Measure the model against a file of labels, and find the threshold that gives the `target` accuracy."""
        from ..jobs.evaluation.run import evaluate
        from ..upgrades.labels import open_label_set

        if not isinstance(labels, str | os.PathLike):
            raise InputError(
                'Give the labels as a file, such as a CSV with a column "file" and one for each question, not {found}.',
                type(labels).__name__,
            )
        root = None if media_root is None else Path(media_root)
        with open_label_set(Path(labels), root, _asked(task, questions, None)) as label_set:
            report = evaluate(self._model, label_set, target).run(shown).report
        return json.loads(json.dumps(report))

    def _note(self, checked: Checked, statements: Statements, task: str, unlike: Sequence[MediaItem]) -> list[str]:
        """Hear of a check that has ended, and return more lines for the message of a failure."""
        return []


def _unlike(given: Any) -> list[MediaItem]:
    return [media_item(one, Message("unlike picture {number}", place)) for place, one in enumerate(listed(given), 1)]


def _patience(timeout: Any, media: Any) -> float:
    if timeout is None:
        return 0
    if isinstance(timeout, bool) or not isinstance(timeout, int | float) or not 0 <= timeout <= LONGEST_SECONDS:
        raise InputError("timeout is in seconds, from 0 to {most}, not {found}.", LONGEST_SECONDS, quote(timeout))
    if not any(map(is_live, listed(media))):
        raise InputError(
            "A timeout needs a browser's page or element to look at again, and this picture cannot change."
        )
    return timeout


def _asked(task: str, questions: Questions, region: Sequence[float] | None) -> Asked:
    return Asked(_task_text(task), read_questions(_with_lists(questions)), view=View.of(region))


def _task_text(task: Any) -> str:
    if not isinstance(task, str | None):
        raise InputError("The task must be text, not {found}.", type(task).__name__)
    return (task or "").strip()


def _with_lists(given: Any, depth: int = 3) -> Any:
    """Return the questions with lists in place of numpy's and pandas's arrays, be those of questions or of options."""
    if hasattr(given, "tolist"):
        return given.tolist()
    if depth and isinstance(given, dict):
        return {name: _with_lists(one, depth - 1) for name, one in given.items()}
    return [_with_lists(one, depth - 1) for one in given] if depth and isinstance(given, list) else given
