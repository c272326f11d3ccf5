"""Every format that the docs list goes through Ask, Share, JSON and a batch, by the page's own routes."""

import base64
import csv
import io
import re
from functools import partial
from pathlib import Path

import pytest

from engine.media.decoded import Budget
from engine.media.reading import read_media
from engine.media.sources import media_item
from engine.render.language import CHINESE, translate
from engine.server.browser.saved import read_saved
from tests.support import documents, recordings, reported
from tests.support.engines import distance, probabilities
from tests.support.pictures import gap, saved
from tests.support.places import ROOT
from tests.support.recordings import BLUE, RED, scene
from tests.support.servers import served, until
from tests.support.visitors import Visitor

pytestmark = pytest.mark.slow

PILLOWS_NAMES = {"JPEG": "JPEG", "PNG": "PNG", "WebP": "WEBP", "HEIC": "HEIF", "AVIF": "AVIF", "GIF": "GIF"}
PILLOWS_NAMES |= {"BMP": "BMP", "TIFF": "TIFF", "JPEG 2000": "JPEG2000", "PDF": "PDF"}


def listed(page, heading):
    """The names in the first sentence under the heading."""
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    sentence = re.search(rf"^## {heading}\n\n(.+?)\.\s", text, re.MULTILINE | re.DOTALL)[1]
    return re.split(r", | and ", sentence.replace("\n", " "))


PICTURES, VIDEOS = listed("media.md", "Pictures"), listed("video.md", "Formats")


def make(name, folder):
    path = folder / "input"
    if name == "camera RAW":
        reported.write_raw_photo(path)
    elif name in PILLOWS_NAMES:
        path.write_bytes(saved(scene(RED), PILLOWS_NAMES[name]))
    elif name in recordings.FORMATS:
        path.write_bytes(recordings.in_format(name, [RED, BLUE]))
    else:
        pytest.fail(f"The docs list {name}, and nothing here makes one.")
    return path.read_bytes()


@pytest.fixture(scope="module")
def server(loaded_tiny, tmp_path_factory):
    with served(loaded_tiny, data_dir=tmp_path_factory.mktemp("data")) as (_, client):
        yield client


def seen(data):
    return read_media(media_item(data, "it"), Budget(320 * 240, 4))


def with_lost_frame(folder, **more):
    return documents.put(folder, "lost", recordings.one_lost_frame(20, **more))


INCOMPLETE = {
    "portfolio": (documents.portfolio, "were not read", "未被读取"),
    "XFA": (documents.xfa_form, "was not read", "未被读取"),
    "lost frame": (with_lost_frame, "damaged or missing, the first at about 2.0 s", "2.0 秒"),
    "garbled frame": (
        partial(with_lost_frame, container="avi", codec="mjpeg", filler=lambda count: b"\x55" * count),
        "damaged or missing, the first at about 2.0 s",
        "2.0 秒",
    ),
}


@pytest.mark.parametrize(("maker", "english", "chinese"), INCOMPLETE.values(), ids=INCOMPLETE)
def test_what_was_not_read_of_an_original_is_said_of_its_copies(server, tmp_path, maker, english, chinese):
    visitor = Visitor(server)
    result, download = visitor.ask([visitor.upload("input", Path(maker(tmp_path)).read_bytes())])
    for through in ("link", "file", "link"):  # each is a copy of the one before
        link, visitor = visitor.share(result), Visitor(server)
        if through == "link":
            opened = visitor.call(f"/results/link-{link}")
        else:
            opened = visitor.call("/open", json=visitor.upload("saved.json", download.content))
        result, download = visitor.ask(opened.json()["form"]["pictures"])
        assert " ".join(download.json()["jevlens"]["warnings"]).count(english) == 1
        (note,) = read_saved(download.text, "it")[1][0].messages()
        assert chinese in translate(note, CHINESE)


def test_the_docs_list_every_format_that_has_a_maker():
    assert (set(PICTURES), set(VIDEOS)) == ({*PILLOWS_NAMES, "camera RAW"}, set(recordings.FORMATS))


@pytest.mark.parametrize("name", [*PICTURES, *VIDEOS])
def test_a_listed_format_is_asked_about_shared_saved_and_batched(server, tmp_path, name):
    data, maker, friend = make(name, tmp_path), Visitor(server), Visitor(server)
    file = maker.upload("input", data)
    result, download = maker.ask([file])

    (stored,) = download.json()["saved"]["media"]
    original, copy = seen(data), seen(base64.b64decode(stored["data"]))
    assert (copy.shape.times, len(copy.frames)) == (original.shape.times, 4 if name in VIDEOS else 1)
    for ours, theirs in zip(copy.frames, original.frames, strict=True):
        assert gap(ours.resize(theirs.size), theirs) < 3

    link = maker.share(result)
    from_file = friend.call("/open", json=friend.upload("saved.json", download.content)).json()
    asked_again = []
    for opened in (friend.call(f"/results/link-{link}").json(), from_file):
        assert "jl-verdict" in opened["html"]
        assert "<img" in friend.call("/files/tray", json=opened["form"]["pictures"]).json()["html"]
        asked_again.append(probabilities(friend.ask(opened["form"]["pictures"])[1].json()))
    assert distance(*asked_again) < 1e-5

    job = maker.call("/jobs", json={"kind": "batch", "files": [file], "questions": "A"}).json()["id"]
    until(lambda: maker.call("/jobs?kind=batch").json()["jobs"][0]["state"] == "finished")
    (row,) = csv.DictReader(io.StringIO(maker.call(f"/jobs/{job}/files/batch.csv").text))
    assert (row["error"], float(row["A"])) == ("", pytest.approx(download.json()["answers"]["q1"]["noul"], abs=1e-3))
