"""`find` on files and folders: a search, with its progress and its matches as they come."""

import logging
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple

from rich.console import Console
from rich.live import Live
from rich.text import Text

from ..client import Client
from ..jobs.asking import Asked
from ..jobs.search.conditions import Wanted, filters_for
from ..jobs.search.folders import batch_for, pictures_in
from ..jobs.search.labelled import with_the_pages_work
from ..jobs.search.remarks import doubts, summary
from ..jobs.search.run import Match, Search
from ..protocol import ModelUnavailable, quote
from ..protocol.doubts import doubts_about
from ..protocol.views import with_page
from ..runtime.index_model import IndexModel
from ..runtime.settings import Settings
from ..runtime.startup import check_files
from ..server.options import data_folder_of_commands
from ..store.database import Database
from ..store.vectors import cache_store
from .lazy_model import LazyModel
from .output import FIRST_LINE_SECONDS, LINE_SECONDS, print_warnings, reading_files, with_progress

NEWEST_SHOWN = 12

log = logging.getLogger("jevlens")


class Findings(NamedTuple):
    matches: Sequence[Match]
    files: int
    asked: int
    summary: str
    doubts: Sequence[str] = ()
    last_words: Sequence[str] = ()  # for standard error, after the matches
    is_stopped: bool = False


def search_files(
    source: Settings | Client,
    given: Sequence[str],
    wanted: Sequence[Wanted],
    task: str,
    limit: int | None,
    asks_all: bool,
    index_model: str | None,
    is_wanted: Callable[[Path], bool],
) -> Findings:
    filters, is_stopped = filters_for(wanted), False
    with ExitStack() as stack:
        model = LazyModel(source, stack)
        lessons = model.lessons()  # which also finds a server that is not there, before hours of indexing
        if isinstance(source, Settings):
            check_files(source)
        cache = stack.enter_context(closing(cache_store()))
        search = Search(pictures_in(cache, given, is_wanted, reading_files), filters, limit)
        asked = Asked(task.strip(), search.questions)
        asked.check()
        print_warnings(doubts_about(asked.questions))
        if lessons and isinstance(source, Settings):
            print_warnings(lessons.doubts_about(asked.questions.values()))
        if search.is_small and not index_model:
            log.info("So few pictures are simply asked whole, without the index.")
        else:
            _index(search, cache, index_model, source.device if isinstance(source, Settings) else "auto")
        try:
            batch = batch_for(cache, asked, model.identity(), lessons)
            batch, notes = with_the_pages_work(search, batch, given, data_folder_of_commands())
            for note in notes:
                log.info("%s", note)
            _watch(search, search.steps(batch, model.answer_each, asks_all))
        except ModelUnavailable as error:
            raise ModelUnavailable("{error} The answers so far are kept: run this again to go on.", error) from None
        except KeyboardInterrupt:
            is_stopped = True
    print_warnings(search.warnings.one_of_each(), [*model.warnings, *doubts_about(asked.questions)])
    print_warnings(search.pictures.failures)
    advice = " --all asks the rest." if search.unseen else ""
    if limit and search.match_count > limit:
        advice += f" --limit has kept the best {limit:,}."
    if is_stopped:
        advice = " Stopped, with nothing copied or written. The answers are kept, so run this again to go on."
    words = [*(f"Warning: {doubt}" for doubt in doubts(search)), f"{summary(search)}{advice}"]
    matches = [
        match._replace(found=match.found._replace(name=with_page(match.found.path, match.found.page)))
        for match in search.matches()
    ]
    return Findings(matches, search.pictures.count, search.asked, summary(search), doubts(search), words, is_stopped)


def _index(search: Search, cache: Database, name: str | None, device: str) -> None:
    steps = search.index_steps(cache, partial(IndexModel, name, device))
    _, total = next(steps, (0, 0))
    if total:
        log.info("New pictures to index: %s. If this is stopped, it goes on from there next time.", f"{total:,}")
    counts = (after - before for before, after in pairwise(chain([0], (done for done, _ in steps))))
    for _ in with_progress(counts, total, "Indexing", count=int):
        pass
    print_warnings([search.without_index] if search.without_index else [])


def _watch(search: Search, steps: Iterator[None]) -> None:
    """On a terminal, the newest matches. Elsewhere, a line now and then."""
    console, start, due = Console(stderr=True), time.monotonic(), FIRST_LINE_SECONDS
    with ExitStack() as stack:
        live = Live(console=console, transient=True, auto_refresh=False, redirect_stdout=False)
        for _ in steps:
            spent = time.monotonic() - start
            if console.is_terminal:
                if not live.is_started:
                    stack.enter_context(live)
                lines = [f"{match.p:4.0%}  {quote(match.found.name, 200)}" for match in search.newest(NEWEST_SHOWN)]
                live.update(Text("\n".join([*lines, _progress(search)])), refresh=True)
            elif spent >= due:
                due = spent + min(spent, LINE_SECONDS)
                print(_progress(search), file=sys.stderr, flush=True)


def _progress(search: Search) -> str:
    return f"Matches so far: {search.match_count:,}. The model has seen {search.seen:,} of {search.pictures.count:,}."
