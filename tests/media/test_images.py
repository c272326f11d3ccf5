"""Every kind of picture file is read as a person sees it."""

import io
import os
import struct

import numpy as np
import png as pypng
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps, TiffImagePlugin

from engine import InputError, load_image
from engine.media.images import read_picture
from engine.media.sources import media_item
from tests.support.clips import clip
from tests.support.pictures import GREY_PRESS, LINEAR_GREY, SWAPPED_RGB, gap, png, saved, scene
from tests.support.places import PHOTO, public_data

SCENE, GREY = scene(), scene().convert("L")
FORMATS = ["JPEG", "PNG", "WEBP", "HEIF", "AVIF", "GIF", "BMP", "TIFF"]
WHITE, BLACK = (255, 255, 255), (0, 0, 0)


def pixels(data):
    return [tuple(pixel) for pixel in np.asarray(load_image(data)).reshape(-1, 3).tolist()]


def notes(data):
    return read_picture(media_item(data, "it"), 10**6).notes


def test_a_path_bytes_and_a_pil_image_give_the_same_pixels():
    with Image.open(PHOTO) as opened:
        assert len({load_image(given).tobytes() for given in (PHOTO, str(PHOTO), PHOTO.read_bytes(), opened)}) == 1


@pytest.mark.parametrize("kind", FORMATS)
def test_the_format_is_told_by_content(tmp_path, kind):
    path = tmp_path / "截图 2026-01-05 (1).MP4"
    path.write_bytes(saved(SCENE, kind))
    assert gap(load_image(path), SCENE) < 1.5


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_turned_upright_once(kind, orientation):
    # Where the stored rows and columns start, by the EXIF standard's own table.
    upright = np.asarray(SCENE.resize((80, 64)))
    stored = upright[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]
    exif = Image.Exif()
    exif[0x0112] = orientation
    data = saved(Image.fromarray(stored.swapaxes(0, 1) if orientation > 4 else stored), kind, exif=exif.tobytes())
    for picture in (load_image(data), load_image(load_image(data)), load_image(Image.open(io.BytesIO(data)))):
        assert gap(picture, Image.fromarray(upright)) < 2


def ink(colour, mode="RGBA"):
    picture = Image.new("RGB", SCENE.size, colour)
    picture.putalpha(ImageOps.invert(GREY))
    return picture.convert(mode)


@pytest.mark.parametrize(
    ("kind", "mode"),
    [*((kind, "RGBA") for kind in ("PNG", "WEBP", "HEIF", "AVIF", "TIFF")), ("PNG", "LA"), ("PNG", "P")],
)
def test_dark_ink_lies_on_white_and_white_ink_on_black(kind, mode):
    assert gap(load_image(saved(ink("black", mode), kind)), GREY) < 3
    assert gap(load_image(saved(ink("white", mode), kind)), ImageOps.invert(GREY)) < 3


def test_a_white_chart_with_black_labels_on_clear_margins_keeps_its_labels():
    chart = Image.new("RGBA", (100, 100))
    chart.paste("white", (10, 10, 100, 100))
    chart.paste("black", (2, 40, 8, 60))
    assert load_image(chart).getpixel((0, 0)) == WHITE
    assert pixels(Image.new("RGBA", (1, 1))) == [WHITE]


@pytest.mark.parametrize(
    ("data", "second"),
    [
        (png((2, 1), 1, 0, [b"\x80"], [1]), 0),
        (png((2, 1), 2, 0, [b"\x90"], [2]), 85),
        (png((2, 1), 4, 0, [b"\x52"], [5]), 34),
        (png((2, 1), 8, 0, [b"\7\x20"], [7]), 32),
        (png((2, 1), 16, 0, [struct.pack(">2H", 0x1234, 0x2020)], [0x1234]), 32),
        (png((2, 1), 8, 2, [b"\1\2\3\x20\x20\x20"], [1, 2, 3]), 32),
        (png((2, 1), 16, 2, [struct.pack(">6H", 0x1234, 0x5678, 0x9ABC, *[0x2020] * 3)], [0x1234, 0x5678, 0x9ABC]), 32),
        (saved(Image.frombytes("L", (2, 1), b"\0\x20").convert("P"), "GIF", transparency=0), 32),
    ],
    ids=["1 bit", "2 bits", "4 bits", "8 bits", "16 bits", "colour", "16-bit colour", "GIF"],
)
def test_a_transparent_colour_is_white_at_every_depth(data, second):
    assert pixels(data) == [WHITE, (second,) * 3]


@pytest.mark.parametrize(
    ("kind", "dtype", "white"),
    [("PNG", "<u2", 65535), ("TIFF", "<u2", 65535), ("TIFF", ">u2", 65535), ("TIFF", "i4", 65535), ("TIFF", "f4", 1)],
)
def test_deep_grey_is_scaled_and_not_clipped(kind, dtype, white):
    samples = (np.asarray(GREY, float) * white / 255).astype(dtype)
    assert gap(load_image(saved(Image.fromarray(samples), kind)), GREY) == 0


@pytest.mark.parametrize(
    ("kind", "mode"), [("JPEG", "CMYK"), ("TIFF", "CMYK"), ("TIFF", "YCbCr"), ("TIFF", "LAB"), ("BMP", "1")]
)
def test_other_colour_spaces_become_rgb(kind, mode):
    expected = SCENE.convert("1") if mode == "1" else SCENE
    assert gap(load_image(saved(expected.convert(mode), kind)), expected) < 2


@pytest.mark.parametrize(
    ("kind", "mode", "colour", "profile", "seen"),
    [
        *(
            (kind, "RGB", (128, 0, 0), SWAPPED_RGB, (0, 188, 0))
            for kind in ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF")
        ),
        ("PNG", "RGBA", (128, 0, 0, 128), SWAPPED_RGB, (127, 221, 127)),
        ("PNG", "L", 128, LINEAR_GREY, (188, 188, 188)),
        ("JPEG", "CMYK", (255, 0, 0, 0), GREY_PRESS, (119, 119, 119)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_embedded_profile_is_applied(kind, mode, colour, profile, seen):
    data = saved(Image.new(mode, (64, 64), colour), kind, icc_profile=profile)
    assert gap(load_image(data), Image.new("RGB", (64, 64), seen)) < 8
    assert notes(data) == ()


def test_damaged_metadata_does_not_cost_the_picture():
    data = saved(SCENE, "JPEG", icc_profile=b"not a profile", exif=b"Exif\0\0MM\0*\xff\xff\xff\xff")
    assert gap(load_image(data), SCENE) < 1.5
    assert "colour profile" in notes(data)[0]


@pytest.mark.parametrize(
    ("kind", "used"), [("GIF", "frame 1"), ("PNG", "frame 1"), ("WEBP", "frame 1"), ("TIFF", "page 1"), ("MPO", None)]
)
def test_a_file_of_several_frames_says_which_was_used(kind, used):
    data = saved(SCENE, kind, save_all=True, append_images=[SCENE.rotate(180)])
    assert gap(load_image(data), SCENE) < 3
    assert [f"Only {used} was used" in note for note in notes(data)] == ([True] if used else [])


@pytest.mark.parametrize(
    ("size", "scaled"),
    [
        ((1, 1), False),
        ((2, 2), False),
        ((305, 30), False),
        ((4096, 18), False),
        ((1, 9000), False),
        ((690, 15420), True),
        ((4032, 3024), True),
    ],
)
def test_any_size_is_answered_with_a_warning_where_detail_is_lost(tiny, size, scaled):
    result = tiny.ask(SCENE.resize(size), "", ["Fine"], tiles=False)
    assert result.usage.input_tokens < 1024 + 150
    assert any(f"from {size[0]}x{size[1]} to" in warning for warning in result.warnings) == scaled


@pytest.mark.parametrize("size", [(1, 1), (4096, 18), (1, 9000)])
def test_smolvlm_answers_tiny_pictures_and_strips(smolvlm, monkeypatch, size):
    monkeypatch.setattr(smolvlm.local.planner.sizer, "image_tokens", 200)
    result = smolvlm.ask(Image.new("RGB", size, "red"), "", ["What colour is it? [blue | red]"])
    assert result.answers["q1"].likeliest == 1


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_a_large_picture_is_kept_small_but_is_still_itself(kind):
    picture = read_picture(media_item(saved(SCENE.resize((3200, 2560)), kind), "it"), 160 * 128)
    assert picture.full_size == (3200, 2560)
    assert 320 <= picture.shape.size[0] <= 640
    assert gap(picture.frames[0].resize(SCENE.size), SCENE) < 3


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        *((saved(SCENE, kind)[: len(saved(SCENE, kind)) // 2], "damaged") for kind in FORMATS),
        (b"", "it is empty"),
        (b"<!DOCTYPE html><title>Sign in</title>", "a web page, not a JPEG"),
        (b"%PDF-1.7", "a PDF"),
        (saved(SCENE, "EPS"), "not a JPEG"),
        (clip(times=[0]), "a video"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_named_with_its_cause(tmp_path, content, cause):
    (tmp_path / "shot.png").write_bytes(content)
    with pytest.raises(InputError, match=f'"shot.png".*{cause}'):
        load_image(tmp_path / "shot.png")


def test_what_is_no_file_is_named(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    causes = {"absent.png": 'no file "absent.png"', 5: "not as int", "http://127.0.0.1/a.png": "not fetched"}
    for source, cause in (causes | {tmp_path: "it is a folder", tmp_path / "pipe": "it is not a file"}).items():
        with pytest.raises(InputError, match=cause):
            load_image(source)


SMALL_FILES = [saved(SCENE.resize((24, 16)), kind) for kind in FORMATS]


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=400)
@given(st.sampled_from(SMALL_FILES), st.lists(st.tuples(st.integers(0, 400), st.integers(0, 255)), max_size=4))
def test_a_damaged_file_gives_a_picture_or_an_input_error(original, changes):
    data = bytearray(original)
    for place, value in changes:
        data[place % len(data)] = value
    try:
        assert read_picture(media_item(bytes(data), "it"), 1000).frames[0].mode == "RGB"
    except InputError as error:
        assert str(error).startswith("Cannot read it")


def test_the_public_orientation_samples_are_one_picture():
    upright = load_image(public_data("formats/exif/Landscape_1.jpg"))
    assert [gap(load_image(path), upright) < 5 for path in public_data("formats/exif").glob("*.jpg")] == [True] * 4


def test_the_public_png_samples_are_their_stored_samples_over_white():
    paths = list(public_data("formats/pngsuite").glob("*.png"))
    assert len(paths) == 18
    for path in paths:
        width, height, rows, info = pypng.Reader(bytes=path.read_bytes()).asRGBA()
        rgba = np.array(list(rows), float).reshape(height, width, 4) / (2 ** info["bitdepth"] - 1)
        expected = 255 * (rgba[..., :3] * rgba[..., 3:] + 1 - rgba[..., 3:])
        assert np.abs(np.asarray(load_image(path)) - expected).max() <= 2, path.name


def test_an_uncompressed_ycbcr_tiff_is_read_with_colabs_pillow_too(monkeypatch):
    for order in (TiffImagePlugin.II, TiffImagePlugin.MM):  # as in Pillow 11.3
        monkeypatch.setitem(TiffImagePlugin.OPEN_INFO, (order, 6, (1,), 1, (8, 8, 8), ()), ("RGB", "RGBX"))
    assert gap(load_image(saved(SCENE.convert("YCbCr"), "TIFF")), SCENE) < 2
