"""Getting matches out, from a folder and from a table alike."""

from pathlib import Path

import pypdfium2
import pytest
from PIL import Image

from tests.support.documents import pdf, words
from tests.support.searches import DOG, Judge, answered_by


@pytest.fixture(params=["photos", "out.csv"])
def find(request, jevlens, monkeypatch, tmp_path):
    """Two matching photos of one name, a photo that does not match, and a PDF whose white pages all do."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JEVLENS_CACHE_DIR", str(tmp_path / "cache"))
    answered_by(Judge, monkeypatch)
    for name, colour in {"a/1.png": (0, 9, 200), "b/1.png": (0, 8, 200), "b/<i>2.png": (0, 7, 0)}.items():
        Path("photos", name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (8, 8), colour).save(Path("photos", name))
    report = pypdfium2.PdfDocument.new()
    for text in ("First page", "Second page"):
        report.import_pages(pypdfium2.PdfDocument(pdf(words(text))))
    report.save("photos/report.pdf")
    assert jevlens("batch", "photos", "-q", DOG, "-o", "out.csv").code == 0

    def run(*flags, code=0):
        done = jevlens("find", request.param, "-q", DOG, *flags)
        assert done.code == code, done.err
        return done

    return run


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.mark.parametrize("flag", ["--copy-to", "--link-to"])
def test_two_files_of_one_name_stay_apart_nothing_is_overwritten_and_a_repeat_adds_nothing(find, flag):
    Path("photos/dogs").mkdir()
    Path("photos/dogs/1.png").write_text("mine")
    sources = {"1 (2).png": "a/1.png", "1 (3).png": "b/1.png", "report.pdf": "report.pdf"}
    expected = {"1.png": b"mine"} | {name: Path("photos", source).read_bytes() for name, source in sources.items()}
    for _ in range(2):
        assert len(find(flag, "photos/dogs").out.splitlines()) == 4
        assert contents("photos/dogs") == expected
    assert Path("photos/dogs/report.pdf").is_symlink() == (flag == "--link-to")


def test_a_pdf_has_the_pages_with_their_text_and_replaces_only_its_own_kind(find):
    for _ in range(2):
        find("--pdf", "photos/found.pdf")
    texts = [page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument("photos/found.pdf")]
    assert texts == ["", "", "First page", "Second page"]
    before = Path("photos/report.pdf").read_bytes()
    assert "not this command's own" in find("--pdf", "photos/report.pdf", code=2).err
    assert Path("photos/report.pdf").read_bytes() == before


def test_a_report_has_each_match_with_its_picture_and_names_as_text(find):
    find("--report", "found.html")
    assert Path("found.html").read_text().count("data:image/jpeg") == 4
    find("--is", "no", "--report", "found.html")
    assert "&lt;i&gt;2.png" in Path("found.html").read_text() and "<i>" not in Path("found.html").read_text()


def test_a_file_that_is_gone_or_a_damaged_sidecar_is_named_and_the_rest_go_on(find, request):
    Path("photos/a/1.png").unlink()
    Path("photos/b/1.png.xmp").write_text("<x:xmpmeta")
    said = find("--copy-to", "out", "--xmp", "dog", "--pdf", "found.pdf", "--report", "found.html", code=2).err
    assert ('"photos/a/1.png" is passed over' in said) == (request.node.callspec.id == "out.csv")
    assert "1.png.xmp" in said and Path("photos/b/1.png.xmp").read_text() == "<x:xmpmeta"
    assert sorted(contents("out")) == ["1.png", "1.png.xmp", "report.pdf", "report.pdf.xmp"]
    assert len(pypdfium2.PdfDocument("found.pdf")) == 3
    assert b">dog<" in Path("photos/report.pdf.xmp").read_bytes()
