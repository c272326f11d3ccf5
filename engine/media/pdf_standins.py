"""PDFs whose pages only stand in for their content, and ask for another viewer: XFA forms and portfolios."""

import ctypes
import io
import re
from contextlib import closing
from typing import Any

import pypdfium2.raw as pdfium

from ..protocol import Message

LONGEST_COVER = 10  # pages. Telling a portfolio costs a copy of the file, too much for each page of a long report
LAID_OUT_BY_VIEWER = re.compile(rb"<dynamicRender\s*>\s*required")


def standin_notes(document: Any, index: int, name: str) -> list[Message]:
    if _is_dynamic_xfa(document):
        note = Message(
            "{name} is a dynamic XFA form, and the form itself was not read: the model saw only the page that "
            "stands in for it. Print it to a new PDF from Adobe Reader.",
            name,
        )
        return [note]
    if index < LONGEST_COVER and document.count_attachments() and re.search(rb"/Collection\b", _catalog(document)):
        note = Message(
            "{name} is a PDF portfolio, and the files in it were not read: the model saw only its cover. "
            "Save them as separate files.",
            name,
        )
        return [note]
    return []


def _is_dynamic_xfa(document: Any) -> bool:
    """A static XFA form has real pages, with ordinary fields on them."""
    kind = document.get_formtype()
    if kind != pdfium.FORMTYPE_XFA_FOREGROUND or len(document) > 1:
        return bool(kind == pdfium.FORMTYPE_XFA_FULL)
    with closing(document[0]) as page:  # some say that they are dynamic only in their XML
        if pdfium.FPDFPage_GetAnnotCount(page):
            return False
    packets = (_xfa_packet(document, number) for number in range(pdfium.FPDF_GetXFAPacketCount(document)))
    return any(map(LAID_OUT_BY_VIEWER.search, packets))


def _xfa_packet(document: Any, number: int) -> bytes:
    length = ctypes.c_ulong()
    pdfium.FPDF_GetXFAPacketContent(document, number, None, 0, length)
    buffer = ctypes.create_string_buffer(length.value)
    pdfium.FPDF_GetXFAPacketContent(document, number, buffer, len(buffer), length)
    return buffer.raw


def _catalog(document: Any) -> bytes:
    """The text of the root object. pdfium has no call for it, but writes it unpacked into a copy of the file."""
    document.save(copy := io.BytesIO(), flags=pdfium.FPDF_NO_INCREMENTAL)
    data = copy.getvalue()
    root = re.search(rb"/Root (\d+) ", data[data.rfind(b"\ntrailer") :])
    catalog = root and re.search(rb"\n%s \d+ obj\r?\n(.*?)\r?\nendobj" % root[1], data, re.DOTALL)
    return catalog[1] if catalog else b""
