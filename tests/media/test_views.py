"""Regions, tiles and pages."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image

from engine import Engine, InputError, connect, load_image
from engine.cli.options import gather_media
from engine.media.decoded import Budget
from engine.media.reading import read_media
from engine.media.sources import media_item, media_items
from engine.protocol import View
from engine.protocol.compose import compose, read_questions
from engine.runtime.local_model import LocalModel
from tests.support.batches import rows_of
from tests.support.clips import clip
from tests.support.engines import noise, probabilities
from tests.support.pictures import PAGE_COLOURS, document, gap, saved
from tests.support.servers import served

LONG = noise(600, 6000)


def limited(engine, **changes):
    twin = Engine(LocalModel(engine.local.info, replace(engine.local.planner, **changes), engine.local.runner.backend))
    twin.local.probe.label_share = 0
    return twin


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_region_is_the_same_crop_saved_as_a_file(tiny, kind, orientation):
    (exif := Image.Exif())[ExifTags.Base.Orientation] = orientation
    data = saved(noise(300, 200), kind, exif=exif)
    crop = saved(load_image(data).crop((13, 40, 113, 190)), "PNG")
    by_region = tiny.ask(data, "", ["A"], region=(13, 40, 100, 150))
    elsewhere = tiny.ask(data, "", ["A"], region=(14, 40, 100, 150))
    assert (elsewhere.jevlens.media_encoded, probabilities(elsewhere) != probabilities(by_region)) == (1, True)
    tiny.local.clear_caches()
    assert probabilities(tiny.ask(crop, "", ["A"])) == probabilities(by_region)
    small = Budget(300, 2)  # so that both are reduced while they are read
    assert (
        read_media(media_item(data, "", View.of((13, 40, 100, 150))), small).digest
        == read_media(media_item(crop), small).digest
    )


def test_a_region_that_reaches_outside_is_clipped_and_one_that_misses_is_an_error(tiny):
    clipped = tiny.ask(noise(300, 200), "", ["A"], region=(-10, 100, 110, 500))
    assert "clipped to 0,100,100,100" in clipped.warnings[-1]
    assert probabilities(clipped) == probabilities(tiny.ask(noise(300, 200).crop((0, 100, 100, 200)), "", ["A"]))
    for region in [(300, 0, 5, 5), (0, 0, 0, 5), (9, 9, -5, 5)]:
        with pytest.raises(InputError, match="picture 1, which is 300x200 pixels"):
            tiny.ask(noise(300, 200), "", ["A"], region=region)


def test_a_region_applies_to_each_frame_of_a_video_and_to_a_timeline(jevlens, tmp_path):
    (path := tmp_path / "clip.mp4").write_bytes(clip())
    frames = read_media(media_item(path, "", View.of("30,2,60,20")), Budget(10**6, 8)).frames
    assert [gap(frame, Image.new("RGB", (60, 20), "white")) < 4 for frame in frames] == [True] * 8
    assert jevlens("timeline", path, "-q", "A", "--region", "30,2,60,20", "-o", tmp_path / "t.csv").code == 0
    odds = [float(row["A"]) for row in rows_of(tmp_path / "t.csv")]
    assert max(odds) - min(odds) < 0.02
    assert "96x160" in jevlens("timeline", path, "-q", "A", "--region", "100,0,9,9").err


def test_a_long_picture_is_cut_into_overlapping_tiles_in_order_in_one_state(tiny):
    request = compose(media_items(LONG, View(max_tokens=64)), "", read_questions("A"))
    (prompt,) = tiny.local.plan(request).prompts
    tops, bottoms = ([tile.box[edge] for tile in prompt.media] for edge in (1, 3))
    assert (len(tops), tops[0], bottoms[-1]) == (11, 0, pytest.approx(1))
    assert all(above < below < end for above, below, end in zip(tops, tops[1:], bottoms, strict=False))
    assert all(56 <= size.count <= 64 and 0.8 < size.size[0] / size.size[1] < 1.2 for size in prompt.sizes)
    assert "as 11 overlapping tiles" in tiny.local.decide(request).warnings[-1]


@pytest.mark.parametrize(
    ("size", "view", "count"),
    [
        ((600, 6000), View(tiles=False, max_tokens=64), 1),
        ((600, 6000), View(), 1),
        ((900, 2700), View(max_tokens=64), 1),
        ((20_000, 200), View(max_tokens=64), 16),
    ],
)
def test_only_a_long_picture_that_would_shrink_below_half_is_cut(tiny, size, view, count):
    (prompt,) = tiny.local.plan(compose(media_items(Image.new("RGB", size), view), "", read_questions("A"))).prompts
    assert len(prompt.media) == count


@pytest.mark.parametrize("limit", ["prompt_tokens", "request_tokens", "context"])
@pytest.mark.parametrize("room", [0, 40, 200, 900])
def test_tiles_shrink_so_that_no_request_is_refused_for_them(tiny, limit, room):
    def plan(engine, tiles):
        return engine.local.plan(
            compose(media_items([LONG, LONG], View(None, None, tiles, 64)), "", read_questions("A"))
        )

    whole = plan(tiny, False).input_tokens
    tiled = plan(limited(tiny, **{limit: whole + room}), True).input_tokens
    assert whole + (room >= 200) <= tiled <= whole + room


def test_a_pdf_gives_its_first_page_and_says_so_or_the_page_that_is_named(tiny, jevlens, tmp_path):
    path = document(tmp_path / "report.pdf")
    for number, colour in enumerate(PAGE_COLOURS, 1):
        assert gap(load_image(f"{path}#page={number}"), Image.new("RGB", (400, 600), colour)) < 3
    assert "There are 3 pages" in tiny.ask(path, "", ["A"]).warnings[1]
    both = tiny.ask([f"{path}#page={number}" for number in (1, 3)], "", ["A"])
    assert (
        json.loads(jevlens("ask", path, "--pages", "1,3", "-q", "A", "--json").out)["answers"]
        == both.to_dict()["answers"]
    )
    assert not any("pages" in warning for warning in both.warnings)
    sharp = read_media(media_item(path, "", View.of((0, 0, 100, 100))), Budget(90_000, 2))
    assert (sharp.full_size, abs(sharp.frames[0].width - 300) <= 2) == ((100, 100), True)


def test_a_batch_has_a_row_for_each_page_of_a_pdf_and_eval_takes_those_names(jevlens, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    document(tmp_path / "a.pdf"), document(tmp_path / "b.tif")
    pdf = [f"a.pdf#page={number}" for number in (1, 2, 3)]
    for number, (flags, names) in enumerate([([], [*pdf, "b.tif"]), (["--pages", "2"], [pdf[1], "b.tif#page=2"])]):
        assert jevlens("batch", ".", "-q", "A", "-o", f"{number}.csv", *flags).code == 0
        assert [(row["file"], row["error"]) for row in rows_of(f"{number}.csv")] == [(name, "") for name in names]
    (tmp_path / "labels.csv").write_text("file,A\na.pdf#page=2,yes\nb.tif#page=3,no\n")
    report = json.loads(jevlens("eval", "labels.csv", "--json").out)
    assert (report["n"], report["left_out"]) == (2, 0)
    assert "the region changed" in jevlens("batch", ".", "-q", "A", "-o", "0.csv", "--region", "0,0,9,9").err


ENCRYPTED = b"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O (%s) /U (%s) >> /Root" % (b"o" * 32, b"u" * 32)


@pytest.mark.parametrize(
    ("change", "page", "cause"),
    [
        (lambda data: data, "#page=4", r"no page 4 in .*, which has 3 pages"),
        (lambda data: data, "#page=0", "count from 1"),
        (lambda data: data[:40], "", "damaged or cut short"),
        (lambda data: data.replace(b"/Root", ENCRYPTED), "", "encrypted PDF"),
        (lambda data: data.replace(b"200.0 300.0", b"200.0 900000000.0"), "", "cannot be drawn"),
    ],
)
def test_what_cannot_be_read_of_a_pdf_is_named(tmp_path, change, page, cause):
    path = document(tmp_path / "report.pdf")
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(InputError, match=cause):
        load_image(f"{path}{page}")


def test_threads_may_read_pdfs_at_once(tmp_path):
    path = document(tmp_path / "report.pdf")
    with ThreadPoolExecutor(8) as pool:
        pages = list(pool.map(lambda turn: load_image(f"{path}#page={turn % 3 + 1}").tobytes(), range(48)))
    assert pages == pages[:3] * 16


def test_a_client_carries_the_region_the_page_and_the_maps(tiny, tmp_path):
    asked = [f"{document(tmp_path / 'a.pdf')}#page=2", noise(200, 200)], "", ["A", "What is it?"]
    options = dict(region=(20, 20, 400, 90), explain=True)
    with served(tiny) as (server, _):
        theirs = connect(server.url).ask(*asked, **options)
    ours = tiny.ask(*asked, **options)
    assert (probabilities(theirs), sorted(theirs.warnings)) == (probabilities(ours), sorted(ours.warnings))
    assert theirs.to_dict()["jevlens"]["looked"] == ours.to_dict()["jevlens"]["looked"]


NUMBER = st.integers(-50, 700) | st.floats() | st.sampled_from([None, True, "7", 10**30])
LINE = st.lists(st.sampled_from([*"[]()|<>=,/?\\ 【】、", "a", "b", "What ", "10", " or "]), max_size=12).map("".join)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    (folder / "clip.mp4").write_bytes(clip())
    LONG.save(folder / "long.jpg")
    return [
        str(path)
        for path in (document(folder / "a.pdf"), document(folder / "b.tif"), folder / "clip.mp4", folder / "long.jpg")
    ]


@settings(max_examples=300)
@given(
    st.integers(0, 3),
    st.none()
    | st.lists(st.integers(-50, 700), min_size=4, max_size=4)
    | st.lists(NUMBER, max_size=5)
    | st.text("0123456789,- .", max_size=14),
    st.none() | st.text("01234,- ", max_size=5) | st.just("all"),
    LINE,
)
def test_any_region_pages_and_line_give_answers_or_an_input_error(loaded_tiny, files, file, region, pages, line):
    with suppress(InputError):
        media = gather_media([files[file]], View.of(region, max_tokens=16), pages)
        result = loaded_tiny.local.decide(compose(media, "", read_questions([line, "A"])))
        assert all(0 <= p <= 1 for p in probabilities(result))


def test_a_banner_costs_at_most_three_screens_and_a_long_page_keeps_its_tiles(shallow_folder):
    engine = Engine.load(shallow_folder, "cpu", "float32", 128)

    def prompt(*size):
        return engine.local.plan(compose(media_items([Image.new("RGB", size)]), "", read_questions("A"))).prompts[0]

    assert prompt(1220, 60).input_tokens <= 3 * prompt(1280, 720).input_tokens
    assert len(prompt(1220, 60).tokens) <= 3 * len(prompt(1280, 720).tokens)
    assert [len(prompt(*size).media) for size in ((1220, 60), (60, 1220), (1280, 9198))] == [3, 3, 8]
