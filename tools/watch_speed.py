"""What `watch` costs beside the model: `python -m tools.watch_speed [HOURS]`.

A still camera at 640x360 and one frame a second, with noise and a clock, is replayed with a model that costs nothing.
"""

import io
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import av
import psutil

from engine.jobs.watch.camera import Camera
from engine.jobs.watch.watch import watch
from engine.media.cameras.sources import Source
from engine.protocol import Answer, Asked, Result
from engine.protocol.compose import read_questions
from tests.support.cameras import DOOR, Yard
from tests.support.clips import clip
from tests.support.tables import DETAILS, ByContent

LOOP_SECONDS = 240


class Free(ByContent):
    """It notes the memory in use at each call."""

    def __init__(self) -> None:
        super().__init__()
        self.megabytes: list[float] = []

    def decide(self, request: Any) -> Result:
        self.megabytes.append(psutil.Process().memory_info().rss / 1e6)
        answers = {name: Answer.of(question, (0.1, 0.9)) for name, question in request.questions.items()}
        return Result(model="free", answers=answers, usage={"input_tokens": 0, "output_tokens": 0}, jevlens=DETAILS)


def record(path: Path, hours: float) -> None:
    """A few minutes, again and again, in a container whose reader keeps no table of the frames."""
    once = clip(
        "mpegts", times=range(LOOP_SECONDS), draw=Yard(size=(640, 360), noise=2), preset="veryfast", bf="0", g="60"
    )
    with av.open(path, "w", "mpegts") as whole:
        for turn in range(round(hours * 3600 / LOOP_SECONDS)):
            with av.open(io.BytesIO(once)) as part:
                stream = whole.streams[0] if turn else whole.add_stream_from_template(part.streams.video[0])
                for packet in (packet for packet in part.demux() if packet.size):
                    packet.pts = packet.dts = packet.pts + round(turn * LOOP_SECONDS / packet.time_base)
                    packet.stream = stream
                    whole.mux(packet)


def main(hours: float) -> None:
    with tempfile.TemporaryDirectory() as folder:
        record(path := Path(folder, "yard.ts"), hours)
        start = time.perf_counter()
        with av.open(path) as movie:
            frames = sum(1 for _ in movie.decode(video=0))
        decoding, start = time.perf_counter() - start, time.perf_counter()
        model = Free()
        job = watch(model, Camera.asking(Source.of(str(path), 1), Asked("", read_questions(DOOR))))
        changes = len(list(job.changes()))
        watching = time.perf_counter() - start
        print(f"{frames:,} frames in {path.stat().st_size / 1e6:.0f} MB; {job.calls:,} calls; changes: {changes}")
    print(f"Decoding {decoding:.1f} s, watching {watching:.1f} s: {watching / decoding:.2f} times")
    print(f"Memory after a twelfth {model.megabytes[job.calls // 12]:.0f} MB, at the end {model.megabytes[-1]:.0f} MB")


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 24)
