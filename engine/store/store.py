"""`Store`: answers, labels and lessons, by picture and question."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from ..media.pictures import Content, Picture
from ..protocol import Failure, Question, Result, message_of, parse_question
from ..protocol.doubts import doubts_about
from ..protocol.files import writing_to
from ..protocol.options import option_names
from . import answers, labels, pictures
from .answers import Reply, StoredAnswer
from .database import Database, key_of
from .facts import Column, Facts, Known, Setup, renamed
from .jobs import AT_ONCE
from .labels import Label
from .lessons import TAUGHT, Lesson, Lessons, plain_answer
from .vectors import open_cache

USERS_WORK = "labels.jevlens"  # in the data folder


def open_users_work(data_folder: Path) -> Database:
    with writing_to(data_folder):
        data_folder.mkdir(0o700, parents=True, exist_ok=True)
    return Database(data_folder / USERS_WORK)


class Store:
    """`work` holds what a person gave: labels, lessons and tables' rows. `cache` holds what a model can give again.

    For a table or a browser they are one file. The user's own store has one in the data folder and one in the cache
    folder, and every local door shares it. Whoever needs both in one transaction takes `work` first.
    """

    def __init__(self, work: Database, cache: Database | None = None) -> None:
        self.work = work
        self.cache = cache or work
        self.is_users = cache is not None
        self._taught_now: set[int] = set()  # the keys of the lessons that were kept through this object

    @classmethod
    def at(cls, path: Path | None) -> "Store":
        """Open a store that is one file, or a temporary one."""
        return cls(Database(path))

    @classmethod
    def of_user(cls, data_folder: Path, may_write: bool = True) -> "Store":
        """Open the user's store. Unless it `may_write` labels, nothing is created in the data folder."""
        is_there = may_write or (data_folder / USERS_WORK).exists()
        with ExitStack() as on_failure:
            work = on_failure.enter_context(closing(open_users_work(data_folder) if is_there else Database()))
            store = cls(work, open_cache())
            on_failure.pop_all()
        return store

    def close(self) -> None:
        self.work.close()
        self.cache.close()

    def index_cache(self) -> AbstractContextManager[Database]:
        """Return where the index's vectors are kept, which is always the user's cache."""
        return nullcontext(self.cache) if self.is_users else closing(open_cache())

    # Reading

    def column(self, setup: Setup, name: str, question: Question, given: Lessons | None = None) -> Column:
        """Return a question with its key and its lesson.

        The lessons that a model was `given` yield to a table's or a browser's own, and to one that was just taught."""
        key = setup.lesson_key(question)
        stored, _ = labels.read_lesson(self.work, key)
        lesson = given.lesson_for(question) if given else None
        if stored and (lesson is None or not self.is_users or key in self._taught_now):
            lesson = Lesson(**stored)
        return Column(name, question, setup.question_key(question), lesson)

    def read(
        self, setup: Setup, contents: Sequence[Content], with_features: bool, work_ids: Sequence[int] | None = None
    ) -> list[Facts]:
        """Return the facts of each picture. `work_ids` spare a caller who has them the looking up."""
        if work_ids is None:
            work_ids = pictures.picture_ids(self.work, contents, setup.region)
        cache_ids = pictures.picture_ids(self.cache, contents, setup.region) if self.is_users else work_ids
        stored = answers.read_answers(self.cache, setup.key, cache_ids)
        replies = answers.read_replies(self.cache, setup.key, cache_ids)
        features = answers.read_features(self.cache, setup.key, cache_ids) if with_features else {}
        given = labels.read_labels(self.work, work_ids)
        return [
            Facts(stored[cached], given[own], replies.get(cached), features.get(cached), cached in features)
            for own, cached in zip(work_ids, cache_ids, strict=True)
        ]

    def known(
        self, setup: Setup, contents: Sequence[Content], columns: Sequence[Column], with_features: bool = False
    ) -> Iterator[Known]:
        """Yield what is known of each picture, reading some at a time."""
        with_features = with_features or any(column.lesson for column in columns)
        for start in range(0, len(contents), AT_ONCE):
            for facts in self.read(setup, contents[start : start + AT_ONCE], with_features):
                yield Known.of(facts, columns)

    def answered(self, setup: Setup, columns: Sequence[Column]) -> list[Content]:
        return answers.answered_contents(self.cache, setup.key, [column.key for column in columns], setup.region)

    def labelled(self, setup: Setup, columns: Sequence[Column]) -> list[Content]:
        return labels.labelled_contents(self.work, [column.key for column in columns], setup.region)

    def spellings(self, task: str, question: Question) -> list[Question]:
        """Return the question as it stands in labels, where letter case and spacing may differ."""
        labelled = (stored for own_task, stored in labels.labelled_questions(self.work) if own_task == task)
        return [parse_question(stored, "q") for stored in labelled if _folded(stored) == _folded(question.to_dict())]

    def labels_for(self, task: str, region: str, question: Question) -> dict[Content, int]:
        """Return each labelled picture's option, oldest label first, in whichever spelling the question was given."""
        keys = [key_of(task, one.to_dict()) for one in (question, *self.spellings(task, question))]
        return labels.newest_labels(self.work, keys, region)

    def options_ever_given(self, picture: Picture, task: str, region: str, question: Question) -> set[int]:
        """Return every option that has been this picture's label for this question, now or earlier."""
        known = pictures.known_picture(self.work, *picture.content, region)
        return labels.options_ever_given(self.work, known or 0, key_of(task, question.to_dict()))

    def verdict(self, setup: Setup, question: Question) -> str | None:
        """Return what the last teaching said of this question."""
        return labels.read_lesson(self.work, setup.lesson_key(question))[1]

    def change_counts(self) -> tuple[int, int]:
        return self.work.counter("changes"), self.cache.counter("changes")

    def changed_since(self, counts: tuple[int, int], region: str) -> list[int]:
        """Return the ids in `work` of the pictures whose facts have changed since `change_counts` gave these."""
        contents = set(pictures.changed_since(self.work, counts[0], region))
        if self.is_users:
            contents.update(pictures.changed_since(self.cache, counts[1], region))
        return pictures.picture_ids(self.work, list(contents), region)

    # Writing

    def save(self, setup: Setup, picture: Picture, columns: Iterable[Column], result: Result, **details: Any) -> None:
        """Keep a result's answers as the plain model gave them. Lessons are applied when they are read."""
        keys = {column.name: column.key for column in columns}
        plain = {keys[name]: StoredAnswer.of(plain_answer(result, name)) for name in result.answers}
        details |= result.model_dump(exclude={"answers": True, "jevlens": {"warnings", "order_shift", "taught"}})
        new = result.warnings
        if new and (picture.path or picture.in_memory):  # these are said again whenever a picture's answers are read
            again = {TAUGHT, *doubts_about({name: answer.question for name, answer in result.answers.items()})}
            new = tuple(warning for warning in new if warning not in again)
        with self._replying(setup, picture) as (cached, earlier):
            reply = Reply(earlier.name, details, list(dict.fromkeys([*earlier.warnings, *new])))
            answers.keep_answers(self.cache, setup.key, cached, plain, reply)
            answers.keep_features(self.cache, setup.key, cached, result.features)

    def save_error(self, setup: Setup, picture: Picture, error: Failure, final_for: int | None) -> None:
        """Keep why a picture has no answers. `final_for` is the key of the questions that would fail again."""
        with self._replying(setup, picture) as (cached, earlier):
            reply = earlier._replace(error=message_of(error), final_for=final_for)
            answers.keep_answers(self.cache, setup.key, cached, {}, reply)

    def move_answers(self, old: Content, new: Content, region: str) -> None:
        """Give a picture the answers that were kept for it while only its name was known."""
        with self.cache.transaction():
            source, target = (pictures.picture_id(self.cache, *content, region) for content in (old, new))
            answers.forget_passing_errors(self.cache, source)
            answers.move_answers(self.cache, "picture", source, target)

    def label(self, picture: Picture, task: str, region: str, question: Question, option: int | None) -> bool:
        """Keep what a person says of a picture. None takes the label back. Returns whether it had one before."""
        return self.label_content(picture.content, task, region, question, option)

    def label_content(self, content: Content, task: str, region: str, question: Question, option: int | None) -> bool:
        label = None if option is None else Label(option, option_names(question)[option])
        with self.work.transaction():
            key = self.work.keep_key(task, question.to_dict())
            own = pictures.picture_id(self.work, *content, region)
            had_one = key in labels.read_labels(self.work, [own])[own]
            labels.give_labels(self.work, own, {key: label})
        return had_one

    def keep_lesson(self, setup: Setup, question: Question, lesson: Lesson | None, verdict: str | None) -> None:
        labels.keep_lesson(self.work, setup.lesson_key(question), lesson and lesson.model_dump(), verdict)
        self._taught_now.add(setup.lesson_key(question))

    @contextmanager
    def _replying(self, setup: Setup, picture: Picture) -> Iterator[tuple[int, Reply]]:
        """Yield a picture's id in the cache, and its earlier reply under its present name."""
        name = picture.short_name
        with self.cache.transaction():
            cached = pictures.picture_id(self.cache, *picture.content, setup.region)
            earlier = answers.read_replies(self.cache, setup.key, [cached]).get(cached, Reply(name))
            warnings = [renamed(warning, earlier.name, name) for warning in earlier.warnings]
            yield cached, earlier._replace(name=name, warnings=warnings)
            pictures.touch(self.cache, [cached])


def _folded(question: Mapping[str, Any]) -> str:
    return " ".join(json.dumps(question, ensure_ascii=False, sort_keys=True).casefold().split())


def is_same_wording(one: Question, other: Question) -> bool:
    return _folded(one.to_dict()) == _folded(other.to_dict())
