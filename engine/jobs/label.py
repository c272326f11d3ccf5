"""`label`: keep what a person says of pictures, for every later search, table and watch."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..media.pictures import Picture
from ..media.signatures import is_same_view, signature_of
from ..protocol import Asked, InputError, Question, View, parse_question, quote
from ..protocol.files import JSON_LINES
from ..protocol.options import chosen_option
from ..protocol.syntax import as_line
from ..store import cameras
from ..store.signatures import keep_signatures, read_signatures
from ..store.store import Store, is_same_wording
from .inputs import Inputs

log = logging.getLogger("jevlens")


class Subject(NamedTuple):
    """What one label is about."""

    picture: Picture
    task: str
    region: str
    question: Question
    signature: np.ndarray
    is_watched: bool = False


def label(store: Store, inputs: Inputs, asked: Asked, answer: object) -> int:
    """Give every picture this answer to the one question, or with None take its label back. Returns how many.

    A picture that a watch has kept or sent brings its own question, task and region, where none is given.
    If one of them cannot be read, none is labelled."""
    if len(asked.questions) > 1:
        raise InputError("A label is for one question, and {count} were given.", len(asked.questions))
    if asked.questions:
        asked.check()
    for name in (*map(str, inputs.lists), *inputs.files):
        if name.lower().endswith((".csv", *JSON_LINES)):
            raise InputError("{name} is a table, which has labels of its own. Open it, or edit it.", quote(name, 200))
    inputs.check_has_pictures()
    pictures = inputs.read_all()
    _check_pages_are_named(inputs, pictures)
    subjects = [_subject(store, picture, asked) for picture in pictures]
    options = [None if answer is None else chosen_option(answer, one.question) for one in subjects]
    with store.work.transaction():
        return sum([_give(store, one, option) for one, option in zip(subjects, options, strict=True)])


def _subject(store: Store, picture: Picture, asked: Asked) -> Subject:
    question = next(iter(asked.questions.values()), None)
    region = str(asked.view.region or "")
    watched = _as_watched(store, picture, question)
    if watched and asked.task in ("", watched.task) and region in ("", watched.region):
        where = f" in the region {watched.region}" if watched.region else ""
        log.info(
            "%s is from a watch that asked %s%s.", picture.short_name, quote(as_line(watched.question), 200), where
        )
        return watched._replace(is_watched=True)
    if question is None:
        raise InputError(
            "Give the question for {name}. Only a picture from a watch brings its own.", picture.short_name
        )
    return Subject(picture, asked.task, region, question, signature_of(picture.open(asked.view.region)))


def _as_watched(store: Store, picture: Picture, question: Question | None) -> Subject | None:
    """Find a watch's picture by its content. One that a messenger has compressed is found by its signature."""
    whole = None
    for frame in cameras.frames_like(store.work, picture.digest or ""):
        task, region, stored = store.work.meaning_of(frame.asked)
        own = parse_question(stored, "q1")
        if question and not is_same_wording(question, own):
            continue
        if frame.signature is None:
            return Subject(picture, task, region, own, signature_of(picture.open(View.of(region).region)))
        whole = signature_of(picture.open()) if whole is None else whole
        if frame.digest == picture.digest or is_same_view(whole, frame.signature):
            return Subject(picture, task, region, own, frame.signature)
    return None


def _give(store: Store, subject: Subject, option: int | None) -> bool:
    """Label a picture, also under the question's other spellings. Returns whether it has a label now, or had one."""
    picture, task, region, question, signature, is_watched = subject
    others = [one for one in store.spellings(task, question) if store.options_ever_given(picture, task, region, one)]
    had_one = [store.label(picture, task, region, one, option) for one in [*others, question]]
    if option is not None:
        keep_signatures(store.work, region, {picture.content: signature})
    return option is not None or any(had_one) or (is_watched and _take_back_alike(store, subject))


def _take_back_alike(store: Store, subject: Subject) -> bool:
    """Take back the labels that decide a watch's frame, whose own pictures may be gone. Returns whether any did."""
    _, task, region, question, signature, _ = subject
    labelled = list(store.labels_for(task, region, question))
    signatures = read_signatures(store.work, region, labelled)
    alike = [one for one in labelled if one in signatures and is_same_view(signatures[one], signature, True)]
    for spelling in store.spellings(task, question):
        for content in alike:
            store.label_content(content, task, region, spelling, None)
    return bool(alike)


def _check_pages_are_named(inputs: Inputs, pictures: Sequence[Picture]) -> None:
    """Refuse a whole PDF of several pages, since what is true of one page is seldom true of all."""
    given = set(inputs.files)
    for picture in pictures:
        if picture.page == 2 and picture.path in given:
            raise InputError(
                "{name} has several pages. Name the one to label, as in {example}.",
                quote(picture.path, 200),
                quote(picture.location, 200),
            )
