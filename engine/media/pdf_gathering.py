"""Pages of several PDFs as one PDF, with their text and drawings as they are."""

import io
import re
from dataclasses import replace
from itertools import groupby
from typing import Any

from ..protocol import MediaItem
from .images import is_document, read_picture
from .opening import check_page
from .pdf import LOCK, PIXELS_A_POINT, opened_document

# In place of the four bytes by which a PDF's second line says that it is binary, so that we know our own file.
SIGN = b"\xca\xc5\xd6\xcc"
PICTURE_PIXELS = 4_000_000


class GatheredPdf:
    def __init__(self) -> None:
        import pypdfium2

        with LOCK:
            self._document: Any = pypdfium2.PdfDocument.new()

    def add(self, items: list[MediaItem]) -> None:
        """Pages of one file, which share its fonts. A picture becomes a page of its own."""
        for is_pdf, some in groupby(items, is_document):
            for pages in [list(some)] if is_pdf else ([_as_pdf(item)] for item in some):
                with opened_document(pages[0]) as source:
                    for item in pages:
                        check_page(item, len(source))
                    self._document.import_pages(source, [(item.view.page or 1) - 1 for item in pages])

    def finish(self) -> bytes:
        content = io.BytesIO()
        with LOCK:
            self._document.save(content)
            self._document.close()
        return re.sub(rb"\A(%PDF-\S+\s+%)[\x80-\xff]{4}", lambda head: head[1] + SIGN, content.getvalue())


def _as_pdf(item: MediaItem) -> MediaItem:
    content = io.BytesIO()
    read_picture(item, PICTURE_PIXELS).frames[0].save(content, "PDF", resolution=72 * PIXELS_A_POINT, quality=90)
    return replace(item, source=content.getvalue(), view=replace(item.view, page=None))
