"""What `find` does with its matches besides printing them."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..exports.matches import ExportTally, report_html, write_pdf
from ..exports.placing import Placing, placing
from ..exports.sidecars import checked_keyword
from ..jobs.conditions import Condition
from ..jobs.findings import Findings
from ..protocol import InputError, quote
from .destinations import MATCHES_PDF, MATCHES_REPORT, check_folder, check_outputs, write_text

log = logging.getLogger("jevlens")


@dataclass(frozen=True)
class Outputs:
    copy_to: Path | None
    link_to: Path | None
    keyword: str | None
    pdf: Path | None
    report: Path | None

    def without_own(self, given: Sequence[str]) -> list[str]:
        """Return the inputs without the last run's PDF, which a pattern such as *.pdf would take in."""
        others = [name for name in given if not (self.pdf and Path(name).resolve() == self.pdf.resolve())]
        return others or list(given)

    def check(self, given: Sequence[str]) -> None:
        """Check the outputs before the search, so that a slip costs no wait."""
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

    def write(self, found: Findings, wanted: Sequence[Condition]) -> list[str]:
        """Returns what failed. Whatever does, the other outputs are still made."""
        failures: list[str] = []
        if self.copy_to or self.link_to or self.keyword is not None:
            with placing(found, wanted) as exporter:
                for folder, as_links in ((self.copy_to, False), (self.link_to, True)):
                    if folder:
                        with _noting(failures):
                            _place(exporter, folder, as_links)
                if self.keyword is not None:
                    with _noting(failures):
                        _tag(exporter, checked_keyword(self.keyword))
        if self.pdf:
            with _noting(failures):
                _gather(found, self.pdf)
        if self.report:
            with _noting(failures):
                _report(found, wanted, self.report)
        return failures


@contextmanager
def _noting(failures: list[str]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        failures.append(str(error))


def _place(exporter: Placing, folder: Path, as_links: bool) -> None:
    tally = exporter.place(folder, as_links)
    log.info("%s in %s: %s", "Links" if as_links else "Copies", quote(folder, 200), _counts(tally))
    _check_done(tally, *(("link", "links") if as_links else ("copy", "copies")))


def _tag(exporter: Placing, keyword: str) -> None:
    tally = exporter.tag(keyword)
    log.info("Sidecars with the keyword %s: %s", quote(keyword), _counts(tally))
    _check_done(tally, "sidecar", "sidecars")


def _counts(tally: ExportTally) -> str:
    return f"{tally.done}. Taken back after your labels: {tally.taken_back}" if tally.taken_back else str(tally.done)


def _gather(found: Findings, path: Path) -> None:
    check_outputs([(path, MATCHES_PDF)], [])  # again, since someone may have edited it during the search
    tally = write_pdf(found.matches, path)
    if tally.done:
        log.info("Pages in %s: %d", quote(path, 200), tally.done)
    else:
        earlier = " The one that is there is from an earlier search." if path.exists() else ""
        log.warning("Warning: There is no page for %s, so it was not written.%s", quote(path, 200), earlier)
    _check_done(tally, "page", "pages")


def _report(found: Findings, wanted: Sequence[Condition], path: Path) -> None:
    check_outputs([(path, MATCHES_REPORT)], [])
    title = " · ".join(f"Not: {one.question}" if one.is_not else str(one.question) for one in wanted)
    write_text(path, report_html(found, title))


def _check_done(tally: ExportTally, one: str, several: str) -> None:
    if tally.failed:
        raise InputError(
            "{count:,} {things} failed, as the warnings say.", tally.failed, one if tally.failed == 1 else several
        )
