"""Copies that hold only what a model sees: no place, camera, date, sound or thumbnail."""

from pathlib import Path

import av
from av.bitstream import BitStreamFilterContext

from ..protocol import InputError, MediaItem
from .images import read_picture
from .movie import video_stream
from .sources import head_of, media_item, open_source, video_container

MOST_SEEN = 4096 * 32 * 32  # pixels, at the largest default image budget
LOSSLESS_PIXELS = 2_100_000
# Camcorders and drones write their position into these units of the stream itself.
SIDE_NOTES = {"h264": "filter_units=remove_types=6", "hevc": "filter_units=remove_types=39|40"}
PICTURE_CODECS = ("mjpeg", "mjpegb", "png", "tiff")  # each frame is a picture file, with metadata of its own


def scrubbed(path: Path, folder: Path, name: str | None = None) -> Path:
    """Writes the copy into `folder`, under `name` or its own, but for the ending."""
    item, target = media_item(path), folder / (name or path.name)
    with open_source(path, item.name) as file:
        head = head_of(file)
    if item.kind == "video":
        return _video(path, item.name, target, is_matroska=video_container(head) == "matroska")
    return _picture(item, target, is_png=head.startswith(b"\x89PNG"))


def _picture(item: MediaItem, target: Path, is_png: bool) -> Path:
    picture = read_picture(item, MOST_SEEN).frames[0]
    if is_png or picture.width * picture.height <= LOSSLESS_PIXELS:
        picture.save(target.with_suffix(".png"), "PNG", compress_level=3)
        return target.with_suffix(".png")
    picture.save(target.with_suffix(".jpg"), "JPEG", quality=95, subsampling=0)
    return target.with_suffix(".jpg")


def _video(path: Path, name: str, target: Path, is_matroska: bool) -> Path:
    """The main stream's packets in a new container. Nothing is encoded again."""
    with video_stream(path, name) as stream:
        codec = stream.codec_context.codec.canonical_name
        if codec in PICTURE_CODECS:
            raise InputError(
                "The camera's metadata cannot be removed from {name}, a {codec} video. Convert it first.", name, codec
            )
        suffix = ".mp4" if codec in ("av1", "vp9") else ".mov"
        target = target.with_suffix(".mkv" if is_matroska else suffix)
        with target.open("wb") as file, av.open(file, "w") as copy:
            written = copy.add_stream_from_template(stream, opaque=True)
            strip = BitStreamFilterContext(SIDE_NOTES.get(codec, "null"), stream, written)
            packets = (packet for packet in stream.container.demux(stream) if packet.size)
            for packet in packets:
                for kept in strip.filter(packet):
                    kept.stream, kept.time_base = written, stream.time_base
                    copy.mux(kept)
    return target
