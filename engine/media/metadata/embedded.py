"""A file's own metadata as XMP: its XMP whole, and what only its IPTC, EXIF or tags say."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any

import numpy as np
from PIL.ExifTags import GPS, Base

from ...protocol import InputError
from ...protocol.files import encoding_of
from ..opening import DAMAGE
from .blocks import Blocks, blocks_of
from .xmp import Xmp

KEYWORDS = "dc:subject"
# The XMP property of each of IPTC's datasets, of EXIF's tags, and of the tags that FFmpeg and Pillow name.
FROM_IPTC = {
    5: "dc:title",
    25: KEYWORDS,
    80: "dc:creator",
    90: "photoshop:City",
    92: "Iptc4xmpCore:Location",
    95: "photoshop:State",
    100: "Iptc4xmpCore:CountryCode",
    101: "photoshop:Country",
    105: "photoshop:Headline",
    110: "photoshop:Credit",
    116: "dc:rights",
    120: "dc:description",
}
IPTC_DATE, IPTC_TIME = 55, 60
FROM_EXIF = (
    (Base.ImageDescription, "dc:description"),
    (Base.ImageDescription, "tiff:ImageDescription"),  # which keeps it where XMP has another caption
    (Base.Artist, "dc:creator"),
    (Base.Copyright, "dc:rights"),
    (Base.Rating, "xmp:Rating"),
)
FROM_WINDOWS = {
    Base.XPTitle: "dc:title",
    Base.XPSubject: "dc:description",
    Base.XPComment: "exif:UserComment",
    Base.XPAuthor: "dc:creator",
    Base.XPKeywords: KEYWORDS,
}
EXIF_DATES = {
    "exif:DateTimeOriginal": (Base.DateTimeOriginal, Base.SubsecTimeOriginal, Base.OffsetTimeOriginal),
    "xmp:CreateDate": (Base.DateTimeDigitized, Base.SubsecTimeDigitized, Base.OffsetTimeDigitized),
    "xmp:ModifyDate": (Base.DateTime, Base.SubsecTime, Base.OffsetTime),
}
FROM_TAGS = {
    KEYWORDS: ("keywords", "wm/category"),
    "dc:title": ("title",),
    "dc:description": ("description", "[169]des", "subject", "wm/subtitle"),
    "exif:UserComment": ("comment",),
    "dc:creator": ("author", "artist"),
    "dc:rights": ("copyright",),
    "Iptc4xmpCore:Location": ("location.name",),
}
DATE_TAGS = {"exif:DateTimeOriginal": ("creationdate", "date", "creation time"), "xmp:CreateDate": ("creation_time",)}
STARS_BY_TAG = {"rating.user": 1, "rate": 20, "wm/shareduserrating": 20}  # how many of its units make a star
ISO_6709 = re.compile(r"([+-]\d+\.?\d*)([+-]\d+\.?\d*)([+-]\d+\.?\d*)?")

Property = tuple[str, list[str]]


def embedded_metadata(path: Path) -> Xmp:
    """Where two blocks disagree, XMP comes first, as it does in the programs that read both."""
    xmp = Xmp()
    try:
        blocks = blocks_of(path)
        for packet in filter(None, (packet.strip(b"\0 \t\r\n") for packet in blocks.xmp)):
            xmp.fill_from(Xmp(packet))
        for name, texts in [*_of_iptc(blocks.iptc), *_of_exif(blocks), *_of_gps(blocks.gps), *_of_tags(blocks.tags)]:
            if name == KEYWORDS:
                known = {level for keyword in xmp.keywords() for level in keyword}
                xmp.add_keywords((text,) for text in map(str.strip, texts) if text not in known)
            else:
                xmp.set_default(name, texts)
    except (InputError, *DAMAGE) as error:
        raise InputError(
            "Its own metadata cannot be read, and a sidecar would hide that ({in_english}).", str(error).rstrip(".")
        ) from None
    return xmp


def _of_iptc(content: bytes) -> Iterator[Property]:
    datasets, at = defaultdict(list), 0
    while content[at:].strip(b"\0"):
        size = int.from_bytes(content[at + 3 : at + 5])
        if content[at] != 0x1C or at + 5 + size > len(content):
            raise ValueError("its IPTC is damaged")
        if content[at + 1] == 2:  # the record that describes the picture
            datasets[content[at + 2]].append(content[at + 5 : at + 5 + size])
        at += 5 + size
    yield from ((name, list(map(_text, datasets[number]))) for number, name in FROM_IPTC.items())
    date, time = (_text(b"".join(datasets[number][:1])) for number in (IPTC_DATE, IPTC_TIME))
    yield "photoshop:DateCreated", _date(f"{date}T{time}" if time else date)


def _of_exif(blocks: Blocks) -> Iterator[Property]:
    exif = blocks.exif
    yield from ((name, [_exif_text(exif.get(tag, ""))]) for tag, name in FROM_EXIF)
    if isinstance(comment := exif.get(Base.UserComment), bytes):
        wide = "utf-16-be" if blocks.is_big_endian else "utf-16-le"
        is_wide = comment.startswith(b"UNICODE")
        yield "exif:UserComment", [comment[8:].decode(wide, "replace") if is_wide else _text(comment[8:])]
    for tag, name in FROM_WINDOWS.items():
        text = bytes(exif.get(tag, b"")).decode("utf-16-le", "replace").rstrip("\0")
        yield name, text.split(";") if name == KEYWORDS else [text]
    for name, tags in EXIF_DATES.items():
        date, fraction, zone = (_exif_text(exif.get(tag, "")).strip(" :\0") for tag in tags)
        yield name, _date(date + (fraction and f".{fraction}") + zone)


def _of_gps(gps: dict[int, Any]) -> Iterator[Property]:
    def degrees(tag: int, side: int) -> float:
        amount = sum(float(part) / 60**place for place, part in enumerate(gps.get(tag, [math.nan])))
        return -amount if "".join(gps.get(side, "")).startswith(("S", "W")) else amount

    height = float(np.ravel(gps.get(GPS.GPSAltitude, math.nan))[0])
    if gps.get(GPS.GPSAltitudeRef) in (1, b"\1"):  # below the sea
        height = -height
    return _place(degrees(GPS.GPSLatitude, GPS.GPSLatitudeRef), degrees(GPS.GPSLongitude, GPS.GPSLongitudeRef), height)


def _of_tags(given: dict[str, str]) -> Iterator[Property]:
    def texts(*names: str) -> list[str]:
        return [given[key] for name in names for key in (f"com.apple.quicktime.{name}", name) if given.get(key)]

    for name, keys in FROM_TAGS.items():
        yield name, re.split("[,;]", ",".join(texts(*keys))) if name == KEYWORDS else texts(*keys)
    for name, keys in DATE_TAGS.items():
        yield name, [date for text in texts(*keys) for date in _date(text)]
    for key, unit in STARS_BY_TAG.items():
        for text in filter(re.compile(r"\d+\.?\d*").fullmatch, texts(key)):
            stars = float(text) / unit
            yield "xmp:Rating", [str(min(5, math.ceil(stars)))]
    for found in filter(None, map(ISO_6709.match, texts("location.iso6709", "location"))):
        yield from _place(*(float(number or math.nan) for number in found.groups()))


def _place(latitude: float, longitude: float, height: float) -> Iterator[Property]:
    """Each is NaN where it is unknown, as a camera without a fix also has it."""
    for name, angle, sides in (("exif:GPSLatitude", latitude, "NS"), ("exif:GPSLongitude", longitude, "EW")):
        if math.isfinite(angle):
            whole, minutes = divmod(abs(angle) * 60, 60)
            yield name, [f"{whole:.0f},{minutes:.8f}{sides[angle < 0]}"]
    if math.isfinite(height):
        yield "exif:GPSAltitude", [f"{round(abs(height) * 1000)}/1000"]
        yield "exif:GPSAltitudeRef", [str(int(height < 0))]


def _date(text: str) -> list[str]:
    """As XMP writes it. There is none for the zeros of a camera whose clock was never set."""
    with suppress(ValueError):
        return [parsedate_to_datetime(text).isoformat()]  # as a PNG should have it
    with suppress(ValueError):
        moment = datetime.fromisoformat(re.sub(r"^(\d{4}):(\d\d):", r"\1-\2-", text.strip()))
        return [moment.isoformat() if len(text) > len("2020-01-02") else moment.date().isoformat()]
    return []


def _exif_text(value: Any) -> str:
    """Pillow takes every byte of EXIF's text for a letter."""
    return _text(value if isinstance(value, bytes) else str(value).encode("latin-1"))


def _text(content: bytes) -> str:
    """Decode a field of EXIF or IPTC, neither of which can be trusted to say its encoding."""
    unpadded = content.replace(b"\0", b" ")  # the zeros that end or divide a field would look like UTF-16
    return content.decode(encoding_of(unpadded, likely="cp1252"), "replace")
