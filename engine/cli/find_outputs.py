"""What `find` does with its matches besides printing them."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..jobs.matches.outputs import for_each_file, gallery, write_pdf
from ..jobs.matches.placing import Destination
from ..jobs.matches.sidecars import add_keyword, checked_keyword
from ..jobs.search.conditions import Wanted
from ..protocol import InputError, quote
from ..render.html import render
from ..render.language import ENGLISH
from .destinations import MATCHES_PDF, MATCHES_REPORT, check_folder, check_outputs, write_text
from .find_search import Findings

log = logging.getLogger("jevlens")


@dataclass(frozen=True)
class Outputs:
    copy_to: Path | None
    link_to: Path | None
    keyword: str | None
    pdf: Path | None
    report: Path | None

    def without_own(self, given: Sequence[str]) -> list[str]:
        """A pattern such as *.pdf also takes in the last run's PDF."""
        others = [name for name in given if not (self.pdf and Path(name).resolve() == self.pdf.resolve())]
        return others or list(given)

    def check(self, given: Sequence[str]) -> None:
        """Before the search, so that a slip costs no wait."""
        check_outputs([(self.pdf, MATCHES_PDF), (self.report, MATCHES_REPORT)], list(map(Path, given)))
        if self.keyword is not None:
            checked_keyword(self.keyword)
        for folder in filter(None, [self.copy_to, self.link_to]):
            check_folder(folder)

    def leaving_out(self, given: Sequence[str]) -> Callable[[Path], bool]:
        """Whether to search a file. Outputs that lie inside a searched folder would match again next time."""
        searched = [Path(name).resolve() for name in given]
        outputs = [path.resolve() for path in (self.copy_to, self.link_to, self.pdf) if path]
        outputs = [path for path in outputs if not any(one.is_relative_to(path) for one in searched)]
        return lambda file: not any((file.parent.resolve() / file.name).is_relative_to(path) for path in outputs)

    def write(self, found: Findings, wanted: Sequence[Wanted]) -> None:
        counts = []
        for folder, kind in ((self.copy_to, "Copies"), (self.link_to, "Links")):
            if folder:
                count = for_each_file(found.matches, Destination(folder, as_links=kind == "Links").place)
                log.info("%s in %s: %d", kind, quote(folder, 200), count)
                counts.append(count)
        if self.keyword is not None:
            count = for_each_file(found.matches, partial(add_keyword, keyword=checked_keyword(self.keyword)))
            log.info("Sidecars with the keyword %s: %d", quote(self.keyword), count)
            counts.append(count)
        if self.pdf:
            if count := write_pdf(found.matches, self.pdf):
                log.info("Pages in %s: %d", quote(self.pdf, 200), count)
            else:
                earlier = " The one that is there is from an earlier search." if self.pdf.exists() else ""
                log.warning("Warning: There is no page for %s, so it was not written.%s", quote(self.pdf, 200), earlier)
        if self.report:
            title = " · ".join(f"Not: {one.question}" if one.is_not else one.question for one in wanted)
            shown = gallery(found.matches)
            write_text(self.report, render("document.matches", ENGLISH, title, found.summary, found.doubts, shown))
        if found.matches and 0 in counts:
            raise InputError("That failed for every match. A table from the page must lie in its folder of pictures.")
