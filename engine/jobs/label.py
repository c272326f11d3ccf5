"""`label`: keep what a person says of pictures, for every later search and table."""

from collections.abc import Sequence

from ..media.pictures import Picture
from ..media.signatures import signature_of
from ..protocol import Asked, InputError, Question, quote
from ..protocol.files import JSON_LINES
from ..protocol.options import chosen_option
from ..store.signatures import keep_signatures
from ..store.store import Store
from .inputs import Inputs


def label(store: Store, inputs: Inputs, asked: Asked, answer: object) -> int:
    """Give every picture this answer to the one question, or with None take its label back. Returns how many.

    If one of them cannot be read, none is labelled."""
    if len(asked.questions) != 1:
        raise InputError("A label is for one question, and {count} were given.", len(asked.questions))
    asked.check()
    (question,) = asked.questions.values()
    option = None if answer is None else chosen_option(answer, question)
    for name in (*map(str, inputs.lists), *inputs.files):
        if name.lower().endswith((".csv", *JSON_LINES)):
            raise InputError("{name} is a table, which has labels of its own. Open it, or edit it.", quote(name, 200))
    inputs.check_has_pictures()
    pictures = inputs.read_all()
    _check_pages_are_named(inputs, pictures)
    signatures = {picture.content: signature_of(picture.open(asked.view.region)) for picture in pictures}
    region = str(asked.view.region or "")
    spellings = store.spellings(asked.task, question)
    with store.work.transaction():
        had_one = [_give(store, picture, asked.task, region, question, spellings, option) for picture in pictures]
        keep_signatures(store.work, region, {} if option is None else signatures)
    return sum(had_one) if option is None else len(pictures)


def _give(
    store: Store,
    picture: Picture,
    task: str,
    region: str,
    question: Question,
    spellings: Sequence[Question],
    option: int | None,
) -> bool:
    """Label a picture, in place of its labels under other spellings of the question. Returns whether it had one."""
    had_others = [
        store.label(picture, task, region, other, option)
        for other in spellings
        if other != question and store.options_ever_given(picture, task, region, other)
    ]
    return store.label(picture, task, region, question, option) or any(had_others)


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
