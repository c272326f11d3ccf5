"""Recordings as cameras and recorders leave them: with restarted clocks, lost frames and missing ends.

Each shows a second of each of its colours, around a white disc.
"""

import io
from fractions import Fraction

import av
import numpy as np
from PIL import Image, ImageDraw

from .clips import Pipe

RED, GREEN, BLUE, YELLOW = COLOURS = (220, 30, 30), (30, 180, 60), (30, 60, 220), (240, 220, 30)
PAIRS = (RED, RED, GREEN, GREEN, BLUE, BLUE)
QUIET = {"libx265": {"x265-params": "log-level=none:scenecut=0"}, "libsvtav1": {"preset": "12"}}
PIXELS = {"mjpeg": "yuvj420p", "prores": "yuv422p10le", "png": "rgb24"}

# By the name in docs/video.md: a file's ending, FFmpeg's muxer, and what else `recording` needs.
FORMATS = {
    "MP4": ("mp4", "mp4", {}),
    "MOV": ("mov", "mov", {"codec": "prores"}),
    "3GP": ("3gp", "3gp", {"codec": "h263", "size": (176, 144)}),
    "WebM": ("webm", "webm", {"codec": "libvpx"}),
    "MKV": ("mkv", "matroska", {"codec": "libx265"}),
    "AVI": ("avi", "avi", {"codec": "mpeg4", "bf": "2"}),
    "Motion JPEG": ("avi", "avi", {"codec": "mjpeg"}),
    "TS": ("ts", "mpegts", {"bf": "2"}),
    "MTS": ("mts", "mpegts", {"muxer": {"mpegts_m2ts_mode": "1"}}),
    "MPG": ("mpg", "vob", {"codec": "mpeg2video", "fps": 25, "bf": "2"}),
    "WMV": ("wmv", "asf", {"codec": "wmv2"}),
    "FLV": ("flv", "flv", {"codec": "flv"}),
    "MXF": ("mxf", "mxf", {"codec": "mpeg2video", "fps": 25}),
    "DV": ("dv", "dv", {"codec": "dvvideo", "fps": 25, "size": (720, 576)}),
    "DAV": ("dav", "dhav", {}),
    "bare H.264": ("h264", "h264", {"bf": "2"}),
    "bare HEVC": ("h265", "hevc", {"codec": "libx265", "bf": "2"}),
    "bare MPEG-2": ("m2v", "mpeg2video", {"codec": "mpeg2video", "fps": 25, "bf": "2"}),
    "OGV": ("ogv", "ogg", {"codec": "libvpx"}),
}


def scene(colour, size=(320, 240), step=0):
    """A small mark at the bottom moves with `step`."""
    picture, radius = Image.new("RGB", size, colour), min(size) // 4
    draw, left = ImageDraw.Draw(picture), step * 4 % size[0]
    draw.circle((size[0] // 2, size[1] // 2), radius, "white")
    draw.rectangle((left, size[1] - 10, left + 8, size[1]), "black")
    return picture


def colour_of(picture):
    """Of the ground, which is most of what is neither white nor black. None if that is none of ours."""
    pixels = np.asarray(picture.resize((32, 32), Image.Resampling.NEAREST)).reshape(-1, 3).astype(int)
    ground = np.median(pixels[(pixels.min(1) < 200) & (pixels.max(1) > 60)], axis=0)
    return next((colour for colour in COLOURS if np.abs(ground - colour).max() < 40), None)


def roundness(picture):
    """The disc's width over its height."""
    left, top, right, bottom = Image.fromarray(np.asarray(picture).min(2) > 200).getbbox()
    return (right - left) / (bottom - top)


def recording(
    colours,
    container,
    codec="libx264",
    size=(320, 240),
    fps=10,
    *,
    start=0,
    muxer=None,
    piped=False,
    setup=None,
    **more,
):
    """It has a keyframe every second, and its clock begins at `start`. `more` are the encoder's options."""
    if container == "dhav":
        return _as_dahua_writes(recording(colours, "h264", codec, size, fps), size, fps)
    file, options = io.BytesIO(), {"g": str(fps), "bf": "0", "sc_threshold": "0", "threads": "1"}
    with av.open(Pipe(file) if piped else file, "w", format=container, options=muxer or {}) as movie:
        video = movie.add_stream(codec, fps, options=options | QUIET.get(codec, {}) | more)
        encoder = video.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = *size, PIXELS.get(codec, "yuv420p")
        if setup:
            setup(video)
        for step in range(len(colours) * fps):
            frame = av.VideoFrame.from_image(scene(colours[step // fps], size, step))
            frame.pts, frame.time_base = round(start * fps) + step, Fraction(1, fps)
            movie.mux(video.encode(frame))
        movie.mux(video.encode())
    return file.getvalue()


def in_format(name, colours, **more):
    _, container, options = FORMATS[name]
    return recording(colours, container, **options | more)


def _as_dahua_writes(bare, size, fps):
    """FFmpeg reads this container but does not write it. Each frame has a header, two fields and a trailer."""
    data = b""
    with av.open(io.BytesIO(bare), format="h264") as movie:
        for number, packet in enumerate(packet for packet in movie.demux() if packet.size):
            fields = bytes([0x80, 0, size[0] // 8, size[1] // 8, 0x81, 0, 8, fps])
            length = (24 + len(fields) + packet.size + 8).to_bytes(4, "little")
            date = 24 << 26 | 1 << 22 | 1 << 17 | number // fps
            data += b"DHAV" + bytes([0xFD if packet.is_keyframe else 0xFC, 0, 0, 0]) + number.to_bytes(4, "little")
            data += length + date.to_bytes(4, "little") + (number * 1000 // fps).to_bytes(2, "little")
            data += bytes([len(fields), 0]) + fields + bytes(packet) + b"dhav" + length
    return data


def clock_restarts(clocks=(0, 0), colours=(RED, BLUE, GREEN, YELLOW), container="mpegts", seconds=3, **more):
    """Recordings end to end in one file, each of one colour, whose clocks begin at `clocks` seconds."""
    parts = zip(clocks, colours, strict=False)
    return b"".join(recording([colour] * seconds, container, start=clock, **more) for clock, colour in parts)


def turned_midway(sizes=((180, 320), (320, 180)), **more):
    """Three seconds of red at one size, and three of blue at the other."""
    parts = enumerate(zip((RED, BLUE), sizes, strict=True))
    return b"".join(
        recording([colour] * 3, "mpegts", size=size, start=1 + 3 * i, **more) for i, (colour, size) in parts
    )


def frame_places(data):
    """Where each frame's bytes start, and how many they are."""
    with av.open(io.BytesIO(data)) as movie:
        return [(packet.pos, packet.size) for packet in movie.demux(video=0) if packet.size]


def one_lost_frame(frame=23, container="mp4", codec="libx264", colours=PAIRS, filler=bytes, **more):
    """That frame's bytes were never written. There are ten frames a second."""
    data = bytearray(recording(colours, container, codec, **more))
    at, length = frame_places(data)[frame]
    data[at : at + length] = filler(length)
    return bytes(data)
