"""Text that a PDF leaves to the viewer's fonts, and that none on this machine can draw."""

import ctypes
import unicodedata
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import pypdfium2.raw as pdfium

from ..protocol import Message, quote

UNSEEN_MODES = (pdfium.FPDF_TEXTRENDERMODE_INVISIBLE, pdfium.FPDF_TEXTRENDERMODE_CLIP)
BLANK_CATEGORIES = ("Zs", "Zl", "Zp", "Cc", "Cf")


def lacks_font(document: Any, index: int, values: str) -> bool:
    """`values` is the text that pdfium had to draw in fields. It leaves out a character for which it finds no font."""
    wanted = set(_letters("".join(letter for letter in values if not letter.isascii())))
    printed = _letters_on(document, index) if wanted else Counter()
    if missing_font(document, index) is not None:  # from here on, the fields' text is the page's too
        return True
    return bool(wanted and wanted.difference(_letters_on(document, index) - printed))


def _letters_on(document: Any, index: int) -> Counter[str]:
    with closing(document[index]) as page:
        _substituted_fonts(page)  # so that letters which pdfium draws from its own fallback font are listed too
        with closing(page.get_textpage()) as characters:
            return _letters(characters.get_text_range())


def _letters(text: str) -> Counter[str]:
    """Taken apart, since pdfium gives a ligature back as its letters."""
    return Counter(letter for letter in unicodedata.normalize("NFKD", text) if not _is_blank(ord(letter)))


def missing_font(document: Any, index: int) -> str | None:
    """Its name. Call it after the page has been drawn, since it changes the page in memory."""
    with closing(document[index]) as page:
        if pdfium.FPDFPage_GetAnnotCount(page):
            pdfium.FPDFPage_Flatten(page, pdfium.FLAT_NORMALDISPLAY)  # so that fields' text is the page's too
    with closing(document[index]) as page:
        return _missing_font(page)


def missing_font_note(font: str | None, name: str) -> Message:
    """`font` is None for a field's value that the file leaves to the viewer to draw."""
    if font is None:
        return Message(
            "A value in the form of {name} is missing or wrong in what the model saw, since no font for its script "
            "was found. Install one on this machine, or print the filled form to a new PDF.",
            name,
        )
    return Message(
        "Some text in {name} is missing or wrong in what the model saw, since its font {font} is neither in the file "
        "nor on this machine. Save the PDF with its fonts embedded, or install a font for that script.",
        name,
        quote(font),
    )


def _missing_font(page: Any) -> str | None:
    """The name of the first font that lacks a character which should be seen."""
    fonts = _substituted_fonts(page)
    if not fonts:
        return None
    drawable = set()
    with closing(page.get_textpage()) as characters:
        for number in range(characters.count_chars()):
            font = fonts.get(_address(pdfium.FPDFText_GetTextObject(characters, number)))
            code = pdfium.FPDFText_GetUnicode(characters, number)
            if font is None or (_address(font), code) in drawable or _is_blank(code):
                continue
            # A character with no known meaning is only a place in the font that is absent, so another shows there.
            is_unknown = pdfium.FPDFText_HasUnicodeMapError(characters, number) == 1
            if is_unknown or not pdfium.FPDFFont_GetGlyphPath(font, code, 12):
                return _name_of(font)
            drawable.add((_address(font), code))
    return None


def _substituted_fonts(page: Any) -> dict[int | None, Any]:
    """The font of each piece of text that depends on the machine's fonts, by its address. Each is given a width."""
    parts = (pdfium.FPDFPage_GetObject(page, number) for number in range(pdfium.FPDFPage_CountObjects(page)))
    fonts = {}
    for text in _texts_in(parts):
        font = pdfium.FPDFTextObj_GetFont(text)
        if _is_substituted(font) and _is_visible(text):
            fonts[_address(text)] = font
            _give_width(text)
    return fonts


def _texts_in(parts: Iterator[Any]) -> Iterator[Any]:
    for part in parts:
        kind = pdfium.FPDFPageObj_GetType(part)
        if kind == pdfium.FPDF_PAGEOBJ_TEXT:
            yield part
        elif kind == pdfium.FPDF_PAGEOBJ_FORM:
            count = pdfium.FPDFFormObj_CountObjects(part)
            yield from _texts_in(pdfium.FPDFFormObj_GetObject(part, number) for number in range(count))


def _is_substituted(font: Any) -> bool:
    """A Type 3 font is drawings in the file. pdfium does not call it embedded, but loads no font in its place."""
    if pdfium.FPDFFont_GetIsEmbedded(font):
        return False
    length = ctypes.c_size_t()
    pdfium.FPDFFont_GetFontData(font, None, 0, length)
    has_family = pdfium.FPDFFont_GetFamilyName(font, None, 0) > 1
    return length.value > 0 or has_family


def _is_visible(text: Any) -> bool:
    """The words that OCR lays over a scan are not."""
    mode = pdfium.FPDFTextObj_GetTextRenderMode(text)
    red, green, blue, alpha = (ctypes.c_uint(255) for _ in range(4))
    pdfium.FPDFPageObj_GetFillColor(text, red, green, blue, alpha)
    return mode not in UNSEEN_MODES and (alpha.value > 0 or mode != pdfium.FPDF_TEXTRENDERMODE_FILL)


def _give_width(text: Any) -> None:
    """A lone character with no glyph has no width, and pdfium lists no such text. An outline gives it some."""
    pdfium.FPDFTextObj_SetTextRenderMode(text, pdfium.FPDF_TEXTRENDERMODE_STROKE)
    pdfium.FPDFPageObj_SetStrokeWidth(text, 1)
    pdfium.FPDFPageObj_Transform(text, 1, 0, 0, 1, 0, 0)  # which measures it again


def _is_blank(code: int) -> bool:
    return code > 0x10FFFF or unicodedata.category(chr(code)) in BLANK_CATEGORIES


def _name_of(font: Any) -> str:
    buffer = ctypes.create_string_buffer(pdfium.FPDFFont_GetBaseFontName(font, None, 0) + 1)
    pdfium.FPDFFont_GetBaseFontName(font, buffer, len(buffer))
    return buffer.value.decode(errors="replace")


def _address(handle: Any) -> int | None:
    return ctypes.cast(handle, ctypes.c_void_p).value
