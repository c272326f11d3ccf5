"""Copies that hold only what a model sees: no place, camera, date, sound or thumbnail."""

import math
from dataclasses import replace
from pathlib import Path

import av
from av.bitstream import BitStreamFilterContext
from PIL import Image

from ..protocol import InputError, MediaItem, Region, View
from .images import read_picture
from .movie import video_stream
from .containers import video_container
from .signs import is_pdf
from .sources import head_of_source

MOST_SEEN = 4096 * 32 * 32  # pixels, at the largest default image budget
LOSSLESS_PIXELS = 2_100_000
# Camcorders and drones write their position into these units of the stream itself.
SIDE_NOTES = {"h264": "filter_units=remove_types=6", "hevc": "filter_units=remove_types=39|40"}
PICTURE_CODECS = ("mjpeg", "mjpegb", "png", "tiff")  # each frame is a picture file, with metadata of its own


def scrubbed(item: MediaItem, target: Path) -> tuple[Path, View]:
    """Writes the copy as `target`, but for the ending. Of a document it is the one page. The view is the copy's."""
    assert isinstance(item.source, Path)
    head = head_of_source(item.source, item.name)
    if item.kind == "video":
        return _video(item.source, item.name, target, is_mov=video_container(head) == "mov"), item.view
    media = read_picture(replace(item, view=View(page=item.view.page)), None if is_pdf(head) else MOST_SEEN)
    scale, view = media.frames[0].width / media.full_size[0], replace(item.view, page=None)
    if view.region:
        view = replace(view, region=Region(*(math.ceil(number * scale) for number in view.region)))
    if item.view.page:
        target = target.with_stem(f"{target.stem} (page {item.view.page})")
    return _picture(media.frames[0], target, is_png=head.startswith(b"\x89PNG") or is_pdf(head)), view


def _picture(picture: Image.Image, target: Path, is_png: bool) -> Path:
    if is_png or picture.width * picture.height <= LOSSLESS_PIXELS:
        picture.save(target.with_suffix(".png"), "PNG", compress_level=3)
        return target.with_suffix(".png")
    picture.save(target.with_suffix(".jpg"), "JPEG", quality=95, subsampling=0)
    return target.with_suffix(".jpg")


def _video(path: Path, name: str, target: Path, is_mov: bool) -> Path:
    """The main stream's packets in a new container. Nothing is encoded again."""
    with video_stream(path, name) as stream:
        codec = stream.codec_context.codec.canonical_name
        if codec in PICTURE_CODECS:
            raise InputError(
                "The camera's metadata cannot be removed from {name}, a {codec} video. Convert it first.", name, codec
            )
        suffix = ".mp4" if codec in ("av1", "vp9") else ".mov"
        target = target.with_suffix(suffix if is_mov else ".mkv")
        with target.open("wb") as file, av.open(file, "w") as copy:
            written = copy.add_stream_from_template(stream, opaque=True)
            strip = BitStreamFilterContext(SIDE_NOTES.get(codec, "null"), stream, written)
            packets = (packet for packet in stream.container.demux(stream) if packet.size)
            for packet in packets:
                if packet.pts is None:
                    raise InputError(
                        "{name} has no times for its frames, so it cannot be copied. Convert it to MP4.", name
                    )
                for kept in strip.filter(packet):
                    kept.stream, kept.time_base = written, stream.time_base
                    copy.mux(kept)
    return target
