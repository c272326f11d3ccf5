"""One rising clock for a recording whose own clock restarts or jumps."""

from array import array
from collections.abc import Sequence
from itertools import pairwise
from statistics import median_low
from typing import NamedTuple

REORDERED = 16  # no codec stores more frames than this ahead of one that is shown before them


class Stamp(NamedTuple):
    """What a packet says of its time. Times and lengths are in the stream's ticks."""

    time: int
    length: int  # 0 if unknown
    is_keyframe: bool
    is_shown: bool  # a trimmed clip keeps the frames before its start, unshown


class Clock(NamedTuple):
    times: Sequence[int]  # of each packet; the first frame that is shown is at 0
    end: int
    step: int  # the usual time from one frame to the next
    joins: Sequence[int]  # the numbers of the packets at which the recording's own clock broke


def rising_clock(stamps: Sequence[Stamp], usual_length: int, longest_pause: float) -> Clock:
    """Lays the stretches between the breaks end to end. A gap of over `longest_pause` ticks is a break too."""
    step = _usual_step(stamps) or usual_length
    joins = _breaks(stamps, step, max(longest_pause, 2 * REORDERED * step))
    times, end = array("q"), 0
    for start, stop in pairwise([0, *joins, len(stamps)]):
        shown = [stamp for stamp in stamps[start:stop] if stamp.is_shown]
        shift, last = end - min(shown).time, max(shown)
        times.extend(stamp.time + shift for stamp in stamps[start:stop])
        end = last.time + shift + (last.length or step)
    return Clock(times, end, step, joins)


def _usual_step(stamps: Sequence[Stamp]) -> int:
    steps = [later - earlier for earlier, later in pairwise(sorted(stamp.time for stamp in stamps)) if later > earlier]
    # Two stretches over the same times would interleave, and seem twice as dense.
    in_order = [abs(later.time - earlier.time) for earlier, later in pairwise(stamps) if later.time != earlier.time]
    return max(median_low(steps), min(in_order)) if steps else 0


def _breaks(stamps: Sequence[Stamp], step: int, longest_pause: float) -> list[int]:
    """Times that go back a little are no break: a B-frame is stored after the later frame that it is drawn from."""
    breaks: list[int] = []
    latest = None
    for number, stamp in enumerate(stamps):
        if not stamp.is_shown:
            continue
        if latest is None:
            latest = stamp.time
        elif stamp.time - latest > longest_pause or _goes_back(stamps, number, latest, step):
            breaks.append(number)
            latest = stamp.time
        latest = max(latest, stamp.time)
    return breaks


def _goes_back(stamps: Sequence[Stamp], number: int, latest: int, step: int) -> bool:
    time = stamps[number].time
    if stamps[number].is_keyframe:
        return time < latest
    return time < latest - REORDERED * step and time < min(stamps[max(0, number - REORDERED) : number]).time
