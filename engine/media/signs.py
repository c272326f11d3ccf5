"""How the files of pictures and documents start, and how their names end."""

import re

HEAD_BYTES = 2048  # what is read of a file to tell its kind
# HEIC, AVIF and Canon's RAW use the same boxes as MP4.
PICTURE_BRANDS = (b"hei", b"hev", b"mif", b"msf", b"avi", b"crx")
RAW_SIGNS = re.compile(
    rb"IIR[OS]|MMOR|IIU\0|FUJIFILM|II\*\0....CR\x02|....ftypcrx|II....HEAPCCDR|\0MRM|FOVb", re.DOTALL
)
TIFF_SIGNS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
# Each of these two comes in boxes, or as a bare codestream.
JPEG_2000_SIGNS = (b"\0\0\0\x0cjP  \r\n\x87\n", b"\xff\x4f\xff\x51")
JPEG_XL_SIGNS = (b"\0\0\0\x0cJXL \r\n\x87\n", b"\xff\x0a")
PICTURE_SIGNS = (b"\xff\xd8\xff", b"\x89PNG", b"GIF8", *TIFF_SIGNS, *JPEG_2000_SIGNS, *JPEG_XL_SIGNS)
RAW_SUFFIX = re.compile(r"\.(dng|cr[23w]|nef|nrw|arw|orf|rw2|raf|pef|srw)", re.IGNORECASE)
PICTURE_SUFFIX = re.compile(
    rf"\.(jpe?g|jfif|png|webp|gif|bmp|tiff?|hei[cf]|avif|pdf|jp[2cfhmx]|jpg2|j2[ck]|jhc|jxl)|{RAW_SUFFIX.pattern}",
    re.IGNORECASE,
)
# The version, any comments, and the start of the first object.
PDF_HEADER = re.compile(rb"%PDF-\d\.\d[^\r\n]{0,40}[\r\n]\s*(%[^\r\n]*[\r\n]\s*)*\d+\s+\d+\s+obj")
# In place of the four bytes by which a PDF's second line says that it is binary, so that we know one that we gathered.
GATHERED_SIGN = b"\xca\xc5\xd6\xcc"


def is_pdf(head: bytes) -> bool:
    """Some writers put a few bytes before the sign."""
    return b"%PDF-" in head and not head.startswith(PICTURE_SIGNS)


def has_pdf_header(head: bytes) -> bool:
    """Stricter than `is_pdf`, for a file that nobody has called a PDF: a text that only mentions the sign is none."""
    return head.startswith(b"%PDF-") or PDF_HEADER.search(head) is not None
