"""What reading through a video's packets tells without decoding them: times, keyframes and damage."""

import math
from array import array
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from typing import Any

import av

from ..protocol import Message, limits, unreadable
from .clock import Clock, Stamp, rising_clock
from .containers import video_container
from .faults import faults_in
from .parts import WHOLE_FILE, Part
from .sources import head_of, open_source
from .streams import excerpt, packets_of, video_stream, video_streams
from .units import length_bytes, nal_units

USUAL_RATE = 25
# These carry a recorder's running clock, so a long gap is that clock's jump. In the others it is a pause.
RUNNING_CLOCKS = ("mpegts", "mpeg", "flv", "dhav")
LONGEST_PAUSE_SECONDS = 10
# A constant rate is the rule in these, so a gap is frames that were lost.
STEADY_CONTAINERS = ("mpegts", "mpeg", "asf")
LONGEST_OVERLAP_SECONDS = 1  # of a stream and the one that takes over from it


@dataclass(frozen=True)
class PacketIndex:
    """Times come from the packets themselves, since a header's duration and frame rate may be missing or wrong.

    Packets are numbered in the order in which they are stored, and times are in ticks."""

    tick: Fraction
    clock: Clock
    is_counted: bool  # the packets do not say when they are shown, so the nth frame out of the decoder has the nth time
    keyframe_times: Sequence[int]
    keyframes: Sequence[int]
    lost: frozenset[int]  # packets that are not worth decoding
    first_damage: int | None  # its time
    is_cut_short: bool
    declared_seconds: float | None
    patches: Mapping[int, bytes]  # with which the part is to be read
    part: Part
    next_stream: int | None  # another of the same bytes, which begins where this one ends
    hides_frames: bool  # as a clip does that was trimmed without encoding it again

    @property
    def seconds(self) -> float:
        return float(self.clock.end * self.tick)

    @classmethod
    def scan(cls, source: Path | bytes, name: str, part: Part = WHOLE_FILE) -> "PacketIndex":
        with open_source(source, name) as file:
            recording = excerpt(file, part)
            container = video_container(head_of(recording))
            faults = faults_in(recording, container)
        with video_stream(source, name, faults.patches, part) as stream:
            size = stream.codec_context.width, stream.codec_context.height
            if all(size):  # a recording that starts between keyframes may not have said yet
                limits.check_pixels(size, name)
            tick, declared = stream.time_base, faults.declared_seconds or _declared_seconds(stream, container)
            usual_length = max(1, round(1 / ((stream.average_rate or USUAL_RATE) * tick)))
            may_reorder = bool(stream.codec_context.has_b_frames)
            stored = stream.frames if container == "mov" else 0  # FFmpeg passes over some that an edit list hides
            read = _Packets.of(stream, video_streams(stream.container) if container in RUNNING_CLOCKS else [stream])
        if not any(read.are_shown):
            raise unreadable(name, Message("it has no frames"))
        stamps, lacks_times = read.stamps(container, usual_length)
        longest_pause = float(LONGEST_PAUSE_SECONDS / tick) if container in RUNNING_CLOCKS else math.inf
        clock = rising_clock(stamps, usual_length, longest_pause)
        keyframe_times, keyframes = _keyframes(stamps, clock, read.lost)

        damage = _damage(read, clock, container, faults.damaged_at)
        if keyframes and keyframes[0] > 0:  # it starts between keyframes
            damage.append(0)
        # Matroska's header has the length of the longest track, which may be the sound.
        ends_early = container != "matroska" and not clock.joins and clock.end * tick < (declared or 0) - 1
        return cls(
            tick,
            clock,
            lacks_times and may_reorder,
            keyframe_times,
            keyframes,
            frozenset(read.lost),
            max(0, min(damage)) if damage else None,
            faults.is_cut_short or read.ends_in_part or ends_early,
            declared,
            faults.patches,
            part,
            read.next_stream(tick),
            not all(read.are_shown) or stored > len(read.places),
        )


@dataclass
class _Packets:
    """A column for each thing that is kept of a packet."""

    shown_at: list[int | None] = field(default_factory=list)
    decoded_at: list[int | None] = field(default_factory=list)
    lengths: list[int] = field(default_factory=list)
    places: list[int] = field(default_factory=list)
    are_keyframes: list[bool] = field(default_factory=list)
    are_shown: list[bool] = field(default_factory=list)
    lost: set[int] = field(default_factory=set)
    padded: list[int] = field(default_factory=list)  # those that end in zeros
    ends_in_part: bool = False
    # By the number of each other video stream: how many of our packets came before its first, and its time in seconds.
    others_begin: dict[int, tuple[int, float]] = field(default_factory=dict)

    @classmethod
    def of(cls, stream: Any, streams: list[Any]) -> "_Packets":
        read, codec = cls(), stream.codec_context.codec
        prefix = length_bytes(codec.canonical_name, stream.codec_context.extradata)
        numbers = {one.index: number for number, one in enumerate(streams)}
        for packet in packets_of(*streams):
            number = len(read.places)
            if packet.stream_index != stream.index:
                begins = number, float((packet.pts or 0) * packet.time_base)
                read.others_begin.setdefault(numbers[packet.stream_index], begins)
                continue
            read.shown_at.append(packet.pts)
            read.decoded_at.append(packet.dts)
            read.lengths.append(max(0, packet.duration or 0))
            read.places.append(packet.pos or 0)
            read.are_keyframes.append(packet.is_keyframe)
            read.are_shown.append(not packet.is_discard)
            read.ends_in_part = packet.is_corrupt
            if memoryview(packet)[-8:] == bytes(8):
                read.padded.append(number)
            if codec.lossy and _is_lost(memoryview(packet), prefix):  # in raw video, zeros are a black frame
                read.lost.add(number)
        return read

    def next_stream(self, tick: Fraction) -> int | None:
        """The first that takes over from this one. Those that run beside it are other programmes or other views."""
        times = [time * tick for time in self.shown_at if time is not None] if self.others_begin else []
        for stream, (packets_before, second) in self.others_begin.items():
            comes_last = packets_before >= max(1, len(self.places) - 1)  # FFmpeg holds a stream's last packet back
            if times and (comes_last or second > max(times[-1] - LONGEST_OVERLAP_SECONDS, (times[0] + times[-1]) / 2)):
                return stream
        return None

    def stamps(self, container: str | None, usual_length: int) -> tuple[list[Stamp], bool]:
        """Also whether their times are only those of the order of decoding, as in a recorder's bare stream."""
        missing = self.shown_at.count(None)
        # A transport stream may leave out the time of each frame's second field.
        allowed = len(self.shown_at) // 2 if container == "mpegts" else 0
        lacks_times = missing > allowed or container == "avi"  # an AVI's are FFmpeg's guesses
        given = self.shown_at
        if lacks_times:
            given = [None] * len(given) if None in self.decoded_at else self.decoded_at
        stamps, expected = [], next((time for time in given if time is not None), 0)
        for time, length, *flags in zip(given, self.lengths, self.are_keyframes, self.are_shown, strict=True):
            stamps.append(Stamp(expected if time is None else time, length, *flags))
            expected = stamps[-1].time + (length or usual_length)
        return stamps, lacks_times


def _is_lost(data: memoryview, prefix: int | None) -> bool:
    """Whether a compressed frame is only zeros, or does not divide into the units of its codec."""
    if not any(data):
        return True
    if prefix is None or data[:4] == b"\0\0\0\1":  # some recorders write start codes whatever the header says
        return False
    try:
        deque(nal_units(data, prefix), maxlen=0)
    except ValueError:
        return True
    return False


def _keyframes(stamps: Sequence[Stamp], clock: Clock, lost: set[int]) -> tuple[Sequence[int], Sequence[int]]:
    """From when each serves, and its number. An unshown one serves only after all that was shown before it."""
    times, numbers, latest = array("q"), array("q"), -(2**62)
    for number, (stamp, time) in enumerate(zip(stamps, clock.times, strict=True)):
        if stamp.is_keyframe and number not in lost:
            times.append(max(time, latest + 1))
            numbers.append(number)
        if stamp.is_shown:
            latest = max(latest, time)
    return times, numbers


def _damage(read: _Packets, clock: Clock, container: str | None, damaged_bytes: Sequence[int]) -> list[int]:
    """Times at which frames are damaged or missing."""
    times = [clock.times[number] for number in read.lost]
    # A stretch may start between keyframes. FFmpeg can give its time to the packet before, so one is allowed for.
    times.extend(clock.times[join] for join in clock.joins if not any(read.are_keyframes[join : join + 2]))
    for place in damaged_bytes[:1]:
        before = (time + clock.step for time, at in zip(clock.times, read.places, strict=True) if at < place)
        times.append(max(before, default=0))
    # What happens often in a recording is its recorder's habit, and no damage.
    rarely = max(1, len(clock.times) // 50)
    if container in STEADY_CONTAINERS:
        pairs = pairwise(sorted(clock.times))
        gaps = [earlier + clock.step for earlier, later in pairs if later - earlier > 1.75 * clock.step]
        times.extend(gaps if len(gaps) <= 2 * rarely else ())
    if container in ("h264", "hevc") and len(read.padded) <= rarely:  # a lost frame's zeros join the frame before
        times.extend(clock.times[number] + clock.step for number in read.padded)
    return times


def _declared_seconds(stream: Any, container: str | None) -> float | None:
    movie = stream.container
    if container in ("mpegts", "mpeg", "mpegvideo"):  # FFmpeg only guesses
        return None
    if stream.duration:
        return float(stream.duration * stream.time_base)
    is_alone = len(movie.streams) == 1  # or else the length may be the sound's
    if movie.duration and (container == "matroska" or (container == "flv" and is_alone)):
        return float((movie.duration - max(0, movie.start_time or 0)) / av.time_base)
    return None
