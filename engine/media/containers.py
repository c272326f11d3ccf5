"""How the files of videos start, and how their names end."""

import re

from .signs import PICTURE_BRANDS, PICTURE_SIGNS

MOVIE_BOXES = (b"ftyp", b"moov", b"mdat", b"wide", b"free", b"skip")
# By FFmpeg's name, how the containers of cameras and recorders start.
CONTAINERS = {
    "matroska": rb"\x1a\x45\xdf\xa3",
    "avi": rb"RIFF....AVI[ X]",
    "mpeg": rb"\0\0\x01\xba|IMKH",
    "mpegvideo": rb"\0\0\x01\xb3",
    "hevc": rb"\0?\0\0\x01[\x40\x42\x46\x4e]\x01",
    "h264": rb"\0?\0\0\x01[\x06\x09\x27\x47\x67]",
    "asf": rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11",
    "flv": rb"FLV\x01",
    "mxf": rb"\x06\x0e\x2b\x34\x02\x05\x01\x01",
    "dv": rb"\x1f\x07\0[\x3f\xbf]",
    "dhav": rb"DHAV|DAHUA",
    "ogg": rb"OggS.{0,200}(\x80theora|OVP80|fishead)",
}
BARE_STREAMS = ("mpegvideo", "hevc", "h264")  # the inside of a container that was cut can start as they do
# A transport stream has no header. It is packets of one size, each of which starts like this.
PACKET_START = rb"G[\0-\x7f].[\x10-\x3f]"
PACKET_SIZES = (188, 192, 204)  # plain, a camcorder's, and with error correction
WHOLE_PACKETS = rb"(....)?(%s.{%d}){2}G"
PACKETS_AFTER_A_CUT = rb".{0,204}(%s.{%d}){8}G"
# The header of a pack, in MPEG-1 or MPEG-2, or of the video in one. A pack is usually 2,048 bytes long.
PROGRAM_STREAM_AFTER_A_CUT = (
    rb"\0\0\x01\xba(.{8}\0\0\x01[\xbb-\xef]|[\x44-\x7f].{8}\xf8)"
    rb"|\0\0\x01\xe0[\0-\x08].[\x80-\x8f][\x80\x81\xc0\xc1][\x05-\x10][\x21-\x3f]"
)
# Not .ts or .mts, which TypeScript has too. Those are found by their content.
VIDEO_SUFFIX = re.compile(r"\.(mp4|m4v|mov|3gp|webm|mkv|avi|m2ts|mpe?g|wmv|flv|mxf|ogv|h26[45])", re.IGNORECASE)


def video_container(head: bytes) -> str | None:
    """FFmpeg's name for the container, if this is a video that we read."""
    if _counts_packets(head):  # a cut can fall just before the bytes with which any other file starts
        return "mpegts"
    if head[4:8] in MOVIE_BOXES:
        return None if head[4:8] == b"ftyp" and head[8:11] in PICTURE_BRANDS else "mov"
    return recorders_container(head)


def recorders_container(head: bytes) -> str | None:
    is_picture = head.startswith((*PICTURE_SIGNS, b"BM", b"%PDF-")) or head[8:12] == b"WEBP"
    is_text = head.isascii() and b"\0" not in head
    if is_picture or is_text:
        return None
    named = next((name for name, sign in CONTAINERS.items() if re.match(sign, head, re.S)), None)
    if named not in (None, *BARE_STREAMS):
        return named
    if _is_transport_stream(head):
        return "mpegts"
    if not head.startswith(b"PK") and re.search(PROGRAM_STREAM_AFTER_A_CUT, head, re.S):
        return "mpeg"
    return named


def _is_transport_stream(head: bytes) -> bool:
    signs = (sign % (PACKET_START, size - 4) for sign in (WHOLE_PACKETS, PACKETS_AFTER_A_CUT) for size in PACKET_SIZES)
    return any(re.match(sign, head, re.S) for sign in signs)


def _counts_packets(head: bytes) -> bool:
    """Whether it is a transport stream beyond doubt: each packet names its track, and counts on from its last."""
    for size in PACKET_SIZES:
        found = re.match(PACKETS_AFTER_A_CUT % (PACKET_START, size - 4), head, re.S)
        if found and not head.isascii():
            starts = range((found.end() - 1) % size, found.end() - 1, size)
            seen = {(head[at + 1] & 31, head[at + 2], head[at + 3] & 15) for at in starts}
            return sum((*track, (counter + 1) % 16) in seen for *track, counter in seen) >= 2
    return False
