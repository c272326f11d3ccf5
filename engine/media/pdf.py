"""A PDF's pages, drawn by pdfium. Its forms are never set up, so none of its scripts can run."""

import math
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from ..protocol import MediaItem, Message, limits, unreadable
from .decoded import Media
from .opening import check_page
from .regions import crop_of
from .sources import open_source

PIXELS_A_POINT = 2  # 144 dpi: the size of a page for regions, whatever size it is drawn at
MOST_ZOOM = 4
PASSWORD, SECURITY = 4, 5  # pdfium's codes

LOCK = threading.Lock()  # pdfium is not thread-safe, even with different documents


def count_pages(item: MediaItem) -> int:
    with _document(item) as document:
        return len(document)


def page_size(item: MediaItem) -> tuple[int, int]:
    with _document(item) as document:
        return _size(document, item)


def read_page(item: MediaItem, pixels: int | None) -> Media:
    """Drawn at about `pixels`, so that a small region is sharp."""
    with _document(item) as document:
        size, count = _size(document, item), len(document)
        region, box, notes = crop_of(item, size)
        zoom = 1 if pixels is None else min(MOST_ZOOM, math.sqrt(pixels / math.prod(region.size)))
        zoom = max(zoom, 3 / min(region.size))
        with closing(document[(item.view.page or 1) - 1]) as page:
            width, height = page.get_size()
            margins = box[0] * width, (1 - box[3]) * height, (1 - box[2]) * width, box[1] * height
            with closing(page.render(zoom * PIXELS_A_POINT, crop=margins)) as bitmap:
                picture = bitmap.to_pil().convert("RGB")
    if count > 1 and item.view.page is None:
        notes.append(Message("There are {count:,} pages in {name}. Only page 1 was used.", count, item.name))
    return Media.of(item.name, [picture], None, region.size, notes, box)


def _size(document: Any, item: MediaItem) -> tuple[int, int]:
    check_page(item, len(document))
    width, height = (math.ceil(side * PIXELS_A_POINT) for side in document.get_page_size((item.view.page or 1) - 1))
    limits.check_pixels((width, height), item.name)
    return width, height


@contextmanager
def _document(item: MediaItem) -> Iterator[Any]:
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
            raise unreadable(item.name, Message("it is a PDF that is damaged or cut short")) from None
