"""How the files of videos start, and how their names end."""

import re

from .signs import PICTURE_BRANDS, PICTURE_SIGNS

MOVIE_BOXES = (b"ftyp", b"moov", b"mdat", b"wide", b"free", b"skip")
# By FFmpeg's name, how the containers of cameras and recorders start.
CONTAINERS = {
    "matroska": rb"\x1a\x45\xdf\xa3",
    "avi": rb"RIFF....AVI[ X]",
    "mpegts": rb"(G.{187}){2}G|(....G.{187}){2}....G",
    "mpeg": rb"\0\0\x01\xba|IMKH",
    "mpegvideo": rb"\0\0\x01\xb3",
    "hevc": rb"\0?\0\0\x01[\x40\x42\x46\x4e]\x01",
    "h264": rb"\0?\0\0\x01[\x06\x09\x27\x47\x67]",
    "asf": rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11",
    "flv": rb"FLV\x01",
    "mxf": rb"\x06\x0e\x2b\x34\x02\x05\x01\x01",
    "dv": rb"\x1f\x07\0[\x3f\xbf]",
    "dhav": rb"DHAV|DAHUA",
    "ogg": rb"OggS.{0,200}(\x80theora|fishead)",
}
VIDEO_SUFFIX = re.compile(r"\.(mp4|m4v|mov|webm|mkv|avi|m2ts|mpe?g|wmv|flv|h26[45])", re.IGNORECASE)


def video_container(head: bytes) -> str | None:
    """FFmpeg's name for the container, if this is a video that we read."""
    if head[4:8] in MOVIE_BOXES:
        return None if head[4:8] == b"ftyp" and head[8:11] in PICTURE_BRANDS else "mov"
    return recorders_container(head)


def recorders_container(head: bytes) -> str | None:
    is_picture = head.startswith((*PICTURE_SIGNS, b"BM", b"%PDF-")) or head[8:12] == b"WEBP"
    return None if is_picture else next((name for name, sign in CONTAINERS.items() if re.match(sign, head, re.S)), None)
