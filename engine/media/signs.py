"""How the files of pictures and documents start, and how their names end."""

import re

HEAD_BYTES = 2048  # what is read of a file to tell its kind
# HEIC, AVIF and Canon's RAW use the same boxes as MP4.
PICTURE_BRANDS = (b"hei", b"hev", b"mif", b"msf", b"avi", b"crx")
RAW_SIGNS = re.compile(
    rb"IIR[OS]|MMOR|IIU\0|FUJIFILM|II\*\0....CR\x02|....ftypcrx|II....HEAPCCDR|\0MRM|FOVb", re.DOTALL
)
TIFF_SIGNS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
PICTURE_SIGNS = (b"\xff\xd8\xff", b"\x89PNG", b"GIF8", *TIFF_SIGNS)
PICTURE_SUFFIX = re.compile(
    r"\.(jpe?g|jfif|png|webp|gif|bmp|tiff?|hei[cf]|avif|pdf|dng|cr[23]|nef|arw|orf|rw2|raf|pef)", re.IGNORECASE
)


def is_pdf(head: bytes) -> bool:
    """Some writers put a few bytes before the sign."""
    return b"%PDF-" in head and not head.startswith(PICTURE_SIGNS)
