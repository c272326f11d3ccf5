"""Where each kind of file keeps its blocks of XMP, EXIF and IPTC, and its tags. Damage raises one of `DAMAGE`."""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import Any, BinaryIO

from PIL import ExifTags, Image
from PIL.TiffImagePlugin import ImageFileDirectory_v2 as Directory

from ...protocol import MediaItem
from ..containers import video_container
from ..faults import Box, boxes
from ..opening import opened
from ..signs import RAW_SIGNS, TIFF_SIGNS, is_pdf
from ..sources import head_of, open_source
from ..streams import video_stream

XMP_TAG, IPTC_TAG, PHOTOSHOP_TAG, IPTC_RESOURCE = 700, 33723, 34377, 0x0404
TIFFS_BY_OTHER_SIGNS = (b"IIRO", b"IIRS", b"MMOR", b"IIU\0")  # Olympus and Panasonic
ADOBES_BOX, CANONS_BOX = map(bytes.fromhex, ("be7acfcb97a942e89c71999491e3afac", "85c0b687820f11e08111f4ce462b6a48"))
BOX_HEADER, UUID_BYTES, FUJIS_JPEG_AT = 8, 16, 84
EXTENDED_XMP = re.compile(rb"http://ns\.adobe\.com/xmp/extension/\0.{36}(.{4})(.*)", re.DOTALL)
XMP_PACKET = re.compile(rb"<x:xmpmeta\b.*?</x:xmpmeta>", re.DOTALL)
LAST_POINTER = bytes(4)  # which some writers leave out after the last directory
WINDOWS_TEXT = 8  # the type of a value in its tags; the others are numbers


@dataclass
class Blocks:
    xmp: list[bytes] = field(default_factory=list)
    exif: dict[int, Any] = field(default_factory=dict)  # of the main directory and the EXIF one, by their numbers
    gps: dict[int, Any] = field(default_factory=dict)
    is_big_endian: bool = False
    iptc: bytes = b""
    tags: dict[str, str] = field(default_factory=dict)  # a video's or a PNG's, by their names in lower case


def blocks_of(path: Path) -> Blocks:
    with open_source(path, "it") as file:
        return _by_kind(path, file)


def _by_kind(path: Path, file: BinaryIO) -> Blocks:
    head = head_of(file)
    if head.startswith((*TIFF_SIGNS, *TIFFS_BY_OTHER_SIGNS)):
        return _of_tiff(file)
    if head[4:11] == b"ftypcrx":
        return _of_canons_raw(file)
    if head.startswith(b"FUJIFILM"):
        file.seek(FUJIS_JPEG_AT)
        start, size = int.from_bytes(file.read(4)), int.from_bytes(file.read(4))
        file.seek(start)
        return _of_picture(file.read(size))
    if RAW_SIGNS.match(head):
        raise ValueError("it is a RAW file of an older kind")
    if is_pdf(head):
        return _of_pdf(file)
    if container := video_container(head):
        return _of_video(path, file, container)
    return _of_picture(path)


def _of_tiff(file: BinaryIO) -> Blocks:
    """EXIF is a TIFF without pixels, in whichever file it lies."""
    main, blocks = _directory(file), Blocks()
    blocks.exif = {tag: main[tag] for tag in main if tag != IPTC_TAG}
    blocks.is_big_endian = main.prefix == b"MM"
    if ExifTags.IFD.Exif in main:
        blocks.exif |= _directory(file, main[ExifTags.IFD.Exif])
    if ExifTags.IFD.GPSInfo in main:
        blocks.gps = dict(_directory(file, main[ExifTags.IFD.GPSInfo], ExifTags.IFD.GPSInfo))
    stored = main._tagdata  # as Pillow's own reader of IPTC has it, since the tag's declared type is often wrong
    blocks.xmp = [stored.get(XMP_TAG, b"")]
    blocks.iptc = stored.get(IPTC_TAG) or _in_photoshops_block(stored.get(PHOTOSHOP_TAG, b""))
    return blocks


def _directory(file: BinaryIO, at: int | None = None, group: int | None = None) -> Directory:
    head = head_of(file)
    if head.startswith(TIFFS_BY_OTHER_SIGNS):
        head = (b"II*\0" if head.startswith(b"II") else b"MM\0*") + head[4:]
    directory = Directory(head[: 16 if b"+" in head[:4] else 8], group=group)
    file.seek(directory.next if at is None else at)
    if file.tell():  # some cameras point to 0 for a directory that they leave out
        directory.next = None  # Pillow sets it last. At damage it only warns, and skips the other tags
        directory.load(file)
        if directory.next is None:
            raise ValueError("its EXIF is damaged")
    return directory


def _of_picture(source: Path | bytes) -> Blocks:
    with opened(MediaItem(source, "it")) as image:
        texts = dict(getattr(image, "text", {}))  # which also reads what a PNG has after its pixels
        info: Any = image.info
        exif = (info.get("exif") or _raw_profile(texts, "exif")).removeprefix(b"Exif\0\0")
        blocks = _of_tiff(io.BytesIO(exif + LAST_POINTER)) if exif else Blocks()
        blocks.xmp += [info.get("xmp") or b"", _extended_xmp(image), _raw_profile(texts, "xmp")]
        if image.format in ("GIF", "JPEG2000") and isinstance(source, Path):  # Pillow does not find theirs
            blocks.xmp += XMP_PACKET.findall(source.read_bytes())
        in_png = _raw_profile(texts, "iptc") or _raw_profile(texts, "8bim")
        blocks.iptc = info.get("photoshop", {}).get(IPTC_RESOURCE) or _in_photoshops_block(in_png) or blocks.iptc
    blocks.tags = {name.lower(): str(text) for name, text in texts.items()}
    return blocks


def _extended_xmp(image: Image.Image) -> bytes:
    """What did not fit into one segment of a JPEG. Each piece says where it belongs."""
    pieces = (EXTENDED_XMP.match(content) for _, content in getattr(image, "applist", ()))
    return b"".join(content for _, content in sorted(piece.groups() for piece in pieces if piece))


def _raw_profile(texts: dict[str, str], kind: str) -> bytes:
    """As ImageMagick puts a block into a PNG: a line for its name, one for its size, and then hex digits."""
    return bytes.fromhex(texts.get(f"Raw profile type {kind}", "").lstrip("\n").split("\n", 2)[-1])


def _in_photoshops_block(content: bytes) -> bytes:
    """The IPTC records, which may also stand bare."""
    found = re.search(rb"8BIM\x04\x04(.)", content, re.DOTALL)
    if not found:
        return content if content.startswith(b"\x1c") else b""
    size_at = found.end() + (found[1][0] | 1)  # after its name, which is padded to an even length
    return content[size_at + 4 :][: int.from_bytes(content[size_at : size_at + 4])]


def _of_canons_raw(file: BinaryIO) -> Blocks:
    blocks = Blocks()
    for box in _boxes_in(file, [b"moov"]):
        if box.kind == b"uuid" and _content(file, box).startswith(CANONS_BOX):
            for part in _boxes_between(file, box.start + BOX_HEADER + UUID_BYTES, box.end):
                if part.kind in (b"CMT1", b"CMT2"):
                    blocks.exif |= _directory(io.BytesIO(_content(file, part)))
                elif part.kind == b"CMT4":
                    blocks.gps = dict(_directory(io.BytesIO(_content(file, part)), group=ExifTags.IFD.GPSInfo))
    others = (_content(file, box) for box in boxes(file, 0) if box.kind == b"uuid")
    blocks.xmp = [content[UUID_BYTES:] for content in others if content.startswith(ADOBES_BOX)]
    return blocks


def _of_pdf(file: BinaryIO) -> Blocks:
    import pikepdf  # here, since few files need it

    try:
        with pikepdf.open(file) as document:
            packet = document.Root.get("/Metadata")
            tags = {name[1:].lower(): str(value) for name, value in document.docinfo.items()}
            return Blocks([packet.read_bytes()] if isinstance(packet, pikepdf.Stream) else [], tags=tags)
    except (pikepdf.PdfError, pikepdf.PasswordError):
        raise ValueError("it is a PDF that is damaged") from None


def _of_video(path: Path, file: BinaryIO, container: str) -> Blocks:
    with video_stream(path, "it", more_options={"export_xmp": "1", "export_all": "1"}) as stream:
        tags = {name.lower(): text for name, text in stream.container.metadata.items()}
    for box in _boxes_in(file, [b"moov", b"udta"]) if container == "mov" else ():
        if box.kind == b"Xtra":
            tags |= _windows_tags(io.BytesIO(_content(file, box)))
    return Blocks([tags.pop("xmp", "").encode(errors="surrogateescape")], tags=tags)


def _windows_tags(file: BinaryIO) -> dict[str, str]:
    """What Explorer's Details pane writes into an MP4, which FFmpeg passes over."""
    tags = {}
    while file.read(4):  # the tag's size
        name, values = file.read(int.from_bytes(file.read(4))).decode("ascii"), []
        for _ in range(int.from_bytes(file.read(4))):
            size, kind = int.from_bytes(file.read(4)), int.from_bytes(file.read(2))
            if size < 6:
                raise ValueError("its tags are damaged")
            value = file.read(size - 6)
            values.append(value.decode("utf-16-le") if kind == WINDOWS_TEXT else str(int.from_bytes(value, "little")))
        tags[name.lower()] = ";".join(values).replace("\0", "")
    return tags


def _boxes_in(file: BinaryIO, path: Sequence[bytes]) -> list[Box]:
    found = list(boxes(file, 0))
    for kind in path:
        parents = [box for box in found if box.kind == kind]
        found = [box for parent in parents for box in _boxes_between(file, parent.start + BOX_HEADER, parent.end)]
    return found


def _boxes_between(file: BinaryIO, start: int, end: int) -> Iterator[Box]:
    return takewhile(lambda box: box.end <= end, boxes(file, start))


def _content(file: BinaryIO, box: Box) -> bytes:
    file.seek(box.start + BOX_HEADER)
    return file.read(box.end - box.start - BOX_HEADER)
