"""A machine's fonts, made up, so that a test does not depend on those that happen to be installed."""

import ctypes
from contextlib import contextmanager

import pypdfium2.raw as pdfium
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen

SIMPLIFIED_CHINESE = 1 << 18  # among a font's code pages


def write_chinese_font(path, letter):
    """It has this one letter, and like Droid Sans Fallback no Western punctuation."""
    square = TTGlyphPen(None)
    square.moveTo((100, 0))
    for corner in ((100, 800), (900, 800), (900, 0)):
        square.lineTo(corner)
    square.closePath()
    font = FontBuilder(1000)
    font.setupGlyphOrder([".notdef", "letter"])
    font.setupCharacterMap({ord(letter): "letter"})
    font.setupGlyf({".notdef": TTGlyphPen(None).glyph(), "letter": square.glyph()})
    font.setupHorizontalMetrics({".notdef": (1000, 0), "letter": (1000, 100)})
    font.setupHorizontalHeader(ascent=900, descent=-100)
    font.setupNameTable({"familyName": "Only Chinese", "styleName": "Regular"})
    font.setupOS2(ulCodePageRange1=SIMPLIFIED_CHINESE)
    font.setupPost()
    font.save(path)


@contextmanager
def only_fonts_in(folder):
    def restart(**settings):
        pdfium.FPDF_DestroyLibrary()
        pdfium.FPDF_InitLibraryWithConfig(pdfium.FPDF_LIBRARY_CONFIG(version=2, **settings))

    folders = (ctypes.c_char_p * 2)(bytes(folder), None)
    restart(m_pUserFontPaths=ctypes.cast(folders, ctypes.POINTER(ctypes.POINTER(ctypes.c_char))))
    try:
        yield
    finally:
        restart()
