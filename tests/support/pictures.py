"""Picture files whose right reading is known."""

import io
import struct
import zlib

import numpy as np
from PIL import Image, ImageDraw


def scene():
    picture = Image.new("RGB", (320, 256), "white")
    draw = ImageDraw.Draw(picture)
    draw.rectangle((10, 10, 130, 90), fill=(200, 30, 30))
    draw.ellipse((180, 140, 300, 240), fill=(30, 60, 200))
    draw.text((20, 150), "PAID", fill="black", font_size=48)
    return picture


def saved(image, kind, **options):
    best = {"JPEG": dict(quality=98, subsampling=0), "WEBP": dict(lossless=True), "HEIF": dict(quality=95, chroma=444)}
    best["AVIF"] = dict(quality=95, subsampling="4:4:4", speed=10)
    data = io.BytesIO()
    image.save(data, kind, **best.get(kind, {}) | options)
    return data.getvalue()


def gap(picture, expected):
    """The mean difference, in levels out of 255."""
    assert (picture.mode, picture.size) == ("RGB", expected.size)
    return np.abs(np.asarray(picture, float) - np.asarray(expected.convert("RGB"))).mean()


def png(size, depth, colour_type, rows, transparent=None):
    """A PNG of a kind that Pillow does not write. With no rows it is a header that promises much and holds nothing."""

    def chunk(name, body):
        return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))

    key = chunk(b"tRNS", struct.pack(f">{len(transparent)}H", *transparent)) if transparent else b""
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", *size, depth, colour_type, 0, 0, 0))
    packer = zlib.compressobj(1)
    pixels = chunk(b"IDAT", b"".join(packer.compress(b"\0" + row) for row in rows) + packer.flush())
    return b"\x89PNG\r\n\x1a\n" + header + key + pixels + chunk(b"IEND", b"")


def icc_profile(space, tags):
    def fixed(*numbers):
        return b"XYZ \0\0\0\0" + b"".join(struct.pack(">i", round(n * 65536)) for n in numbers)

    white = fixed(0.9642, 1, 0.8249)
    tags = {b"wtpt": white} | {name: fixed(*tag) if isinstance(tag, tuple) else tag for name, tag in tags.items()}
    table, body, start = struct.pack(">I", len(tags)), b"", 132 + 12 * len(tags)
    for name, tag in tags.items():
        table += name + struct.pack(">II", start + len(body), len(tag))
        body += tag + b"\0" * (-len(tag) % 4)
    kind, connection = (b"prtr", b"Lab ") if space == b"CMYK" else (b"mntr", b"XYZ ")
    header = struct.pack(">I4x4s", start + len(body), b"\2\x10\0\0") + kind + space + connection + b"\0" * 12 + b"acsp"
    return (header.ljust(68, b"\0") + white[8:]).ljust(128, b"\0") + table + body


LINEAR = b"curv\0\0\0\0\0\0\0\0"
LINEAR_GREY = icc_profile(b"GRAY", {b"kTRC": LINEAR})
# sRGB's primaries with red and green exchanged, and no gamma.
SWAPPED_RGB = icc_profile(
    b"RGB ",
    {b"gXYZ": (0.4361, 0.2225, 0.0139), b"rXYZ": (0.3851, 0.7169, 0.0971), b"bXYZ": (0.1431, 0.0606, 0.7141)}
    | dict.fromkeys([b"rTRC", b"gTRC", b"bTRC"], LINEAR),
)
# A press on which each ink prints a middle grey (L* 50), and all four together black.
_IDENTITY = b"".join(struct.pack(">i", 65536 * (i % 4 == 0)) for i in range(9))
_TABLE = b"\xff\x80\x80" + b"\x80\x80\x80" * 14 + b"\0\x80\x80"
GREY_PRESS = icc_profile(
    b"CMYK", {b"A2B0": b"mft1\0\0\0\0\4\3\2\0" + _IDENTITY + bytes(range(256)) * 4 + _TABLE + bytes(range(256)) * 3}
)


PAGE_COLOURS = [(200, 30, 30), (30, 160, 60), (30, 60, 200)]


def document(path):
    """A PDF or a TIFF, by its name, of three plain pages of 200x300 points or pixels."""
    first, *others = (Image.new("RGB", (200, 300), colour) for colour in PAGE_COLOURS)
    first.save(path, save_all=True, append_images=others)
    return path
