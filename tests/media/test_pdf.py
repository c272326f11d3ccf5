"""A PDF is read as a viewer shows it, or the result says what is missing."""

import io
import zlib

import numpy as np
import pypdfium2
import pytest
from PIL import Image, ImageFont

from engine import load_image
from engine.media.folders import media_in
from engine.media.images import read_picture
from engine.media.reading import preview
from engine.media.scrub import scrubbed
from engine.media.sources import media_item
from engine.protocol import InputError, View
from tests.support import documents
from tests.support.batches import rows_of
from tests.support.documents import BLUE, BOX, GREEN, RED, WHITE, form_with, pdf, stream, words
from tests.support.fonts import only_fonts_in, write_chinese_font
from tests.support.pictures import gap

TICK = "0 G 8 w 8 30 m 24 10 l 54 52 l S"


def notes(source):
    return " ".join(read_picture(media_item(source, "it"), 100_000).notes)


def field_of(source, box=BOX):
    """What is drawn inside a field, without its border."""
    return load_image(source).crop((2 * box[0] + 4, 604 - 2 * box[3], 2 * box[2] - 4, 596 - 2 * box[1]))


def ink_in(picture):
    return int((np.asarray(picture.convert("L")) < 128).sum())


def has_colour(picture, colour, at=(0.05, 0.05)):
    return np.abs(np.subtract(picture.getpixel((at[0] * picture.width, at[1] * picture.height)), colour)).max() < 8


@pytest.mark.parametrize("appearance", [True, False])
@pytest.mark.parametrize(("value", "box"), [("APPROVED", BOX), ("No 4711", (30, 20, 260, 90))])
def test_a_filled_field_has_as_much_ink_as_the_same_words_on_a_page(tmp_path, appearance, value, box):
    path = documents.filled_form(tmp_path, value=value, box=box, appearance=appearance)
    printed = ink_in(load_image(pdf(words(value, points=30))))
    assert (ink_in(field_of(path, box)), notes(path)) == (pytest.approx(printed, rel=0.1), "")


@pytest.mark.parametrize(
    "data",
    [
        form_with("/FT /Tx /V (PAID) /DA (/F1 30 Tf 0 g)", BOX),
        form_with("/FT /Tx /V (PAID) /DA (/F1 30 Tf 0 g) /AP << /N 7 0 R >>", BOX, ["/Tx BMC EMC"]),
        form_with("/FT /Tx /V (PAID) /DA (/F1 30 Tf 0 g) /AP ()", BOX),
        form_with("/FT /Tx /V (PAID) /DA (/F1 30 Tf 0 g)", BOX).replace(b"/AcroForm", b"/Whatever"),
        form_with("/FT /Ch /Ff 131072 /Opt [[(a) (DUE)] [(b) (PAID)]] /V (b) /DA (/F1 30 Tf 0 g)", BOX),
    ],
    ids=["nothing asks for it", "the blank form's appearance", "an emptied appearance", "merged", "a list"],
)
def test_a_value_shows_however_it_was_filled_in(data):
    printed = ink_in(load_image(pdf(words("PAID", points=30))))
    assert ink_in(field_of(data).crop((0, 0, 300, 112))) == pytest.approx(printed, rel=0.1)


@pytest.mark.parametrize(
    "field",
    [
        "/V /{0} /AS /{0} /AP << /N << /On 7 0 R /Off 8 0 R >> >>",
        "/V /{0} /AP << /N << /On 7 0 R /Off 8 0 R >> >>",
        "/V /{0} /AS /{0}",
        "/V /{0}",
        "/Ff 32768 /V /{0} /AS /{0}",
    ],
)
def test_a_box_is_ticked_only_if_it_is_on(field):
    on, off = (form_with("/FT /Btn " + field.format(state), BOX, [TICK, ""]) for state in ("On", "Off"))
    assert (ink_in(field_of(on)) > 100, ink_in(field_of(off))) == (True, 0)


def test_a_tick_and_a_seal_are_drawn_in_their_place_also_in_a_region(tmp_path):
    assert ink_in(field_of(documents.ticked_box(tmp_path))) > 2000
    assert gap(field_of(documents.signature_seal(tmp_path)), Image.new("RGB", (392, 112), RED)) < 2
    seal = documents.signature_seal(tmp_path, colour=GREEN, box=(300, 20, 380, 100))
    (part,) = read_picture(media_item(seal, "", View.of((520, 400, 160, 160))), 250_000).frames
    assert (has_colour(part, WHITE, (0.45, 0.5)), has_colour(part, GREEN, (0.55, 0.5))) == (True, True)


def test_a_hidden_field_stays_hidden():
    assert ink_in(field_of(form_with("/FT /Tx /V (PAID) /DA (/F1 30 Tf 0 g)", BOX).replace(b"/F 4", b"/F 2"))) == 0


def test_no_script_runs(monkeypatch):
    script = '<< /S /JavaScript /JS (event.value = "RAN"; this.getField("field").value = "RAN";) >>'
    field = "/FT /Tx /V (PAID) /DA (/F1 30 Tf 0 g)"
    scripted = form_with(f"{field} /AA << /F {script} /C {script} /PO {script} >>", BOX, form="/CO [6 0 R]")
    scripted = scripted.replace(b"/AcroForm", f"/OpenAction {script} /AcroForm".encode())
    # The usual build of pdfium has no JavaScript at all. One that has runs it only if it is given a platform.
    platforms, set_up = [], pypdfium2.raw.FPDFDOC_InitFormFillEnvironment

    def spy(document, settings):
        platforms.append(bool(settings.m_pJsPlatform))
        return set_up(document, settings)

    monkeypatch.setattr(pypdfium2.raw, "FPDFDOC_InitFormFillEnvironment", spy)
    assert load_image(scripted).tobytes() == load_image(form_with(field, BOX)).tobytes()
    assert platforms == [False, False]


@pytest.mark.parametrize(
    ("script", "text"), [("korean", "결제완료"), ("chinese", "支付成功"), ("japanese", "支払い"), ("chinese", "付")]
)
def test_text_in_a_font_that_is_left_to_the_viewer_is_drawn_or_warned_of(tmp_path, script, text):
    path = documents.font_not_embedded(tmp_path, text=text, script=script)
    assert (ink_in(load_image(path)) > 0) != (documents.SCRIPTS[script][0] in notes(path))


def in_font(font, content="BT /F2 40 Tf 20 140 Td (AB) Tj ET", more=(), **parts):
    return pdf(content, fonts="/F2 6 0 R", more=[f"<< /Type /Font {font} >>", *more], **parts)


# Letters of Thai and Devanagari, which the stand-ins for an unknown font lack on every machine.
ABSENT = "/Subtype /TrueType /BaseFont /Absent /Encoding << /Differences [65 /uni0E01 /uni0915] >>"
NESTED = stream(
    "BT /F2 40 Tf 20 20 Td (AB) Tj ET", "/Subtype /Form /BBox [0 0 200 60] /Resources << /Font << /F2 6 0 R >> >>"
)
FIELD = "<< /Subtype /Widget /FT /Tx /T (a) /V (AB) /F 4 /Rect [100 100 300 160] /AP << /N 7 0 R >> >>"
BY_NUMBER = "<< /Subtype /CIDFontType2 /BaseFont /Absent /CIDSystemInfo << /Registry (Adobe) /Ordering (Identity) >> >>"


@pytest.mark.parametrize(
    "data",
    [
        in_font(ABSENT),
        in_font(ABSENT, words("Total") + "BT /F2 40 Tf 20 140 Td (12 A) Tj ET"),
        in_font(ABSENT, "/X Do", [NESTED], resources="/XObject << /X 7 0 R >>"),
        in_font(ABSENT, "", [NESTED, FIELD], page="/Annots [8 0 R]"),
        in_font(
            "/Subtype /Type0 /BaseFont /Absent /Encoding /Identity-H /DescendantFonts [7 0 R]",
            "BT /F2 40 Tf 20 140 Td <00240025> Tj ET",
            [BY_NUMBER],
        ),
    ],
    ids=["alone", "among other text", "in a nested drawing", "in a field", "glyphs by number"],
)
def test_a_missing_font_is_named(data):
    assert 'its font "Absent" is neither in the file nor on this machine' in notes(data)


@pytest.mark.parametrize("drawn", ["", "/AP << /N 7 0 R >>"], ids=["no appearance", "an empty one"])
def test_the_warning_about_a_value_names_no_font_that_the_file_does_not(drawn):
    value = "<FEFF5DF2627951C69FFFABFF>"  # Chinese, and a place in Unicode that no font fills
    data = form_with(f"/FT /Tx /V {value} /DA (/F1 30 Tf 0 g) {drawn}", BOX, ["/Tx BMC EMC"], "/NeedAppearances true")
    assert notes(data).startswith("A value in the form of it is missing or wrong") and '"' not in notes(data)


def test_a_value_in_a_script_that_its_field_lacks_is_drawn_or_warned_of():
    data = form_with("/FT /Tx /V <FEFF652F4ED8> /DA (/F1 30 Tf 0 g)", BOX, form="/NeedAppearances true")
    assert (ink_in(field_of(data)) > 0) != ("is missing" in notes(data))


def filled_with(value, field="/FT /Tx /V {}", drawings=()):
    return form_with(field.format(f"<FEFF{value.encode('utf-16-be').hex()}>") + " /DA (/F1 20 Tf 0 g)", BOX, drawings)


@pytest.mark.parametrize("field", ["/FT /Tx /V {}", "/FT /Ch /Ff 131072 /Opt [[(a) {}]] /V (a)"], ids=["text", "list"])
@pytest.mark.parametrize("value", ["ሰላም", "Name: ཀཁག"])
def test_a_value_whose_letters_are_left_out_is_warned_of(value, field):
    assert notes(filled_with(value, field)).startswith("A value in the form of it is missing or wrong")


def test_a_value_that_is_drawn_or_is_not_meant_to_be_gets_no_warning():
    for data in [
        filled_with("Zoë “½ µ”\u00a0€\r\n"),
        filled_with("ሰላም", "/FT /Tx /Ff 8192 /V {}"),
        filled_with("ሰላም").replace(b"/F 4", b"/F 2"),
        filled_with("ሰላም", "/FT /Tx /V {} /AP << /N 7 0 R >>", [words("Selam", 4, 15)]),
        filled_with("ሰላም", "/FT /Ch /Ff 131072 /Opt [[{0} (Selam)]] /V {0}"),
    ]:
        assert notes(data) == ""


@pytest.mark.parametrize(("value", "is_drawn"), [("“", True), ("—’…", True), ("支", True), ("付", False), ("ź", False)])
def test_a_chinese_font_without_punctuation_is_warned_of_only_where_a_letter_is_lost(tmp_path, value, is_drawn):
    write_chinese_font(tmp_path / "chinese.ttf", "支")
    with only_fonts_in(tmp_path):
        assert (ink_in(field_of(filled_with(value))) > 0, notes(filled_with(value)) == "") == (is_drawn, is_drawn)


def standard_fonts():
    latin = bytes([9, 10, *range(32, 127), *range(145, 153), 128, *range(160, 256)])
    styles = [
        f"{family}{style}" for family in ("Helvetica", "Courier") for style in ("", "-Bold", "-Oblique", "-BoldOblique")
    ]
    for name in [*styles, "Times-Roman", "Times-Bold", "Times-Italic", "Times-BoldItalic", "Calibri"]:
        yield f"/Subtype /Type1 /BaseFont /{name} /Encoding /WinAnsiEncoding", latin
    for name in ("Symbol", "ZapfDingbats"):
        yield f"/Subtype /Type1 /BaseFont /{name}", bytes([*range(32, 127), *range(161, 240), *range(241, 255)])


@pytest.mark.parametrize(("font", "text"), list(standard_fonts()), ids=lambda value: str(value)[26:45])
def test_the_standard_fonts_and_latin_in_any_other_get_no_warning(font, text):
    assert notes(in_font(font, f"BT /F2 3 Tf 5 140 Td <{text.hex()}> Tj ( ) Tj ET")) == ""


def test_embedded_drawn_and_invisible_text_gets_no_warning():
    embedded = ABSENT + " /FontDescriptor << /FontName /Absent /Flags 32 /FontFile2 7 0 R >>"
    drawn = "/Subtype /Type3 /FontBBox [0 0 1 1] /FontMatrix [1 0 0 1 0 0] /FirstChar 65 /LastChar 66 /Widths [1 1]"
    drawn += " /Encoding << /Differences [65 /x1 /x1] >> /CharProcs << /x1 7 0 R >>"
    text = "BT /F2 40 Tf 20 140 Td (AB) Tj ET"
    for data in [
        in_font(embedded, more=[stream(ImageFont.load_default(10).font_bytes)]),
        in_font(drawn, more=[stream("1 0 d0 0 0 1 1 re f")]),
        in_font(ABSENT, f"3 Tr {text}"),
        in_font(ABSENT, f"/Clear gs {text}", resources="/ExtGState << /Clear << /ca 0 >> >>"),
        in_font(ABSENT, words("The font is listed, and never used")),
    ]:
        assert notes(data) == ""


def test_a_dynamic_xfa_form_is_warned_of_and_a_static_one_is_read(tiny, tmp_path, caplog):
    dynamic = documents.xfa_form(tmp_path)
    assert any("the form itself was not read" in warning for warning in tiny.ask(dynamic, "", ["A"]).warnings)
    config = stream("<config><acrobat><acrobat7><dynamicRender>required</dynamicRender></acrobat7></acrobat></config>")
    assert "XFA" in notes(pdf(words("Wait"), catalog="/AcroForm << /Fields [] /XFA [(config) 6 0 R] >>", more=[config]))
    static = form_with("/FT /Tx /V (PAID) /DA (/F1 30 Tf 0 g)", BOX, ["<xdp:xdp/>"], "/XFA 7 0 R")
    assert (notes(static), ink_in(field_of(static)) > 0) == ("", True)
    assert notes(dynamic.read_bytes().replace(b"NeedsRendering true ", b"NeedsRendering false")) == ""


def with_packed_catalog(catalog):
    """As Acrobat saves a file: the catalog is in a compressed stream of objects, so no search of the bytes finds it."""
    bodies = {
        2: b"<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        3: b"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 400 300] >>",
        4: stream("a,b", "/Type /EmbeddedFile"),
        5: stream(
            zlib.compress(f"1 0 << /Type /Catalog /Pages 2 0 R {catalog} >>".encode()),
            "/Type /ObjStm /N 1 /First 4 /Filter /FlateDecode",
        ),
    }
    file, table = io.BytesIO(), b"\0\0\0\0\x02\0\x05\0"
    file.write(b"%PDF-1.7\n")
    for number, body in bodies.items():
        table += b"\x01" + file.tell().to_bytes(2) + b"\0"
        file.write(b"%d 0 obj\n%s\nendobj\n" % (number, body))
    table += b"\x01" + file.tell().to_bytes(2) + b"\0"
    index = stream(table, "/Type /XRef /W [1 2 1] /Size 7 /Root 1 0 R")
    file.write(b"6 0 obj\n%s\nendobj\nstartxref\n%d\n%%%%EOF\n" % (index, file.tell()))
    return file.getvalue()


def test_a_portfolio_is_warned_of_and_a_pdf_with_an_attachment_is_not(tmp_path):
    portfolio = documents.portfolio(tmp_path)
    attached = "/Names << /EmbeddedFiles << /Names [(a.csv) << /F (a.csv) /EF << /F 4 0 R >> >>] >> >>"
    for source in (portfolio, with_packed_catalog(f"/Collection << /View /D >> {attached}")):
        assert "is a PDF portfolio, and the files in it were not read" in notes(source)
    holder = pypdfium2.PdfDocument(pdf(words("See /Collection")))
    holder.new_attachment("bundle.pdf").set_data(portfolio.read_bytes())
    holder.save(tmp_path / "holder.pdf")
    assert (notes(tmp_path / "holder.pdf"), notes(with_packed_catalog(attached))) == ("", "")


@pytest.mark.parametrize("count", [1, 800, 1024])
def test_junk_before_the_header_is_passed_over_whatever_the_file_is_called(tmp_path, count):
    paths = [documents.junk_before_header(tmp_path, name, count) for name in ("a.pdf", "download")]
    paths.append(documents.put(tmp_path, "like a stream", b"G" * count + pdf(f"{documents.ink(RED)} 0 0 400 300 re f")))
    documents.put(tmp_path, "notes.txt", b"A PDF starts with %PDF-1.7\nand goes on.")
    assert media_in(str(tmp_path)) == paths
    assert [has_colour(load_image(path), RED) for path in paths] == [True] * 3


@pytest.mark.parametrize("count", [1025, 2040, 2046, 100_000])
def test_more_junk_than_viewers_allow_is_named_as_the_cause(tmp_path, count):
    with pytest.raises(InputError, match=f"a PDF starts in it only after {count:,} bytes of something else"):
        load_image(documents.junk_before_header(tmp_path, count=count))


@pytest.mark.parametrize(
    ("size", "colour", "kind"), [((9248, 6936), RED, "JPEG"), ((200_000, 90_000), BLUE, "JPEG2000")]
)
def test_a_huge_page_is_read_at_every_door(tiny, jevlens, tmp_path, size, colour, kind):
    path = documents.photo_as_page(tmp_path, size=size, colour=colour, kind=kind)
    middle = View.of((size[0] - 200, size[1] - 200, 400, 400))
    shown = preview(media_item(path), 400)
    assert (has_colour(shown.picture, colour), shown.full_size) == (True, (2 * size[0], 2 * size[1]))
    assert has_colour(read_picture(media_item(path, "", middle), 10_000).frames[0], WHITE)
    whole, part = (
        load_image(scrubbed(media_item(path, "", view), tmp_path / "copy").path) for view in (View(), middle)
    )
    assert (has_colour(whole, colour), has_colour(part, WHITE)) == (True, True)
    assert whole.width * whole.height < 40_000_000
    assert "q1" in tiny.ask(path, "", ["A"], region=middle.region).answers
    assert jevlens("batch", path, "-q", "A", "-o", tmp_path / "out.csv").code == 0
    assert [(row["error"], bool(row["A"])) for row in rows_of(tmp_path / "out.csv")] == [("", True)]
