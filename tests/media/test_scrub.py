"""Shared copies look the same to the model, and say nothing else."""

import io

import pytest
from PIL import Image, PngImagePlugin

from engine import InputError, load_image
from engine.media.decoded import Budget
from engine.media.reading import read_media
from engine.media.scrub import scrubbed
from engine.media.sources import media_item
from tests.support.clips import clip
from tests.support.engines import noise

SECRET = "51.5007N 0.1246W"


def copy_of(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    (tmp_path / "out").mkdir()
    return scrubbed(media_item(tmp_path / name), tmp_path / "out" / name)[0]


def seen(source):
    return read_media(media_item(source, "it"), Budget(10**6, 16)).digest


@pytest.mark.parametrize(
    ("kind", "size"), [*((k, (90, 60)) for k in ("JPEG", "PNG", "WEBP", "HEIF", "TIFF")), ("JPEG", (2000, 1500))]
)
def test_a_picture_keeps_only_its_upright_pixels(tmp_path, kind, size):
    exif, text, file = Image.Exif(), PngImagePlugin.PngInfo(), io.BytesIO()
    exif[0x0112], exif[0x010F] = 6, SECRET
    text.add_text("Place", SECRET)
    noise(*size).save(file, kind, exif=exif.tobytes(), pnginfo=text, comment=SECRET, xmp=SECRET.encode())
    assert SECRET.encode() in file.getvalue()
    copy = copy_of(tmp_path, "photo", file.getvalue())
    assert SECRET.encode() not in copy.read_bytes()
    assert not Image.open(copy).getexif()
    assert Image.open(copy).size == load_image(file.getvalue()).size
    assert copy.suffix == ".jpg" if size[0] > 1000 else seen(copy) == seen(file.getvalue())


@pytest.mark.parametrize(
    ("container", "codec", "more"),
    [("mov", "libx264", {}), ("mp4", "libx265", {}), ("mp4", "libx264", {"start": -0.45}), ("mp4", "libvpx-vp9", {}),
     ("webm", "libvpx", {"piped": True}), ("matroska", "libx264", {"start": 3})],
)  # fmt: skip
def test_a_video_keeps_its_frames_times_and_rotation(tmp_path, container, codec, more):
    def as_a_phone_does(stream):
        stream.container.metadata["title"] = stream.metadata["title"] = SECRET
        stream.set_display_rotation(90)

    data = clip(container, codec, setup=as_a_phone_does, **more)
    assert SECRET.encode() in data
    copy = copy_of(tmp_path, "clip", data)
    assert SECRET.encode() not in copy.read_bytes()
    assert b"x264 - core" not in copy.read_bytes()  # the encoder's note lies where a camcorder puts its position
    assert seen(copy) == seen(data)


def test_a_video_whose_frames_carry_their_own_metadata_is_refused(tmp_path):
    data = clip("mov", "mjpeg", setup=lambda stream: setattr(stream, "pix_fmt", "yuvj420p"))
    with pytest.raises(InputError, match='cannot be removed from "clip"'):
        copy_of(tmp_path, "clip", data)
