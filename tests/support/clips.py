"""Videos whose every frame is known."""

import io
from fractions import Fraction

import av
from PIL import Image

GREEN, RED = (30, 180, 30), (200, 30, 30)
STEADY = [i / 10 for i in range(40)]


def green_then_red(second):
    """Upright at 96x160, with a white bar on top and a black mark at its left."""
    picture = Image.new("RGB", (96, 160), RED if second >= 2 else GREEN)
    picture.paste("white", (0, 0, 96, 30))
    picture.paste("black", (0, 0, 20, 30))
    return picture


def clock(second):
    """The time in tenths of a second, as 16 black or white stripes."""
    bits = bytes(255 * (round(second * 10) >> i & 1) for i in range(16))
    return Image.frombytes("L", (16, 1), bits).resize((128, 32), Image.Resampling.NEAREST).convert("RGB")


def read_clock(picture):
    return (
        sum(
            (level > 127) << i
            for i, level in enumerate(picture.convert("L").resize((16, 1), Image.Resampling.BOX).tobytes())
        )
        / 10
    )


class Pipe(io.RawIOBase):
    """It cannot seek, so the muxer writes no duration, as with a browser's recorder."""

    def __init__(self, target):
        self.write = target.write

    def writable(self):
        return True


def clip(
    container="mp4", codec="libx264", times=STEADY, draw=green_then_red, *, piped=False, start=0, setup=None, **options
):
    """The bytes of a video with a frame at each of `times`. `setup` may change the stream; `options` the codec."""
    data = io.BytesIO()
    with av.open(Pipe(data) if piped else data, "w", format=container) as movie:
        stream = movie.add_stream(codec, rate=10, options=options)
        encoder = stream.codec_context
        encoder.thread_count = 1  # VP8's threads spin, which takes minutes beside a busy browser
        encoder.width, encoder.height = draw(0).size
        stream.codec_context.time_base = Fraction(1, 1000)
        if setup:
            setup(stream)
        for second in times:
            frame = av.VideoFrame.from_image(draw(second))
            frame.pts, frame.time_base = round((start + second) * 1000), Fraction(1, 1000)
            movie.mux(stream.encode(frame))
        movie.mux(stream.encode())
    return data.getvalue()
