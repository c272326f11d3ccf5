"""A copy of a video that any browser plays, for one whose own format it does not."""

import io
import math
from fractions import Fraction

import av

from ..protocol import MediaItem
from .animation import open_video
from .decoders import copies
from .threads import free_only_in_this_process

FRAMES_A_SECOND, MOST_FRAMES, PIXELS = 12, 1800, 640 * 360
TICK = Fraction(1, 1000)


@copies
def playable(item: MediaItem) -> bytes:
    """A small MP4 without sound. A long video keeps its length, and has fewer frames a second."""
    movie, file = open_video(item.source, item.name), io.BytesIO()  # type: ignore[arg-type]
    count = min(MOST_FRAMES, math.ceil(movie.seconds * FRAMES_A_SECOND) or 1)
    instants = [movie.seconds * number / count for number in range(count)]
    with av.open(file, "w", "mp4") as copy:
        stream = copy.add_stream("libx264", FRAMES_A_SECOND, options={"preset": "veryfast", "bf": "0"})
        encoder = stream.codec_context
        free_only_in_this_process(encoder, file)
        encoder.time_base = stream.time_base = TICK
        for instant, still in zip(instants, movie.stills_at(instants, PIXELS, one_size=True), strict=True):
            if not encoder.is_open:
                encoder.width, encoder.height = (side + side % 2 for side in still.picture.size)  # as 4:2:0 needs
            frame = av.VideoFrame.from_image(still.picture)
            frame.pts, frame.time_base = round(instant / TICK), TICK
            copy.mux(stream.encode(frame))
        copy.mux(stream.encode())
    return file.getvalue()
