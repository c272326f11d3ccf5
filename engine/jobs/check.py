"""One check, for Python, the command and agents alike: the verdicts, and what makes a pass worth doubting."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ..media.images import read_picture
from ..media.reading import with_pages
from ..protocol import MediaItem, Message, Pages, Question, Result, quote
from ..protocol.checks import WORST_FIRST, Judged, Statements, Verdict, worst_of

BLANK_PIXELS, BLANK_LEVELS = 1024 * 1024, 4

Ask = Callable[[Sequence[MediaItem], Mapping[str, Question]], Result]


class Unlike(NamedTuple):
    """How a check did on a picture on which it must not pass."""

    name: str
    passes: bool
    held: Sequence[str]  # its `yes` statements


@dataclass(frozen=True)
class Checked:
    result: Result  # about the first page, of a document
    judged: Sequence[Judged]
    items: Sequence[MediaItem]  # that the worst verdict is about
    warnings: Sequence[str]
    cautions: Sequence[Message] = ()  # those of the warnings that make a pass worth less
    passes_on: Sequence[str] = ()  # the names of the pictures on which it should not

    @property
    def verdict(self) -> Verdict:
        return worst_of(self.judged)

    @property
    def doubt(self) -> Message | None:
        if not self.passes_on:
            return None
        names = ", ".join(self.passes_on)
        return Message("This check also passes on {names}, where it must not, so it proves nothing.", names)

    def despite(self, unlike: Sequence[Unlike]) -> "Checked":
        """Return the check with a pass made unsure, if it also passes on one of these pictures.

        Otherwise it names each `yes` that holds there too, since only the other statements tell the pictures apart."""
        if self.verdict != "holds":
            return self
        if passes_on := [one.name for one in unlike if one.passes]:
            return replace(self, judged=[one._replace(verdict="unsure") for one in self.judged], passes_on=passes_on)
        idle = [
            Message("{statement} also holds on {name}, so it proves nothing here.", quote(statement, 200), one.name)
            for one in unlike
            for statement in one.held
        ]
        return replace(self, warnings=[*self.warnings, *idle], cautions=[*self.cautions, *idle])


def check_items(ask: Ask, items: Sequence[MediaItem], statements: Statements) -> Checked:
    *_, checked = check_by_page(ask, items, statements)
    return checked


def check_by_page(ask: Ask, items: Sequence[MediaItem], statements: Statements) -> Iterator[Checked]:
    """Yield the check so far, after each request.

    What must not be there must be on no page of a document, unless a page is named. A `yes` is about the first.
    """
    unwanted = statements.only("no")
    pages = [with_pages(item, Pages.parse("all") if unwanted else None) for item in items]
    later = [page for own in pages for page in own[1:]]
    first = [own[0] if own[1:] else item for item, own in zip(items, pages, strict=True)]
    result = ask(first, statements.questions)
    judged = dict(zip(statements.questions, statements.judge(result), strict=True))
    blank = [with_pages(one, Pages.parse("1"))[0] for one in first if _is_blank(one)]  # so that a page is named
    cautions = [Message("{name} is blank: it is all one colour.", one.name) for one in blank]
    warnings = [*result.warnings, *cautions]
    if later and statements.only("yes"):
        warnings.append(Message("Each no statement was checked on every page, and each yes on the first."))
    checked = Checked(result, list(judged.values()), first, warnings, cautions)
    yield checked
    for page in later:
        assert unwanted
        about_page = ask([page], unwanted.questions)
        for name, one in zip(unwanted.questions, unwanted.judge(about_page), strict=True):
            if one.probability > judged[name].probability:
                judged[name] = one._replace(page=page.view.page)
        is_worse = WORST_FIRST.index(worst_of([*judged.values()])) < WORST_FIRST.index(checked.verdict)
        warnings = list(dict.fromkeys([*warnings, *about_page.warnings]))
        checked = Checked(result, list(judged.values()), [page] if is_worse else checked.items, warnings, cautions)
        yield checked


def check_unlike(ask: Ask, unlike: Sequence[MediaItem], statements: Statements) -> list[Unlike]:
    """Run the check on the pictures on which it must not pass. Each page of a document is a picture of its own."""
    found = []
    for page in (page for item in unlike for page in with_pages(item, Pages.parse("all"))):
        checked = check_items(ask, [page], statements)
        held = [one.statement for one in checked.judged if one.expected == "yes" and one.verdict == "holds"]
        found.append(Unlike(page.name, checked.verdict == "holds", held))
    return found


def _is_blank(item: MediaItem) -> bool:
    if item.kind != "image":
        return False
    extremes = read_picture(item, BLANK_PIXELS).frames[0].getextrema()
    return all(high - low <= BLANK_LEVELS for low, high in extremes)  # type: ignore[misc]
