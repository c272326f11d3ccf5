"""A PDF's pages, drawn by pdfium."""

import math
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache, partial
from typing import Any

from PIL import Image

from ..protocol import MediaItem, Message, Region, limits, unreadable
from .decoded import Media
from .opening import check_page
from .regions import crop_of
from .sources import check_pdf_start, open_source

PIXELS_A_POINT = 2  # 144 dpi: the size of a page for regions, whatever size it is drawn at
MOST_ZOOM = 4
MOST_DRAWN = 36_000_000  # pixels, where there is no budget. An A0 sheet at 144 dpi fits
LONGEST_SIDE = 10**8  # pixels. pdfium places a zoomed page by 32-bit numbers
PASSWORD, SECURITY = 4, 5  # pdfium's codes

LOCK = threading.Lock()  # pdfium is not thread-safe, even with different documents


def count_pages(item: MediaItem) -> int:
    with opened_document(item) as document:
        return len(document)


def page_size(item: MediaItem) -> tuple[int, int]:
    with opened_document(item) as document:
        return _size(document, item)


def read_page(item: MediaItem, pixels: int | None) -> Media:
    """Drawn at about `pixels`, so that a small region is sharp and a huge page costs no more than any other."""
    from . import pdf_fonts, pdf_forms, pdf_standins  # here, since they import pdfium

    with opened_document(item) as document:
        size, count, index = _size(document, item), len(document), (item.view.page or 1) - 1
        region, box, notes = crop_of(item, size)
        zoom = _zoom(region, pixels)
        drawn = Region(*(round(number * zoom) for number in region))
        limits.check_pixels(drawn.size, item.name)
        switched_off = cache(partial(_switched_off, item, index))
        with pdf_forms.page_with_fields(document, index, switched_off) as (page, form, values):
            picture = _draw(page, form, (round(size[0] * zoom), round(size[1] * zoom)), drawn)
        notes += pdf_standins.standin_notes(document, index, item.name)
        lacks_font = pdf_fonts.lacks_font(document, index, values)
    if lacks_font:
        with opened_document(
            item
        ) as undrawn:  # drawing a field adds fonts of pdfium's choice, whose names tell nothing
            notes.append(pdf_fonts.missing_font_note(pdf_fonts.missing_font(undrawn, index), item.name))
    if count > 1 and item.view.page is None:
        notes.append(Message("There are {count:,} pages in {name}. Only page 1 was used.", count, item.name))
    return Media.of(item.name, [picture], None, region.size, notes, box)


def _switched_off(item: MediaItem, index: int) -> list[int]:
    from .pdf_layers import annotations_switched_off  # here, since few pages need pikepdf

    with open_source(item.source, item.name) as file:  # type: ignore[arg-type]
        return annotations_switched_off(file, index)


def _zoom(region: Region, pixels: int | None) -> float:
    most, wanted = (1, MOST_DRAWN) if pixels is None else (MOST_ZOOM, pixels)
    return max(min(most, math.sqrt(wanted / math.prod(region.size))), 3 / min(region.size))


def _draw(page: Any, form: Any, size: tuple[int, int], part: Region) -> Image.Image:
    """A part of the page, which is scaled to `size`."""
    import pypdfium2
    import pypdfium2.raw as pdfium

    with closing(pypdfium2.PdfBitmap.new_native(*part.size, pdfium.FPDFBitmap_BGR)) as bitmap:
        bitmap.fill_rect((255, 255, 255, 255), 0, 0, *part.size)
        placing = bitmap, page, -part.x, -part.y, *size, 0, pdfium.FPDF_ANNOT
        pdfium.FPDF_RenderPageBitmap(*placing)
        pdfium.FPDF_FFLDraw(form, *placing)
        return bitmap.to_pil().convert("RGB")


def _size(document: Any, item: MediaItem) -> tuple[int, int]:
    check_page(item, len(document))
    width, height = (side * PIXELS_A_POINT for side in document.get_page_size((item.view.page or 1) - 1))
    if not (0 < width <= LONGEST_SIDE and 0 < height <= LONGEST_SIDE):
        size = f"{width:g}x{height:g}"
        raise unreadable(item.name, Message("its page is {size} pixels, which cannot be drawn", size))
    return math.ceil(width), math.ceil(height)


@contextmanager
def opened_document(item: MediaItem) -> Iterator[Any]:
    import pypdfium2  # here, since few requests need it

    with open_source(item.source, item.name) as file, LOCK:  # type: ignore[arg-type]
        try:
            with closing(pypdfium2.PdfDocument(file)) as document:
                limits.check_count(len(document), limits.PAGES, item.name, Message("pages"))
                yield document
        except pypdfium2.PdfiumError as error:
            if getattr(error, "err_code", None) in (PASSWORD, SECURITY):
                raise unreadable(
                    item.name, Message("it is an encrypted PDF; save a copy without its password")
                ) from None
            check_pdf_start(file, item.name)
            raise unreadable(item.name, Message("it is a PDF that is damaged or cut short")) from None
