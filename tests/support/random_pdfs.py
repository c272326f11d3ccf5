"""PDFs with layers, forms, annotations and rotations, in which all that a viewer hides is red and says SECRET."""

import random

from .documents import stream

FONT = "/Font << /F1 3 0 R >>"
SHARED = "4 0 R"  # resources, which some programs give to every page and drawing alike
OFF_BY = ("list", "base state", "view state")


class Objects(list):
    def add(self, body):
        """Returns a reference to it."""
        self.append(body)
        return f"{len(self)} 0 R"

    def to_bytes(self):
        out, places = bytearray(b"%PDF-1.7\n"), []
        for number, body in enumerate(self, 1):
            places.append(len(out))
            out += b"%d 0 obj\n%s\nendobj\n" % (number, body.encode() if isinstance(body, str) else body)
        table = b"".join(b"%010d 00000 n \n" % at for at in places)
        end = f"trailer\n<< /Size {len(self) + 1} /Root 1 0 R >>\nstartxref\n{len(out)}\n%%EOF\n".encode()
        return bytes(out) + b"xref\n0 %d\n0000000000 65535 f \n" % (len(self) + 1) + table + end


def random_pdf(seed, pages=2):
    """Each page has OWN and its number on it, in a drawing that the resources of all its pages name."""
    chance = random.Random(seed)
    objects = Objects(["", "", "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>", ""])
    off_by = chance.choice(OFF_BY)
    usage = "/Usage << /View << /ViewState /OFF >> >>" if off_by == "view state" else ""
    on, off = objects.add("<< /Type /OCG /Name (Plan) >>"), objects.add(f"<< /Type /OCG /Name (Notes) {usage} >>")
    config = f"/BaseState /OFF /ON [{on}]" if off_by == "base state" else f"/OFF [{off}]"
    both = objects.add(f"<< /Type /OCMD /OCGs [{on} {off}] /P /AllOn >>")
    either = objects.add(f"<< /Type /OCMD /VE [/Or {off} [/Not {off}]] >>")
    layers = f"/Properties << /On {on} /Off {off} /Both {both} /Either {either} >>"

    def mark(is_hidden):
        x, y = chance.randrange(20, 200), chance.randrange(150, 260)
        colour, text = ("1 0 0", "SECRET") if is_hidden else ("0 0.5 1", "Shown")
        shapes = [f"{x} {y} 40 20 re f", f"BT /F1 18 Tf {x} {y} Td ({text}) Tj ET"]
        return f"q {colour} rg {chance.choice(shapes)} Q"

    attached = objects.add(stream("SECRET"))
    own_resources = f"<< {FONT} {layers} >> /AF [<< /EF << /F {attached} >> >>]"

    def form(content, layer=""):
        entries = f"/Subtype /Form /BBox [0 0 300 300] {layer} /Resources {chance.choice([SHARED, own_resources])}"
        return objects.add(stream(content, entries))

    drawings = {f"Own{page}": form(f"BT /F1 14 Tf 10 280 Td (OWN{page}) Tj ET") for page in range(1, pages + 1)}
    drawings |= {"Hidden": form(mark(True), f"/OC {off}"), "Secret": form(mark(True))}
    drawings["Mixed"] = form(f"{mark(False)} /OC /Off BDC {mark(True)} EMC")
    named = " ".join(f"/{name} {reference}" for name, reference in drawings.items())
    tiling = "/PatternType 1 /PaintType 1 /TilingType 1 /BBox [0 0 300 300] /XStep 300 /YStep 300"
    hidden = f"/OC /Off BDC {mark(True)} /Secret Do EMC 0 1 1 rg 0 0 300 300 re f"
    pattern = f"/Pattern << /Tiles {objects.add(stream(hidden, f'{tiling} /Resources {SHARED}'))} >>"
    group = form("1 g 0 0 300 300 re f", "/Group << /S /Transparency /CS /DeviceGray >>")
    mask = f"/ExtGState << /Masked << /SMask << /S /Luminosity /G {group} >> >> >>"
    glyph = objects.add(stream("10 0 d0 0 0 10 10 re f"))
    drawn_font = objects.add(
        "<< /Type /Font /Subtype /Type3 /FontBBox [0 0 10 10] /FontMatrix [0.1 0 0 0.1 0 0] /FirstChar 97 /LastChar 97 "
        f"/Widths [10] /Encoding << /Differences [97 /a] >> /CharProcs << /a {glyph} >> /Resources {SHARED} >>"
    )
    objects[3] = f"<< /Font << /F1 3 0 R /F#202 {drawn_font} >> {layers} {pattern} {mask} /XObject << {named} >> >>"
    parts = [
        lambda: f"/OC /On BDC {mark(False)} EMC",
        lambda: f"/OC /Either BDC {mark(False)} EMC",
        lambda: f"/OC /Off BDC /Span BMC {mark(True)} EMC {mark(True)} EMC",
        lambda: f"/OC /Both BDC {mark(True)} EMC",
        lambda: "/OC /Off BDC /Secret Do EMC",
        lambda: "/Hidden Do",
        lambda: "q /Masked gs 100 100 20 20 re f Q",
        lambda: "BT /F#202 12 Tf 140 100 Td (a) Tj ET",
        lambda: "q /Pattern cs /Tiles scn 260 260 30 30 re f Q",
        lambda: "/Mixed Do",
        lambda: "/OC /Off BDC 0 0.6 0 rg 0 0 1 1 re f EMC 250 200 20 20 re f 0 g",  # its colour outlasts it
        lambda: "BT /F1 12 Tf 20 135 Td (A) Tj /OC /Off BDC ( aside ) Tj EMC (word) Tj ET",  # and so does its width
    ]

    elsewhere = objects.add("<< /Subtype /Text /Contents (SECRET) >>")

    def annotations(page):
        value, look = f"Name {seed} {page}", lambda content: f"/AP << /N {form(content)} >>"
        field = f"/Subtype /Widget /F 4 /FT /Tx /T (name{page}) /DA (/F1 16 Tf 0 g) /Rect [20 20 160 45] /V ({value})"
        drawn = objects.add(
            stream(f"BT /F1 16 Tf 2 6 Td ({value}) Tj ET", f"/BBox [0 0 140 25] /Resources << {FONT} >>")
        )
        tick = objects.add(stream("2 2 16 16 re f", "/BBox [0 0 20 20]"))
        box = f"/Subtype /Widget /F 4 /FT /Btn /T (box{page}) /Rect [180 20 200 40] /AP << /N << /Yes {tick} >> >>"
        square = "/Subtype /Square /Rect [210 60 290 120]"
        chosen = [
            field + chance.choice(["", f"/AP << /N {drawn} >>", look("/Tx BMC EMC")]),
            box + chance.choice(["/V /Yes /AS /Yes", "/V /Yes", "/V /Off /AS /Off"]),
            f"/Subtype /Widget /F 2 /FT /Tx /T (unseen{page}) /V (SECRET) /Rect [20 60 160 85] {look(mark(True))}",
            f"{square} /F 4 /Contents (A remark) {look('0 1 0 rg 0 0 300 300 re f')}",
            f"{square} /F {chance.choice([2, 32])} /Contents (SECRET) {look('1 0 0 rg 0 0 300 300 re f')}",
            f"{square} /OC {off} /Contents (SECRET) {look('1 0 0 rg 0 0 300 300 re f')}",
            f"/Subtype /Stamp /Rect [0 0 300 300] {look(f'/OC /Off BDC {mark(True)} EMC 5 5 9 9 re f')}",
            f"/Subtype /FileAttachment /Rect [5 60 15 70] {look('0 0 300 300 re f')} /FS << /EF << /F {attached} >> >>",
            f"/Subtype /Square /Rect [0 90 9 99] {look('')} /IRT {elsewhere}",
            "/Subtype /Link /Border [0 0 0] /Rect [0 0 9 9] /A << /S /URI /URI (https://example.com/) >>",
        ]
        return [(objects.add(f"<< /Type /Annot {one} >>"), one) for one in chosen if chance.random() < 0.6]

    kids, fields = [], []
    for page in range(1, pages + 1):
        content = objects.add(stream(" ".join([f"/Own{page} Do", *(part() for part in chance.sample(parts, 5))])))
        own = annotations(page)
        fields += [reference for reference, body in own if "/Widget" in body]
        frame = f"/Rotate {chance.choice([0, 90, 180, 270])}" + chance.choice(["", " /CropBox [5 5 295 298]"])
        listed = " ".join(reference for reference, _ in own)
        kids.append(objects.add(f"<< /Type /Page /Parent 2 0 R /Contents {content} /Annots [{listed}] {frame} >>"))
    acroform = f"/AcroForm << /Fields [{' '.join(fields)}] /DR {SHARED} /NeedAppearances true >>"
    objects[0] = (
        f"<< /Type /Catalog /Pages 2 0 R /OCProperties << /OCGs [{on} {off}] /D << {config} >> >> {acroform} >>"
    )
    shared = f"/MediaBox [0 0 300 300] /Resources {SHARED}"
    objects[1] = f"<< /Type /Pages /Kids [{' '.join(kids)}] /Count {pages} {shared} >>"
    return objects.to_bytes()
