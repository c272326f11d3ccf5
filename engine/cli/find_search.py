"""Running `find` on files or on a table, with its progress and its matches as they come."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, nullcontext
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from rich.console import Console
from rich.live import Live
from rich.text import Text

from ..jobs.conditions import Condition
from ..jobs.findings import Findings, Match
from ..jobs.inputs import Inputs
from ..jobs.job import ASKING, Progress
from ..jobs.search.find import Search, find
from ..jobs.table.lookup import find_in_table
from ..model import Model
from ..protocol import ModelUnavailable, quote
from ..store.files import FileIndex
from ..upgrades.folders import homes_for, open_user_store
from ..upgrades.tables import copy_of
from .output import print_warnings, with_progress

BEST_SHOWN = 12


class Searched(NamedTuple):
    found: Findings
    last_words: Sequence[str] = ()  # for standard error, after the matches
    is_stopped: bool = False


def search_table(path: Path, wanted: Sequence[Condition], limit: int | None) -> Searched:
    sheet = copy_of(path, homes_for(path))
    with closing(sheet) if sheet else nullcontext():
        found = find_in_table(path, sheet, wanted, limit)
    print_warnings(found.failures)
    return Searched(found, found.doubts)


def search_files(
    model: Model,
    given: Sequence[str],
    is_wanted: Callable[[Path], bool],
    wanted: Sequence[Condition],
    options: Mapping[str, Any],
) -> Searched:
    """Search files and folders. `options` are those of `find`. Ctrl+C still gives the matches so far."""
    is_stopped = False
    with closing(open_user_store(may_write=False)) as store:
        inputs = Inputs.gather(FileIndex(store, Path.cwd().resolve()), given, is_wanted=is_wanted, may_be_missing=True)
        search = find(model, store, inputs, wanted, **options)
        try:
            search.run(partial(_show, search))
        except ModelUnavailable as error:
            if not search.is_asking:
                raise
            raise ModelUnavailable("{error} The answers so far are kept: run this again to go on.", error) from None
        except KeyboardInterrupt:
            if not search.is_asking:
                raise
            is_stopped = True
        found = search.result()
    print_warnings(found.warnings, model.warnings)
    print_warnings(found.failures)
    advice = " --unsure takes those too." if found.unsure else ""
    if found.unseen:
        advice += " --all asks the rest."
    if found.beyond_limit:
        advice += f" --limit has kept the best {len(found.matches):,}."
    if is_stopped:
        advice = " Stopped, with nothing copied or written. The answers are kept, so run this again to go on."
    return Searched(found, [*(f"Warning: {doubt}" for doubt in found.doubts), f"{found.summary}{advice}"], is_stopped)


def _show(search: Search, steps: Iterator[Progress]) -> Iterator[Progress]:
    """Pass the steps on. While the model is asked, a terminal shows the best matches in place of a bar."""

    @lru_cache(1)
    def matches_after(yes_count: int) -> Sequence[Match]:
        ranking = search.ranking()
        return ranking.as_matches(ranking.matches)

    def so_far() -> Sequence[Match]:
        """Judge again after each of the first yeses, and then ever less often."""
        return matches_after(search.yes_count - search.yes_count % 2 ** (search.yes_count // 64).bit_length())

    def describe(step: Progress) -> str:
        return f"Matches so far: {len(so_far()):,}. The model has seen {step.done:,} of {step.total:,}."

    console = Console(stderr=True)
    with ExitStack() as stack:
        live = Live(console=console, transient=True, auto_refresh=False, redirect_stdout=False)
        for step in with_progress(steps, describe):
            if console.is_terminal and step.stage == ASKING:
                if not live.is_started:
                    stack.enter_context(live)
                lines = [f"{match.p:4.0%}  {quote(match.file, 200)}" for match in so_far()[:BEST_SHOWN]]
                live.update(Text("\n".join([*lines, describe(step)])), refresh=True)
            yield step
