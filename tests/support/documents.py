"""Small PDFs, photo libraries, web pages and labels of kinds that people have reported against other tools.

Each maker writes one input into a folder and returns its path. Its docstring gives the right result.
"""

import base64
import io
import os
from pathlib import Path

from PIL import Image, ImageDraw

RED, GREEN, BLUE, YELLOW, WHITE = (220, 30, 30), (30, 180, 60), (30, 60, 220), (240, 220, 30), (255, 255, 255)


def stream(data, entries=""):
    data = data.encode("latin-1") if isinstance(data, str) else data
    return f"<< {entries} /Length {len(data)} >>\nstream\n".encode() + data + b"\nendstream"


def pdf(content, size=(400, 300), page="", catalog="", resources="", fonts="", more=(), trailer=""):
    """A page. Objects: 1 catalog, 2 pages, 3 page, 4 content, 5 Helvetica (/F1), and `more` from 6 on."""
    objects = [
        f"<< /Type /Catalog /Pages 2 0 R {catalog} >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 {size[0]} {size[1]}] /Contents 4 0 R "
        f"/Resources << /Font << /F1 5 0 R {fonts} >> {resources} >> {page} >>",
        stream(content),
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>",
        *more,
    ]
    out, places = bytearray(b"%PDF-1.7\n%\xe2\xe3\xcf\xd3\n"), []
    for number, body in enumerate(objects, 1):
        places.append(len(out))
        out += b"%d 0 obj\n%s\nendobj\n" % (number, body.encode("latin-1") if isinstance(body, str) else body)
    table, count = len(out), len(objects) + 1
    out += b"xref\n0 %d\n0000000000 65535 f \n" % count + b"".join(b"%010d 00000 n \n" % at for at in places)
    return bytes(out) + f"trailer\n<< /Size {count} /Root 1 0 R {trailer} >>\nstartxref\n{table}\n%%EOF\n".encode()


def ink(colour):
    return " ".join(f"{part / 255:.3f}" for part in colour) + " rg"


def words(text, x=20, y=260, points=16):
    return f"0 g BT /F1 {points} Tf {x} {y} Td ({text}) Tj ET\n"


def scene(colour, size=(320, 240), step=0):
    """A ground of one colour, a white disc in the middle, and a small mark that moves with `step`."""
    picture, radius = Image.new("RGB", size, colour), min(size) // 4
    draw, x, y = ImageDraw.Draw(picture), size[0] // 2, size[1] // 2
    draw.ellipse((x - radius, y - radius, x + radius, y + radius), fill=WHITE)
    draw.rectangle((step * 4 % size[0], size[1] - 10, step * 4 % size[0] + 8, size[1]), fill=(0, 0, 0))
    return picture


def encoded(picture, kind, **options):
    picture.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def put(folder, name, data):
    path = Path(folder, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


BOX = (100, 100, 300, 160)  # of a form's field, in points from the bottom left of a 400x300 page


def form_with(field, box, drawings=(), form=""):
    size = f"{box[2] - box[0]} {box[3] - box[1]}"
    frame = f"/Type /XObject /Subtype /Form /BBox [0 0 {size}] /Resources << /Font << /F1 5 0 R >> >>"
    widget = f"<< /Type /Annot /Subtype /Widget /P 3 0 R /F 4 /T (field) /Rect [{' '.join(map(str, box))}] {field} >>"
    return pdf(
        words("Application"),
        page="/Annots [6 0 R]",
        catalog=f"/AcroForm << /Fields [6 0 R] /DA (/F1 0 Tf 0 g) /DR << /Font << /F1 5 0 R >> >> {form} >>",
        more=[widget, *(stream(drawing, frame) for drawing in drawings)],
    )


def filled_form(folder, name="filled-form.pdf", value="APPROVED", box=BOX, appearance=True):
    """A text field that was filled in. Without `appearance` the viewer must draw it.

    Right: `value` is on the page."""
    field = f"/FT /Tx /V ({value}) /DA (/F1 30 Tf 0 g)"
    if not appearance:
        return put(folder, name, form_with(field, box, form="/NeedAppearances true"))
    return put(folder, name, form_with(field + " /AP << /N 7 0 R >>", box, [f"/Tx BMC {words(value, 4, 15, 30)} EMC"]))


def ticked_box(folder, name="ticked-box.pdf", box=BOX):
    """A checkbox that is on. Right: the tick is on the page."""
    field = "/FT /Btn /V /Yes /AS /Yes /AP << /N << /Yes 7 0 R /Off 8 0 R >> >>"
    return put(folder, name, form_with(field, box, ["0 G 8 w 8 30 m 24 10 l 54 52 l S", ""]))


def signature_seal(folder, name="signature-seal.pdf", colour=RED, box=BOX):
    """A seal that is a signature field's appearance. Right: `box` has `colour`."""
    seal = f"{ink(colour)} 0 0 {box[2] - box[0]} {box[3] - box[1]} re f"
    field = "/FT /Sig /V << /Type /Sig /Filter /Adobe.PPKLite >> /AP << /N 7 0 R >>"
    return put(folder, name, form_with(field, box, [seal], "/SigFlags 3"))


SCRIPTS = {
    "korean": ("HYSMyeongJo-Medium", "UniKS-UCS2-H", "Korea1"),
    "chinese": ("STSong-Light", "UniGB-UCS2-H", "GB1"),
    "japanese": ("HeiseiMin-W3", "UniJIS-UCS2-H", "Japan1"),
}


def font_not_embedded(folder, name="font-not-embedded.pdf", text="결제완료", script="korean", points=60):
    """Text in a standard CJK font that is left to the viewer.

    It matters where the machine has no font for the script. Right: the text, or a warning."""
    font, encoding, order = SCRIPTS[script]
    more = [
        f"<< /Type /Font /Subtype /Type0 /BaseFont /{font} /Encoding /{encoding} /DescendantFonts [7 0 R] >>",
        f"<< /Type /Font /Subtype /CIDFontType0 /BaseFont /{font} /DW 1000 /FontDescriptor 8 0 R "
        f"/CIDSystemInfo << /Registry (Adobe) /Ordering ({order}) /Supplement 2 >> >>",
        f"<< /Type /FontDescriptor /FontName /{font} /Flags 6 /FontBBox [0 -200 1000 900] /ItalicAngle 0 "
        "/Ascent 880 /Descent -120 /CapHeight 880 /StemV 80 >>",
    ]
    content = f"BT /F2 {points} Tf 20 140 Td <{text.encode('utf-16-be').hex()}> Tj ET"
    return put(folder, name, pdf(content, fonts="/F2 6 0 R", more=more))


def xfa_form(folder, name="xfa-form.pdf", value="APPROVED", notice="This form needs another viewer."):
    """A dynamic XFA form, whose only page is a stand-in.

    Right: a warning or an error that says that the form itself was not read."""
    xml = (
        '<xdp:xdp xmlns:xdp="http://ns.adobe.com/xdp/"><template xmlns="http://www.xfa.org/schema/xfa-template/3.3/">'
        '<subform name="form" layout="tb"><pageSet><pageArea><contentArea w="400pt" h="300pt"/>'
        '<medium short="300pt" long="400pt" orientation="landscape"/></pageArea></pageSet>'
        f'<field name="state" w="200pt" h="60pt"><ui><textEdit/></ui><value><text>{value}</text></value></field>'
        "</subform></template></xdp:xdp>"
    )
    catalog = "/NeedsRendering true /AcroForm << /Fields [] /XFA 6 0 R >>"
    return put(folder, name, pdf(words(notice), catalog=catalog, more=[stream(xml)]))


def portfolio(folder, name="portfolio.pdf", colours=(RED, BLUE), notice="Open this bundle in another viewer."):
    """A PDF portfolio: a stand-in cover, and a document inside for each colour.

    Right: their pages, or a warning or an error that says that they were not read."""
    more, names = [], ""
    for i, colour in enumerate(colours):
        names += f"(part{i}.pdf) {6 + 2 * i} 0 R "
        more.append(f"<< /Type /Filespec /F (part{i}.pdf) /UF (part{i}.pdf) /EF << /F {7 + 2 * i} 0 R >> >>")
        more.append(stream(pdf(f"{ink(colour)} 0 0 400 300 re f"), "/Type /EmbeddedFile /Subtype /application#2Fpdf"))
    catalog = f"/Collection << /Type /Collection /View /T >> /Names << /EmbeddedFiles << /Names [{names}] >> >>"
    return put(folder, name, pdf(words(notice), catalog=catalog, more=more))


def junk_before_header(folder, name="long-junk.pdf", count=800, colour=RED):
    """A PDF after `count` bytes of something else. Viewers allow 1,024 bytes.

    Right: a page of `colour`."""
    junk = (b"X-Exported-By: billing\r\n" * count)[: count - 1] + b"\n"
    return put(folder, name, junk + pdf(f"{ink(colour)} 0 0 400 300 re f"))


def photo_as_page(folder, name="photo-as-page.pdf", size=(9248, 6936), colour=RED, kind="JPEG"):
    """A 64-megapixel photo's size, at one point to a pixel.

    Right: a page of `colour`, since it is drawn at the budget anyway."""
    decoder = "/DCTDecode /ColorSpace /DeviceRGB /BitsPerComponent 8" if kind == "JPEG" else "/JPXDecode"
    photo = stream(encoded(scene(colour), kind), f"/Subtype /Image /Width 320 /Height 240 /Filter {decoder}")
    content = f"{size[0]} 0 0 {size[1]} 0 0 cm /I Do"
    return put(folder, name, pdf(content, size, resources="/XObject << /I 6 0 R >>", more=[photo]))


# Plain 320x240 pictures, made once with libjxl.
JXL = {
    RED: "/wr7QCQIBAEAoABLGIsVANSIQRvjHkAEmIWJ4+Jl4mXiZUjReejxmBUM7MJ84+IB5y8e",
    GREEN: "/wr7QCQIBAEArABLGIsVANSIQRvjHsABmMY3IFDnwlf3uHeTDkUOsA79/0ky7MJ8XDzg/MUD",
    BLUE: "/wr7QCQIBAEArABLGIsVANSIQRvjHmAIYBrfgECdC1/d495NOhR5wTr0/yfJsAvzcfGA8xcP",
}


def jpeg_xl(folder, name="library/photo.jxl", colour=RED, boxed=True):
    """A picture in JPEG XL. `colour` is a key of JXL.

    Right: a row for it, with answers or with an error that names JPEG XL. Never "damaged"."""
    data = base64.b64decode(JXL[colour])
    head = b"\0\0\0\x0cJXL \r\n\x87\n\0\0\0\x14ftypjxl \0\0\0\0jxl " + (len(data) + 8).to_bytes(4, "big") + b"jxlc"
    return put(folder, name, head + data if boxed else data)


def jpeg_2000(folder, name="library/scan.jp2", colour=GREEN, size=(320, 240)):
    """An archive's scan. Right: a row for it, with answers or an error that names JPEG 2000."""
    return put(folder, name, encoded(scene(colour, size), "JPEG2000"))


def apple_library(folder, name="library/Photos Library.photoslibrary", colours=(RED, BLUE), size=(640, 480)):
    """Each original has two smaller copies under `resources`. Right: a row for each original."""
    for i, colour in enumerate(colours):
        key, photo = f"{i:X}1111111-2222-4333-8444-555555555555", scene(colour, size)
        put(folder, f"{name}/originals/{i:X}/{key}.jpeg", encoded(photo, "JPEG"))
        put(folder, f"{name}/resources/derivatives/{i:X}/{key}_1_105_c.jpeg", encoded(photo.reduce(2), "JPEG"))
        put(folder, f"{name}/resources/derivatives/masters/{i:X}/{key}_4_5005_c.jpeg", encoded(photo.reduce(4), "JPEG"))
    put(folder, f"{name}/database/Photos.sqlite", b"")
    return Path(folder, name)


def old_encoding_name(folder, name="library/Zürich.jpg", encoding="latin-1", colour=YELLOW):
    """A name whose bytes are not UTF-8. Right: `find -0` prints a path that exists."""
    return put(folder, os.fsdecode(name.encode(encoding)), encoded(scene(colour), "JPEG"))


def dense_screen(folder, name="dense-screen.html", box=(200, 120, 160, 60), colour=RED, ground=BLUE):
    """A page with one coloured box. Open it with a device scale factor of 2 or 3, and ask about the page with
    region=page.locator("#it").bounding_box(). Right: the model sees `colour`, not `ground`."""
    place = "left:{}px;top:{}px;width:{}px;height:{}px".format(*box)
    html = (
        f'<body style="background:rgb{ground}"><div id="it" style="position:absolute;{place};background:rgb{colour}">'
    )
    return put(folder, name, f"<!doctype html>{html}</div>".encode())


def pandas_labels(folder, name="labels/pandas.csv", labels=(1, 0, None, 1), question="The ground is red"):
    """One empty cell makes pandas write 1.0 and 0.0. It is no batch result.

    Right: every label that is not None counts."""
    rows = [f"file,{question}"]
    for i, label in enumerate(labels):
        put(Path(folder, name).parent, f"{i}.png", encoded(scene(RED if label else BLUE, step=i), "PNG"))
        rows.append(f"{i}.png,{'' if label is None else float(label)}")
    return put(folder, name, "\n".join([*rows, ""]).encode())
