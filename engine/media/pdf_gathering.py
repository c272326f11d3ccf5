"""Pages of several PDFs as one PDF. Each keeps its text and drawings, and looks as it did when it was judged."""

import io
import re
from collections.abc import Sequence
from typing import Any

import pikepdf
import pypdfium2.raw as pdfium
from pikepdf import Dictionary, Name

from ..protocol import MediaItem, Message, unreadable
from .images import is_document, read_picture, stated_dpi
from .opening import check_page, opened
from .pdf import PIXELS_A_POINT, opened_document
from .pdf_forms import UNSEEN, page_with_fields
from .pdf_layers import Layers, as_dictionary
from .pdf_pruning import Pruner
from .reading import preview
from .signs import GATHERED_SIGN

PHOTO_PIXELS, SCAN_PIXELS, VIDEO_SIDE = 4_000_000, 20_000_000, 2000  # a picture is scaled down from 16 times as many
POINTS_AN_INCH = 72
# A page's other keys can hold a thumbnail, an editor's own copy of the whole document, and scripts.
PAGE_KEYS = "Type Parent Contents Resources Group Annots MediaBox CropBox BleedBox TrimBox ArtBox Rotate UserUnit VP"
# Two copies of a form have fields of the same names, which a viewer would fill alike. The others hold unseen files.
ONLY_THE_LOOK = ("/Widget", "/FileAttachment", "/Sound", "/Movie", "/Screen", "/RichMedia", "/3D")
UNSEEN_ANNOTATION = pdfium.FPDF_ANNOT_FLAG_HIDDEN | pdfium.FPDF_ANNOT_FLAG_NOVIEW
FIXED = pdfium.FPDF_ANNOT_FLAG_READONLY | pdfium.FPDF_ANNOT_FLAG_LOCKED


class GatheredPdf:
    def __init__(self) -> None:
        self._document = pikepdf.new()
        self._shown_layers: list[Any] = []
        self._hidden_layers: list[Any] = []

    def add(self, items: Sequence[MediaItem]) -> None:
        """Pages of one file, which share its fonts. A picture becomes a page of its own."""
        if not is_document(items[0]):
            for page in [_as_pdf(item) for item in items]:
                self._add_pages(page, [0])
            return
        numbers = [(item.view.page or 1) - 1 for item in items]
        try:
            self._add_pages(_as_drawn(items, numbers), numbers)
        except (pikepdf.PdfError, IndexError, TypeError, ValueError):
            raise unreadable(items[0].name, Message("it is a PDF that is damaged or cut short")) from None

    def finish(self) -> bytes:
        if self._shown_layers or self._hidden_layers:
            default = Dictionary(OFF=self._hidden_layers, Order=self._shown_layers)
            self._document.Root.OCProperties = Dictionary(OCGs=[*self._shown_layers, *self._hidden_layers], D=default)
        self._document.save(content := io.BytesIO(), min_version="1.7")
        return re.sub(rb"\A(%PDF-\S+\s+%)[\x80-\xff]{4}", lambda head: head[1] + GATHERED_SIGN, content.getvalue())

    def _add_pages(self, content: io.BytesIO, numbers: Sequence[int]) -> None:
        with pikepdf.open(content) as source:
            pages, layers = [source.pages[number] for number in numbers], Layers(source)
            pruner = Pruner(source, layers)
            for page in pages:
                _keep_what_shows(source, page, layers)
                pruner.prune(page)
                self._document.pages.append(page)
            for layer in layers.all:
                kept = self._shown_layers if layers.shows(layer) else self._hidden_layers
                kept.append(self._document.copy_foreign(layer))


def _as_drawn(items: Sequence[MediaItem], numbers: Sequence[int]) -> io.BytesIO:
    """The document as pdfium has it in memory when it draws those pages: repaired, and with a look for each field."""
    with opened_document(items[0]) as document:
        for item, number in zip(items, numbers, strict=True):
            check_page(item, len(document))
            with page_with_fields(document, number):
                pass
        document.save(content := io.BytesIO(), flags=pdfium.FPDF_REMOVE_SECURITY)
    return content


def _keep_what_shows(source: pikepdf.Pdf, page: pikepdf.Page, layers: Layers) -> None:
    for key in set(page.obj.keys()) - {f"/{name}" for name in PAGE_KEYS.split()}:
        del page.obj[key]
    annotations = [one for one in page.obj.get("/Annots") or () if _is_seen(one, layers)]
    annotations.sort(key=lambda one: one.get("/Subtype") == Name.Widget)  # pdfium draws the fields last
    remarks = {one.objgen for one in annotations if str(one.get("/Subtype")) not in ONLY_THE_LOOK}
    kept = (
        _as_stamp(source, one) if str(one.get("/Subtype")) in ONLY_THE_LOOK else _on_its_own(one, remarks)
        for one in annotations
    )
    page.obj.Annots = [one for one in kept if one is not None]


def _is_seen(annotation: Any, layers: Layers) -> bool:
    if not isinstance(annotation, Dictionary):
        return False
    unseen = UNSEEN if annotation.get("/Subtype") == Name.Widget else UNSEEN_ANNOTATION
    return not int(annotation.get("/F", 0)) & unseen and layers.shows(annotation.get("/OC"))


def _on_its_own(annotation: Any, remarks: set[tuple[int, int]]) -> Any:
    """Without what would bring more along: any action but a plain link, and ties to annotations not in `remarks`."""
    action = annotation.get("/A")
    is_link = isinstance(action, Dictionary) and action.get("/S") in (Name.URI, Name.GoTo) and "/Next" not in action
    ties = [key for key in ("/IRT", "/Parent", "/Popup") if getattr(annotation.get(key), "objgen", None) not in remarks]
    for key in {"/AA", *ties, *(() if is_link else ["/A"])} & set(annotation.keys()):
        del annotation[key]
    return annotation


def _as_stamp(source: pikepdf.Pdf, field: Any) -> Any:
    """An annotation's look alone, or None if it has none."""
    look = as_dictionary(field.get("/AP")).get("/N")
    if isinstance(look, Dictionary):  # one for each state. pdfium sets the state as text, and others as a name
        look = look.get("/" + str(field.get("/AS", "Off")).removeprefix("/"))
    if not isinstance(look, pikepdf.Stream) or "/Rect" not in field:
        return None
    if "/Resources" not in look:
        look.Resources = as_dictionary(source.Root.get("/AcroForm")).get("/DR") or Dictionary()
    flags = int(field.get("/F", 0)) | FIXED
    return source.make_indirect(
        Dictionary(Type=Name.Annot, Subtype=Name.Stamp, Rect=field.Rect, F=flags, AP=Dictionary(N=look))
    )


def _as_pdf(item: MediaItem) -> io.BytesIO:
    """A scan keeps its paper's size. A video shows a few of its frames."""
    dpi, content = float(POINTS_AN_INCH * PIXELS_A_POINT), io.BytesIO()
    if item.kind == "video":
        picture = preview(item, VIDEO_SIDE).picture
    else:
        with opened(item) as image:
            stated = stated_dpi(image)
        media = read_picture(item, SCAN_PIXELS if stated else PHOTO_PIXELS)
        picture = media.frames[0]
        if stated:
            dpi = stated * picture.width / media.full_size[0]
    colours = {colour for _, colour in picture.getcolors(2) or [(0, "many")]}
    if colours <= {(0, 0, 0), (255, 255, 255)}:
        picture.convert("1").save(content, "PDF", resolution=dpi)  # which loses nothing, and is far smaller
    else:
        picture.save(content, "PDF", resolution=dpi, quality=90)
    return content
