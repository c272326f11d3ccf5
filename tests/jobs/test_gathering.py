"""A gathered page looks like the page that was judged, in pdfium and in poppler, and holds nothing that it hid."""

import io
import os
import random
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pikepdf
import pytest
from PIL import Image, ImageDraw, ImageFilter

from engine import load_image
from engine.cli.find_outputs import Outputs
from engine.exports.matches import write_pdf
from engine.jobs.findings import Match
from engine.media.pictures import Picture, read_facts
from tests.support.documents import pdf, words
from tests.support.libraries import dog
from tests.support.places import public_data, unavailable
from tests.support.random_pdfs import random_pdf


def gathered(pages, path):
    """`pages` are pairs of a file and a page's number."""
    found = [Picture(str(file), str(file), page, read_facts(str(file)).digest) for file, page in pages]
    write_pdf([Match(one, (1.0,)) for one in found], path)
    return path


def in_poppler(path, page):
    if not shutil.which("pdftoppm"):
        unavailable("poppler is not installed")
    command = ["pdftoppm", "-cropbox", "-r", "144", "-f", str(page), "-l", str(page), path]
    return Image.open(io.BytesIO(subprocess.run(command, capture_output=True, check=True).stdout))


def assert_alike(judged, path, page):
    """The two smooth their text in other ways, and have other fonts. A missing word or tick is a gap of over 50."""
    for drawn, most in ((load_image(f"{path}#page={page}"), 8), (in_poppler(path, page), 35)):
        assert np.abs(np.subtract(drawn.size, judged.size)).max() <= 1
        pair = [one.crop((0, 0, *judged.size)).filter(ImageFilter.BoxBlur(8)) for one in (judged, drawn)]
        assert np.abs(np.asarray(pair[0], int) - np.asarray(pair[1], int)).max() <= most


def all_that_it_holds(path):
    with pikepdf.open(path) as document:
        return path.read_bytes() + b"".join(
            one.read_bytes() for one in document.objects if isinstance(one, pikepdf.Stream)
        )


@pytest.mark.parametrize("seed", range(12))
def test_random_pages_with_layers_forms_annotations_and_rotations(tmp_path, seed):
    chance, pages = random.Random(seed), []
    for number in range(3):
        (file := tmp_path / f"{number}.pdf").write_bytes(random_pdf(3 * seed + number, pages=3))
        pages += [(file, page) for page in sorted(chance.sample([1, 2], chance.randint(1, 2)))]
    path = gathered(pages, tmp_path / "found.pdf")
    for place, (file, page) in enumerate(pages, 1):
        assert_alike(load_image(f"{file}#page={page}"), path, place)
    held = all_that_it_holds(path)
    assert b"(OWN" in held and b"SECRET" not in held and b"OWN3" not in held
    assert not any(f"Name {3 * seed + number} 3".encode() in held for number in range(3))


def test_a_public_filled_form(tmp_path):
    files = sorted(public_data("formats/pdf").glob("*.pdf"))
    path = gathered([(file, 1) for file in files], tmp_path / "found.pdf")
    assert files
    for place, file in enumerate(files, 1):
        assert_alike(load_image(file), path, place)


def test_a_pdf_that_only_forbids_editing_and_one_with_junk_before_it_are_gathered(tmp_path):
    with pikepdf.open(io.BytesIO(pdf(words("Locked")))) as document:
        document.save(tmp_path / "a.pdf", encryption=pikepdf.Encryption(owner="owner", user=""))
    (tmp_path / "b.pdf").write_bytes(b"junk " * 100 + pdf(words("After junk")))
    path = gathered([(tmp_path / name, 1) for name in ("a.pdf", "b.pdf")], tmp_path / "found.pdf")
    for place, name in enumerate(("a.pdf", "b.pdf"), 1):
        assert_alike(load_image(tmp_path / name), path, place)


@pytest.mark.parametrize(
    ("name", "mode", "pixels", "options", "points", "kept"),
    [
        ("scan.jpg", "L", (2550, 3300), dict(dpi=(300, 300)), (612, 792), None),
        ("scan.tif", "1", (5100, 6600), dict(dpi=(600, 600), compression="group4"), (612, 792), None),
        ("scan.png", "RGB", (1240, 1754), dict(dpi=(150, 150)), (595, 842), None),
        ("fax.tif", "1", (1734, 1078), dict(dpi=(204, 98), compression="group4"), (612, 792), (1734, 2244)),
        ("photo.jpg", "RGB", (1440, 720), dict(dpi=(72, 72)), (720, 360), None),
        ("screen.png", "RGB", (1440, 720), {}, (720, 360), None),
    ],
)
def test_a_scan_keeps_its_paper_size_and_its_pixels(tmp_path, name, mode, pixels, options, points, kept):
    picture = Image.new(mode, pixels, "white")
    ImageDraw.Draw(picture).text((100, 100), "The tenant returns both keys", "black", font_size=60)
    picture.save(tmp_path / name, **options)
    with pikepdf.open(gathered([(tmp_path / name, None)], tmp_path / "found.pdf")) as document:
        (image,) = document.pages[0].Resources.XObject.values()
        assert list(map(float, document.pages[0].MediaBox))[2:] == pytest.approx(points, abs=0.5)
        assert (image.Width, image.Height) == (kept or pixels)
    assert np.asarray(load_image(tmp_path / "found.pdf")).min() < 100 < np.asarray(load_image(tmp_path / name)).mean()


def test_a_video_becomes_a_page_of_its_frames(find_dogs):
    dog("photos/a.mp4")
    find_dogs("--pdf", "found.pdf")
    assert load_image("found.pdf").getpixel((5, 5))[2] > 200


def edit(path):
    """As a viewer saves a remark: at the end of the file."""
    with Path(path).open("ab") as file:
        file.write(b"9 0 obj\n<< /Contents (My remark) >>\nendobj\nstartxref\n0\n%%EOF\n")
    return Path(path).read_bytes()


def test_a_large_gathered_pdf_is_replaced_only_until_someone_edits_it(find_dogs):
    Path("photos").mkdir()
    with pikepdf.open(io.BytesIO(pdf(words("Large")))) as document:
        document.pages[0].contents_add(b"%" + os.urandom(9 * 2**20).hex().encode())
        document.save("photos/large.pdf")
    for _ in range(2):
        find_dogs("--pdf", "found.pdf")
    edited = edit("found.pdf")
    assert len(edited) > 2**23 and "not this command's own" in find_dogs("--pdf", "found.pdf", code=2).err
    assert Path("found.pdf").read_bytes() == edited


def test_nor_is_one_replaced_that_was_edited_during_the_search(find_dogs, monkeypatch):
    dog("photos/a.png")
    find_dogs("--pdf", "found.pdf")
    edited, write = [], Outputs.write
    monkeypatch.setattr(Outputs, "write", lambda *given: edited.append(edit("found.pdf")) or write(*given))
    assert "not this command's own" in find_dogs("--pdf", "found.pdf", "--copy-to", "out", code=2).err
    assert [Path("found.pdf").read_bytes()] == edited and Path("out/a.png").exists()
