"""Each kind of input that other tools have misread gives its right value."""

import json
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from engine import InputError, load_image
from engine.jobs.inputs import Inputs
from engine.jobs.timeline.moments import Timeline
from engine.media.decoded import Budget
from engine.media.images import read_picture
from engine.media.reading import read_media
from engine.media.sources import media_item
from engine.protocol import Asked, parse_request
from engine.protocol.compose import read_questions
from engine.store.files import FileIndex
from engine.store.store import Store
from engine.upgrades.folders import open_user_store
from tests.support import reported
from tests.support.batches import rows_of
from tests.support.engines import probabilities
from tests.support.pictures import gap, png, saved
from tests.support.places import PHOTO, ROOT
from tests.support.reported import BLUE, GREEN, HLG, PQ, RED, disc

ASKED = Asked("", read_questions("A"))


def is_disc(picture, colour, within=14):
    middle, corner = picture.getpixel((picture.width // 2, picture.height // 2)), picture.getpixel((2, 2))
    return np.abs(np.subtract([*middle, *corner], [*colour, 255, 255, 255])).max() <= within


def frames(source):
    return read_media(replace(media_item(source, "it"), kind="video"), Budget(10**6, 8)).frames


def test_a_raw_photo_is_its_full_preview_or_else_its_sensors_data(tmp_path):
    reported.write_raw_photo(path := tmp_path / "raw.dng")
    assert gap(load_image(path), reported.receipt()) < 2
    without_preview = load_image(path.read_bytes().replace(b"\xff\xd8\xff\xe0", bytes(4)))
    red, green, blue = without_preview.getpixel((760, 520))
    assert (without_preview.size, red > 2 * max(green, blue)) == ((960, 720), True)
    with pytest.raises(InputError, match="camera's RAW"):
        load_image(b"FUJIFILMCCD-RAW " + bytes(200))


def test_unequal_dpi_give_square_pixels_also_for_a_region(tmp_path, tiny):
    reported.write_fax(path := tmp_path / "fax.tif")
    page = load_image(path)
    left, top, right, bottom = page.crop((0, 500, *page.size)).convert("L").point(lambda level: level < 128).getbbox()
    assert (page.size, abs((right - left) - (bottom - top)) < 8) == ((1728, 2244), True)
    by_region = tiny.ask(path, "", ["A"], region=(300, 2000, 200, 200))
    assert probabilities(by_region) == probabilities(tiny.ask(page.crop((300, 2000, 500, 2200)), "", ["A"]))


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "BMP", "TIFF"])
def test_every_format_with_dpi_is_stretched_and_equal_dpi_change_nothing(kind):
    sizes = [load_image(saved(disc(RED), kind, dpi=dpi)).size for dpi in ((100, 200), (300, 300), (300, 1))]
    assert sizes == [(640, 240), (320, 240), (320, 240)]


@pytest.mark.parametrize("transfer", [PQ, HLG])
@pytest.mark.parametrize("kind", ["PNG", "HEIF", "AVIF"])
def test_an_hdr_still_is_red_on_white(kind, transfer):
    signal = Image.fromarray((reported.as_hdr(disc(RED), transfer) * 255).round().astype(np.uint8))
    if kind == "PNG":
        (chunks := reported.PngImagePlugin.PngInfo()).add(b"cICP", bytes([9, transfer, 0, 1]))
        data = saved(signal, kind, pnginfo=chunks)
    elif kind == "HEIF":
        data = saved(signal, kind, color_primaries=9, transfer_characteristics=transfer, save_nclx_profile=True)
    else:
        data = saved(signal, kind).replace(b"colrnclx\0\1\0\x0d", b"colrnclx\0\x09\0" + bytes([transfer]))
    assert is_disc(load_image(data), RED)


@pytest.mark.parametrize(("name", "transfer"), [("a.mp4", PQ), ("a.mov", HLG), ("a.mkv", PQ), ("a.ts", HLG)])
def test_an_hdr_video_is_red_on_white(tmp_path, name, transfer):
    reported.write_hdr_video(tmp_path / name, transfer)
    assert is_disc(frames(tmp_path / name)[0], RED)


def test_a_jpeg_without_its_end_marker_is_read_and_one_that_lacks_more_is_not():
    for data in (saved(disc(RED), "JPEG"), saved(disc(RED), "JPEG", progressive=True), PHOTO.read_bytes()):
        assert gap(read_picture(media_item(data[:-2], "it"), None).frames[0], load_image(data)) == 0
        with pytest.raises(InputError, match="cut short"):
            load_image(data[: len(data) * 3 // 4])


@pytest.mark.parametrize(
    "form",
    [
        ("avi", "mjpeg", "yuvj420p"),
        ("avi", "libx264"),
        ("mpegts", "libx264"),
        ("h264", "libx264"),
        ("hevc", "libx265"),
        ("vob", "libx264"),
        ("vob", "mpeg2video"),
        ("flv", "flv"),
        ("asf", "wmv2"),
    ],
    ids="-".join,
)
def test_a_recorders_video_is_red_for_a_second_and_then_blue(tmp_path, form):
    reported.write_video(path := tmp_path / "recording", *form)
    assert Inputs.gather(FileIndex(Store.at(None), tmp_path), [str(tmp_path)]).files == [str(path)]
    assert media_item(path).kind == "video"
    seen = Timeline.of(path, ASKED, 1).movie.frames_at([0.1, 0.7, 1.3, 1.9], 10**6)
    assert [is_disc(frame, colour) for frame, colour in zip(seen, [RED, RED, BLUE, BLUE], strict=True)] == [True] * 4


def test_every_file_of_a_camera_card_is_answered(jevlens, tmp_path):
    reported.write_camera_card(tmp_path / "card")
    assert jevlens("batch", tmp_path / "card", "-q", "A", "-o", tmp_path / "out.csv").code == 0
    assert [(bool(row["A"]), row["error"]) for row in rows_of(tmp_path / "out.csv")] == [(True, "")] * 5


@pytest.mark.parametrize("kind", ["GIF", "PNG", "WEBP", "AVIF"])
def test_an_animation_is_a_video_where_one_is_wanted_and_else_its_first_frame(tmp_path, kind):
    (path := tmp_path / "moving").write_bytes(
        saved(disc(RED), kind, save_all=True, append_images=[disc(BLUE)], duration=1000)
    )
    assert [is_disc(frame, RED) for frame in frames(path)] == [True, True, False, False]
    assert is_disc(frames(path)[-1], BLUE) and is_disc(load_image(path), RED)
    assert Timeline.of(path, ASKED, 1).seconds == [0, 1]
    with pytest.raises(InputError, match="it is a still picture, not a video"):
        frames(saved(disc(RED), kind))


def test_thumbnails_and_bins_are_left_out_and_linked_folders_are_followed_once(tmp_path):
    reported.write_nas_folder(tmp_path / "photos")
    reported.write_linked_folder(tmp_path)
    for name in ("$RECYCLE.BIN", "@Recycle", "__MACOSX", "System Volume Information", "@home"):
        (tmp_path / "photos" / name).mkdir()
        disc(RED).save(tmp_path / "photos" / name / "a.png")
    for link, target in {
        "photos/loop": ".",
        "photos/up": "..",
        "shared/back": "../photos",
        "photos/twice": "more",
    }.items():
        (tmp_path / link).symlink_to(target)
    files = Inputs.gather(FileIndex(open_user_store(), tmp_path), [str(tmp_path / "photos")]).files
    assert [os.path.relpath(file, tmp_path / "photos") for file in files] == [
        "disc.jpg",
        "own.png",
        "@home/a.png",
        "more/linked.png",
    ]


def test_labels_find_files_whose_names_are_decomposed(jevlens, tmp_path):
    reported.write_decomposed_names(tmp_path / "names")
    assert json.loads(jevlens("eval", tmp_path / "names" / "labels.csv", "--json").out)["n"] == 3


def test_a_picture_pasted_into_the_state_is_seen(tmp_path, tiny):
    reported.write_inline_picture(path := tmp_path / "request.json")
    pasted = json.loads(path.read_text())
    proper = pasted | {
        "state": {"screen": "<image:1>"},
        "media": [{"type": "image", "data": pasted["state"]["screen"]}],
    }
    assert probabilities(tiny.decide(pasted)) == probabilities(tiny.decide(proper))
    (item,) = parse_request(pasted).states[0].media.values()
    assert is_disc(load_image(item.source), GREEN)
    within_text = parse_request(pasted | {"state": f"<img src='{pasted['state']['screen']}'>"})
    assert (within_text.states[0].media, "cannot see it" in within_text.warnings[0]) == ({}, True)


def test_an_unknown_key_in_a_media_item_gets_a_warning():
    item = {"type": "image", "path": str(PHOTO), "crop": [0, 0, 9, 9]}
    request = parse_request({"state": "<image:1>", "media": [item], "questions": {"q": {"type": "noul"}}})
    assert request.warnings == ('The key "crop" of media item 1 is unknown and was ignored.',)


MEASURED = """
import pathlib, sys
from engine.media.images import read_picture
from engine.media.sources import media_item
peak = lambda: int(pathlib.Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
before = peak()
picture = read_picture(media_item(sys.argv[1]), 1024 * 32 * 32).frames[0]
print(peak() - before, *picture.getpixel((9, 9)))
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the peak is counted in Linux's way")
@pytest.mark.parametrize(("depth", "colour_type", "pixel"), [(8, 6, b"\0\0\0\x7f"), (16, 0, b"\x80\x80")])
def test_the_largest_png_adds_under_1600_mb(tmp_path, depth, colour_type, pixel):
    (tmp_path / "huge.png").write_bytes(png((20_000, 12_500), depth, colour_type, [pixel * 20_000] * 12_500))
    command = [sys.executable, "-c", MEASURED, tmp_path / "huge.png"]
    kilobytes, *colour = map(int, subprocess.check_output(command, cwd=ROOT).split())
    print(kilobytes)
    assert (400_000 < kilobytes < 1_600_000_000 / 1024, colour) == (True, [128] * 3)
