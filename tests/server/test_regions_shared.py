"""A link and the downloads hold only what was asked about. All that must not leave is magenta."""

import base64
import html
import io
import json
import re
import shutil
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from engine.media.decoded import Budget
from engine.media.reading import read_media
from engine.media.sources import media_item
from engine.protocol import View
from tests.support import documents
from tests.support.clips import clip
from tests.support.engines import distance, fresh, noise, probabilities
from tests.support.pictures import gap, saved
from tests.support.places import SAMPLES
from tests.support.servers import message, served
from tests.support.visitors import Visitor

SECRET, REGION = (255, 0, 255), [64, 48, 160, 96]
QUESTIONS = "A\nWhich? [a | b | c]"


def statement(seed=0, scale=1):
    picture = Image.new("RGB", (320 * scale, 240 * scale), SECRET)
    margin = noise(176 * scale, 112 * scale, int(seed * 10)).convert("L")  # or a codec would smear the magenta in
    picture.paste(margin, (56 * scale, 40 * scale))
    return picture


def turned():
    (exif := Image.Exif())[274] = 6
    return saved(statement().transpose(Image.Transpose.ROTATE_90), "JPEG", exif=exif, quality=95)


def trimmed(hides_end=False):
    """Cut without encoding again: its edit list hides the first second, or the last."""
    hidden = (lambda second: second >= 2) if hides_end else (lambda second: second < 1)
    data = clip(
        times=[tenth / 10 for tenth in range(30)],
        draw=lambda second: Image.new("RGB", (96, 64), SECRET if hidden(second) else (0, int(80 * second), 0)),
        start=0 if hides_end else -1,
        **{"x264-params": "keyint=100:scenecut=0:bframes=0"},
    )
    if not hides_end:
        return data
    length = data.index(b"elst") + 12
    shorter = int(Fraction(2, 3) * int.from_bytes(data[length : length + 4]))
    return data[:length] + shorter.to_bytes(4) + data[length + 4 :]


PAGE = f"{documents.ink(SECRET)} 0 0 160 120 re f 1 g 28 44 88 56 re f 0 g " + documents.words("Total: 12", 36, 70, 12)
HIDDEN_EDGES = {"x264-params": "crop-rect=64,48,96,96"}
CASES = {
    "a screenshot": ("a.png", lambda: saved(statement(), "PNG"), REGION),
    "a photo on its side": ("a.jpg", turned, REGION),
    "a large photo": ("a.jpg", lambda: saved(statement(scale=14), "JPEG"), [14 * number for number in REGION]),
    "a page": ("a.pdf", lambda: documents.pdf(PAGE, (160, 120)), REGION),
    "much of a page": ("a.pdf", lambda: documents.pdf(f"5 0 0 5 0 0 cm {PAGE}", (800, 600)), [5 * n for n in REGION]),
    "a video": ("a.mp4", lambda: clip(times=[0, 0.5, 1, 1.5], draw=statement), REGION),
    "a thin strip of a video": ("a.mp4", lambda: clip(times=[0, 0.5], draw=statement), [65, 51, 131, 3]),
    "a clip whose edges are hidden": ("a.mp4", lambda: clip(times=[0, 0.5], draw=statement, **HIDDEN_EDGES), None),
    "a clip whose start is trimmed": ("a.mp4", trimmed, None),
    "a clip whose end is trimmed": ("a.mp4", lambda: trimmed(hides_end=True), None),
}


@pytest.fixture(scope="module")
def server(loaded_tiny, tmp_path_factory):
    data = tmp_path_factory.mktemp("data")
    shutil.copytree(SAMPLES / "links-v2-regions", data, dirs_exist_ok=True)
    with served(fresh(loaded_tiny), data_dir=data) as (_, client):
        yield client, data


def has_secret(content):
    """In any frame that the file holds, whether or not a player would show it."""
    if media_item(content).kind == "video":
        with av.open(io.BytesIO(content), options={"ignore_editlist": "1"}) as movie:
            movie.streams.video[0].codec_context.options = {"flags2": "+ignorecrop"}
            frames = [frame.to_image() for frame in movie.decode(video=0)]
    else:
        frames = read_media(media_item(content), Budget(10**6, 1)).frames
    return any((np.abs(np.asarray(frame, int) - SECRET).max(2) < 60).any() for frame in frames)


def embedded(text):
    return list(map(base64.b64decode, re.findall(r'(?:base64,|"data": ")([\w+/=]+)', text)))


def downloads(visitor, result):
    files = [
        file for kind in ("html", "csv", "json") for file in embedded(visitor.call(f"/results/{result}/{kind}").text)
    ]
    assert len(files) == 2
    return files


def all_that_a_reader_gets(reader, link):
    opened = reader.call(f"/results/link-{link}").json()
    (file,) = opened["form"]["pictures"]
    whole = [{"id": file["id"], "name": file["name"]}]
    files = [
        *downloads(reader, f"link-{link}"),
        *embedded(opened["html"]),
        reader.call(f"/previews/{link}.jpg").content,
    ]
    files += embedded(reader.call("/files/tray", json=whole).json()["html"])
    files += embedded(reader.call("/seen", json={"pictures": whole}).json()["html"])
    files.append(reader.call(f"/uploads/{file['id']}").content)
    if media_item(files[-1]).kind == "video":
        files.append(reader.call(f"/uploads/{file['id']}/playable").content)
    return opened, files


@pytest.mark.parametrize("case", CASES)
def test_nothing_else_is_stored_or_served_and_asking_again_gives_the_same(server, case):
    (client, data), (name, make, region) = server, CASES[case]
    maker, reader, original = Visitor(client), Visitor(client), make()
    assert has_secret(original)
    result, download = maker.ask([maker.upload(name, original) | {"region": region}], QUESTIONS)
    link = maker.share(result)
    opened, files = all_that_a_reader_gets(reader, link)
    stored = (data / "links" / link / "0").read_bytes()
    assert not any(map(has_secret, [stored, *downloads(maker, result), *files]))

    budget = Budget(256 * 256, 16)
    ours, theirs = read_media(media_item(stored), budget), read_media(media_item(original, "", View.of(region)), budget)
    assert ours.shape.times == theirs.shape.times
    assert all(gap(one.resize(other.size), other) < 4 for one, other in zip(ours.frames, theirs.frames, strict=True))
    again = reader.ask(opened["form"]["pictures"], QUESTIONS)[1].json()
    assert again["usage"] == download.json()["usage"]
    is_lossless = case in ("a screenshot", "a photo on its side", "a page", "much of a page")
    assert distance(probabilities(again), probabilities(download.json())) < (1e-5 if is_lossless else 0.02)


def test_a_map_lies_on_the_same_spot_of_the_region(server):
    maker, reader = Visitor(server[0]), Visitor(server[0])
    result, _ = maker.ask([maker.upload("a.png", saved(statement(), "PNG")) | {"region": REGION}])
    maker.call(f"/results/{result}/looked", json={"name": "q1"})
    whole = json.loads(html.unescape(re.search("(?s){.*}", maker.call(f"/results/{result}").json()["json"])[0]))
    cut = reader.call(f"/results/link-{maker.share(result)}/json").json()
    (x, y), shared = whole["jevlens"]["looked"]["q1"]["peak"], cut["jevlens"]["looked"]["q1"]
    assert shared["peak"] == pytest.approx([(320 * x - 64) / 160, (240 * y - 48) / 96], abs=1e-4)
    assert (np.min(shared["grid"]) > 0, np.max(shared["grid"])) == (True, 1)


@pytest.mark.parametrize("case", ["a screenshot", "a video", "a clip whose start is trimmed"])
def test_a_link_of_the_last_release_keeps_its_bytes_and_answers_and_serves_no_more(server, case):
    (client, data), sample = server, SAMPLES / "links-v2-regions"
    made = json.loads((sample / "made.json").read_bytes())[case]
    reader, before = Visitor(client), (sample / "links" / made["id"] / "0").read_bytes()
    opened, files = all_that_a_reader_gets(reader, made["id"])
    assert has_secret(before) and not any(map(has_secret, files))
    assert [path.read_bytes() for path in (data / "links" / made["id"]).iterdir()] == [before]
    answers = reader.call(f"/results/link-{made['id']}/json").json()["answers"]
    assert opened["form"]["questions"] == QUESTIONS
    for text in (opened["html"], reader.call(f"/results/link-{made['id']}/csv").text):
        assert ("64,48,160,96" in text) == bool(CASES[case][2])
    assert probabilities({"answers": answers}) == pytest.approx(probabilities(made), abs=1e-6)
    reader.call("/links/delete", json={"link": made["id"], "key": made["key"]})
    assert not list(data.rglob(f"*{made['id']}*"))


def test_whoever_asks_about_a_links_picture_keeps_it_when_the_link_is_deleted(server):
    maker, asker, typist, reader = (Visitor(server[0]) for _ in range(4))
    link = maker.try_sharing(maker.ask([maker.upload("a.png", saved(noise(64, 64), "PNG"))])[0]).json()
    form = reader.call(f"/results/link-{link['id']}").json()["form"]
    reader.call("/files/tray", json=form["pictures"])
    _, before = asker.ask(form["pictures"], "B")
    typist.call("/prepare?past_task=true", json=form)
    maker.call("/links/delete", json={"link": link["id"], "key": link["key"]})
    for visitor in (asker, typist):
        assert probabilities(visitor.ask(form["pictures"], "B")[1].json()) == probabilities(before.json())
    asker.call("/forget", json=[form["pictures"][0]["id"]])
    for visitor in (asker, reader):
        assert "came with a link" in message(visitor.send("/ask", json=form))
