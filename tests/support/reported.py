"""Inputs of kinds that people have reported against other tools. "The red disc" is sRGB (200, 30, 30) on white."""

import base64
import csv
import io
import json
import struct
import unicodedata
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from PIL import Image, ImageDraw, ImageFont, PngImagePlugin

RED, GREEN, BLUE = (200, 30, 30), (30, 160, 60), (30, 60, 200)
BT709_TO_BT2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
WHITE_NITS = 203  # of a sheet of paper in HDR, by ITU-R BT.2408
BT2020, PQ, HLG = 9, 16, 18  # the codes of ITU-T H.273
TIFF_TYPES = {1: "B", 2: "B", 3: "H", 4: "I", 10: "i"}  # 10 is a fraction, given as two numbers


def disc(colour: tuple[int, int, int], size: tuple[int, int] = (320, 240)) -> Image.Image:
    picture = Image.new("RGB", size, "white")
    ImageDraw.Draw(picture).circle((size[0] / 2, size[1] / 2), min(size) / 3, colour)
    return picture


def encoded(picture: Image.Image, kind: str, **options: Any) -> bytes:
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


def receipt() -> Image.Image:
    page = Image.new("RGB", (960, 720), "white")
    draw = ImageDraw.Draw(page)
    draw.circle((760, 520), 140, RED)
    for row, line in enumerate(["Corner shop", "Bread 2.40", "Milk 1.15", "Payment declined"]):
        draw.text((60, 60 + 40 * row), line, "black", ImageFont.load_default(22))
    return page


def write_raw_photo(path: Path) -> None:
    """A DNG laid out as cameras do: a thumbnail first, and the sensor's data and a full preview in SubIFDs."""
    page = receipt()
    light = (linear(page) * 255).round().astype(np.uint8)
    mosaic = light[..., 1].copy()
    mosaic[::2, ::2], mosaic[1::2, 1::2] = light[::2, ::2, 0], light[1::2, 1::2, 2]
    body = bytearray(b"II*\0\0\0\0\0")

    def put(data: bytes) -> int:
        body.extend(b"\0" * (len(body) % 2) + data)
        return len(body) - len(data)

    def directory(size: tuple[int, int], data: bytes, tags: dict[int, tuple[int, Any]]) -> int:
        tags = tags | {256: (4, [size[0]]), 257: (4, [size[1]]), 273: (4, [put(data)])}
        tags |= {278: (4, [size[1]]), 279: (4, [len(data)]), 284: (3, [1])}
        entries = b""
        for tag, (kind, values) in sorted(tags.items()):
            value = struct.pack(f"<{len(values)}{TIFF_TYPES[kind]}", *values)
            field = value.ljust(4, b"\0") if len(value) <= 4 else struct.pack("<I", put(value))
            entries += struct.pack("<HHI", tag, kind, len(values) // (2 if kind == 10 else 1)) + field
        return put(struct.pack("<H", len(tags)) + entries + b"\0\0\0\0")

    sensor = {254: (4, [0]), 258: (3, [8]), 259: (3, [1]), 262: (3, [32803]), 277: (3, [1])}
    sensor |= {33421: (3, [2, 2]), 33422: (1, [0, 1, 1, 2])}
    reduced: dict[int, tuple[int, Any]] = {254: (4, [1]), 258: (3, [8, 8, 8]), 277: (3, [3])}
    inner = [
        directory(page.size, mosaic.tobytes(), sensor),
        directory(page.size, encoded(page, "JPEG"), reduced | {259: (3, [7]), 262: (3, [6])}),
    ]
    xyz_to_srgb = [32406, -15372, -4986, -9689, 18758, 415, 557, -2040, 10570]
    first = reduced | {259: (3, [1]), 262: (3, [2]), 274: (3, [1]), 330: (4, inner), 50706: (1, [1, 4, 0, 0])}
    first |= {271: (2, b"Example\0"), 272: (2, b"Camera\0"), 50708: (2, b"Example Camera\0"), 50778: (3, [21])}
    first |= {50721: (10, [part for n in xyz_to_srgb for part in (n, 10000)])}
    struct.pack_into("<I", body, 4, directory((160, 120), page.reduce(6).tobytes(), first))
    path.write_bytes(body)


def write_fax(path: Path) -> None:
    page = Image.new("L", (1728, 2244), "white")
    draw = ImageDraw.Draw(page)
    draw.text((200, 200), "Order confirmed", "black", ImageFont.load_default(120))
    draw.circle((864, 1200), 500, "black")
    page.resize((1728, 1078)).convert("1", dither=Image.Dither.NONE).save(path, compression="group3", dpi=(204, 98))


def linear(picture: Image.Image) -> np.ndarray:
    srgb = np.asarray(picture) / 255
    return np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)


def as_hdr(picture: Image.Image, transfer: int) -> np.ndarray:
    """The same colours as BT.2100 signals from 0 to 1."""
    nits = linear(picture) @ BT709_TO_BT2020.T * WHITE_NITS
    if transfer == PQ:
        power = (nits / 10000) ** 0.1593017578125
        return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    luminance = np.maximum(nits @ [0.2627, 0.6780, 0.0593] / 1000, 1e-9)[..., None]
    scene = nits / 1000 * luminance ** (-1 / 6)
    upper = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), upper)


def write_hdr_screenshot(path: Path) -> None:
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"cICP", bytes([BT2020, PQ, 0, 1]))
    Image.fromarray((as_hdr(disc(RED), PQ) * 255).round().astype(np.uint8)).save(path, pnginfo=chunks)


def write_hdr_video(path: Path, transfer: int) -> None:
    signal = (as_hdr(disc(RED), transfer) * 65535).round().astype(np.uint16)
    frame = av.VideoFrame.from_ndarray(signal, format="rgb48le")
    frame = frame.reformat(format="yuv420p10le", dst_colorspace=BT2020, dst_color_range="MPEG")
    with av.open(str(path), "w") as movie:
        stream: Any = movie.add_stream("libx265", 10, {"x265-params": "log-level=none"})
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = 320, 240, "yuv420p10le"
        codec = stream.codec_context
        codec.color_primaries, codec.color_trc, codec.colorspace, codec.color_range = BT2020, transfer, BT2020, 1
        for frame.pts in range(10):
            movie.mux(stream.encode(frame))
        movie.mux(stream.encode())


def write_video(path: Path, container: str, codec: str, pixels: str = "yuv420p") -> None:
    """A red disc for a second, and then a blue one for a second."""
    with av.open(str(path), "w", container) as movie:
        stream: Any = movie.add_stream(codec, 10)
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = 320, 240, pixels
        for number in range(20):
            frame = av.VideoFrame.from_image(disc(RED if number < 10 else BLUE))
            frame.pts, frame.time_base = number, Fraction(1, 10)
            movie.mux(stream.encode(frame))
        movie.mux(stream.encode())


def write_animation(path: Path) -> None:
    disc(RED).save(path, save_all=True, append_images=[disc(BLUE)], duration=1000)


def write_cut_photo(path: Path) -> None:
    path.write_bytes(encoded(disc(RED), "JPEG")[:-2])


def write_nas_folder(folder: Path) -> None:
    for name, size in {
        "disc.jpg": (320, 240),
        "@eaDir/disc.jpg/SYNOPHOTO_THUMB_M.jpg": (160, 120),
        "@eaDir/disc.jpg/SYNOPHOTO_THUMB_SM.jpg": (80, 60),
        "#recycle/deleted.jpg": (320, 240),
    }.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        disc(RED, size).save(folder / name)


def write_linked_folder(folder: Path) -> None:
    for name, colour in (("photos/own.png", RED), ("shared/linked.png", BLUE)):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        disc(colour).save(folder / name)
    (folder / "photos/more").unlink(missing_ok=True)
    (folder / "photos/more").symlink_to("../shared", target_is_directory=True)


def write_camera_card(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    disc(RED).save(folder / "still.jpg")
    write_video(folder / "trail.avi", "avi", "mjpeg", "yuvj420p")
    write_video(folder / "dashcam.ts", "mpegts", "libx264")
    write_video(folder / "recorder.h264", "h264", "libx264")
    write_video(folder / "recorder.mp4", "vob", "libx264")


def write_decomposed_names(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    rows = [("plain.png", "yes"), ("café.png", "no"), ("사진.png", "yes")]
    for name, label in rows:
        disc(RED if label == "yes" else BLUE).save(folder / unicodedata.normalize("NFD", name))
    with (folder / "labels.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("file", "The disc is red"), *rows])


def write_inline_picture(path: Path) -> None:
    uri = "data:image/png;base64," + base64.b64encode(encoded(disc(GREEN, (160, 120)), "PNG")).decode()
    options = dict.fromkeys(["blue", "green", "red"])
    question = {"type": "choice", "instructions": "What colour is the disc?", "criteria": options}
    path.write_text(json.dumps({"state": {"screen": uri}, "questions": {"colour": question}}, indent=2) + "\n")
