"""What people's photo libraries hold: each picture gets a row, and no thumbnail does."""

import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from engine import InputError, load_image
from engine.media.folders import APPLE_COPIES, media_in
from tests.support import documents
from tests.support.batches import rows_of
from tests.support.documents import BLUE, GREEN, encoded, put, scene
from tests.support.pictures import gap

PHOTO = encoded(scene(BLUE), "JPEG")


def test_jpeg_2000_gets_answers_and_jpeg_xl_an_error_that_names_it(jevlens, tmp_path):
    documents.jpeg_2000(tmp_path), documents.jpeg_xl(tmp_path)
    documents.jpeg_xl(tmp_path, "library/bare.JXL", BLUE, boxed=False)
    documents.jpeg_xl(tmp_path, "library/bare", boxed=False), documents.jpeg_xl(tmp_path, "library/boxed.jpg")
    for name in ("a.j2k", "b.jpc", "c.j2c", "d"):
        put(tmp_path, f"library/{name}", encoded(scene(GREEN), "JPEG2000", no_jp2=True))
    documents.jpeg_2000(tmp_path, "library/e.jpx"), documents.jpeg_2000(tmp_path, "library/f.jpf")
    jevlens("batch", tmp_path / "library", "-q", "A", "-o", tmp_path / "out.csv")
    rows = {Path(row["file"]).name: row for row in rows_of(tmp_path / "out.csv")}
    errors = [rows.pop(name)["error"] for name in ("photo.jxl", "bare.JXL", "bare", "boxed.jpg")]
    assert all("it is JPEG XL" in error and "damaged" not in error for error in errors)
    assert [(row["error"], bool(row["A"])) for row in rows.values()] == [("", True)] * 7


@pytest.mark.parametrize("bare", [False, True])
@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "LA", "I;16"])
def test_jpeg_2000_has_its_own_colours(mode, bare):
    expected = scene(GREEN) if mode.startswith("RGB") else scene(GREEN).convert("L")
    stored = Image.fromarray(np.asarray(expected).astype(np.uint16) * 257) if mode == "I;16" else expected.convert(mode)
    assert gap(load_image(encoded(stored, "JPEG2000", no_jp2=bare)), expected) < 1


@pytest.mark.parametrize("kept", [14, 60, 200, 2000])
def test_jpeg_2000_that_is_cut_short_is_named(kept):
    with pytest.raises(InputError, match="it is JPEG 2000 that is cut short"):
        load_image(encoded(scene(GREEN), "JPEG2000")[:kept])


@pytest.mark.parametrize("name", ["Photos Library.photoslibrary", "A copy that was renamed"])
def test_only_an_apple_librarys_originals_are_read_from_above_or_within(tmp_path, monkeypatch, name):
    library = documents.apple_library(tmp_path, name)
    originals = sorted(library.glob("originals/*/*"))
    assert (len(originals), media_in(str(tmp_path)), media_in(str(library))) == (2, originals, originals)
    monkeypatch.chdir(library)
    assert media_in(".") == [path.relative_to(library) for path in originals]


@pytest.mark.parametrize(
    ("library", "original", "copies"),
    [
        ("Old.photoslibrary", "Masters/2017/a.jpg", ["resources/proxies/derivatives/a.jpg", "private/a.jpg"]),
        ("iPhoto Library.photolibrary", "Masters/2012/a.jpg", ["Thumbnails/2012/a.jpg", "Previews/2012/a.jpg"]),
        ("iPhoto Library", "Originals/2008/a.jpg", ["Data/2008/a.jpg", "Modified/2008/a.jpg"]),
        ("iPhoto Library.migratedphotolibrary", "Masters/a.jpg", ["Thumbnails/a.jpg", "ThumbJPGSegment.data"]),
        ("Work.aplibrary", "Masters/resources/a.jpg", ["Previews/a.jpg", "Database/Faces/a.jpg"]),
    ],
)
def test_older_libraries_too_while_ordinary_folders_of_those_names_stay(tmp_path, library, original, copies):
    kept = [put(tmp_path, f"{library}/{original}", PHOTO)]
    kept += [put(tmp_path, f"site/{name}/a.jpg", PHOTO) for name in ("originals", "resources/derivatives", "Previews")]
    left_out = [put(tmp_path, f"{library}/{copy}", PHOTO) for copy in copies]
    assert set(media_in(str(tmp_path))) == set(kept)
    assert [path for path in kept + left_out if re.search(APPLE_COPIES, path.as_posix(), re.IGNORECASE)] == left_out
