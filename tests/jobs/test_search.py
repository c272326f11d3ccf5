"""`jevlens find` on a folder: what is asked, what is kept, and what it says of itself."""

import json
import shutil
from itertools import takewhile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from engine import ModelError
from engine.api.lens import Lens
from engine.jobs.search.index import Indexed
from engine.jobs.search.order import Order
from engine.model import ANYONE
from engine.runtime.index_model import INDEX_MODEL, IndexModel
from engine.store.lessons import Lesson, Lessons
from tests.support.places import PHOTO, ROOT, unavailable
from tests.support.searches import DOG, SMALL_PRINT, ByColour, Judge, answered_by, library
from tests.support.servers import served
from tests.support.tables import IDENTITY


@pytest.fixture(autouse=True)
def elsewhere(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JEVLENS_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture
def judge(monkeypatch):
    monkeypatch.setattr(ByColour, "encoded", 0)
    answered_by(lambda: model, monkeypatch)
    return (model := Judge())


@pytest.fixture
def find(jevlens):
    def run(*arguments, code=0):
        done = jevlens("find", *arguments, "--json")
        assert done.code == code, done.err
        found = json.loads(done.out)
        return [match["file"] for match in found["matches"]], found, done.err

    return run


def test_a_search_asks_about_few_says_so_and_a_repeat_asks_and_indexes_nothing(find, judge):
    dogs = library()
    files, found, said = find("photos", "-q", DOG)
    assert set(files) == dogs and found["files"] == ByColour.encoded == 200
    assert found["asked"] == len(judge.asked) < 70
    assert f"saw {found['asked']} of 200 pictures and did not see {200 - found['asked']}" in said and "--all" in said
    assert "Warning" not in said
    assert found["matches"][0]["p"] == pytest.approx(1 / (1 + np.exp(-2 - int(Path(files[0]).stem) / 100)))
    assert find("photos", "-q", DOG)[:2] == (files, found | {"asked": 0})
    assert sorted(path.name for path in Path("photos").iterdir()) == sorted(f"{n}.png" for n in range(200))

    Path("photos").rename("moved")
    Image.new("RGB", (8, 8), (255, 250, 200)).save("moved/new.png")
    shutil.copy("moved/new.png", "moved/copy.png")
    files, again, said = find("moved", "-q", DOG, "--all")
    assert (len(files), ByColour.encoded, again["asked"]) == (22, 201, 201 - found["asked"])
    assert "saw 202 of 202" in said and len(set(judge.asked)) == len(judge.asked)


def test_a_statement_that_the_index_cannot_see_gets_its_warning(find, judge):
    library()
    _, found, said = find("photos", "-q", SMALL_PRINT)
    assert "The index is no help here" in said and "picked at random" in said and "To correct it" in said
    assert found["asked"] < 100


@settings(max_examples=40)
@given(st.floats(0, 1), st.integers(0, 10**6))
def test_an_order_repeats_nothing_and_ends_early_however_often_the_model_says_yes(share, seed):
    chance = np.random.default_rng(seed)
    order = Order(Indexed(chance.normal(size=(2000, 8)), chance.normal(size=8)), chance.permutation(2000).tolist())
    asked = []
    while numbers := order.next_round():
        for number in takewhile(lambda _: not order.is_round_over, numbers):
            asked.append(number)
            order.tell(number, bool(chance.random() < share))
    assert 28 <= len(set(asked)) == len(asked) < 400


def test_conditions_combine_and_each_belongs_to_the_question_before_it(find, judge, jevlens):
    dogs = library(60, 30)
    printed = {name for name in dogs if int(Path(name).stem) % 3 == 0}
    assert set(find("photos", "-q", DOG, "-q", SMALL_PRINT)[0]) == printed
    assert (len(judge.asked), ByColour.encoded) == (120, 0)  # so few are asked whole
    assert jevlens("batch", "photos", "-q", DOG, "-q", SMALL_PRINT, "-o", "out.csv").code == 0
    for source in ("photos", "out.csv"):
        for flags in (
            ["--not", SMALL_PRINT, "-q", DOG],
            ["-q", DOG, "--above=0.6", "-q", SMALL_PRINT, "--is", "no"],
            ["-q", SMALL_PRINT, "--below", "0.3", "--not", DOG, "--is", "no"],
        ):
            files, found, _ = find(source, *flags)
            assert (set(files), found["asked"], found["files"]) == (dogs - printed, 0, 60)
        assert len(find("--is", "no", source, "-q", DOG)[0]) == 30
        assert len(find(source, "-q", DOG, "--limit", 3)[0]) == 3
        refused = jevlens("find", source, "--is", "no", "-q", DOG, "-q", SMALL_PRINT)
        assert refused.code == 2 and "go after the one" in refused.err


def test_a_limit_stops_the_asking(find, judge):
    library()
    files, found, _ = find("photos", "-q", DOG, "--limit", 3)
    assert (len(files), found["asked"]) == (3, 3)


@pytest.mark.parametrize("limit", [None, 3, 15])
def test_a_search_asks_in_a_few_long_streams_so_passes_fill_and_at_most_one_is_wasted(limit):
    class Packing(Judge):
        def answer_each(self, requests, caller=ANYONE):
            streams.append(len(requests := list(requests)))
            for start in range(0, len(requests), 8):
                yield from list(super().answer_each(requests[start : start + 8], caller))

    library(250, 40)
    streams, models = [], [Judge({"model": "alone"}), Packing({"model": "packing"})]
    alone, packed = ({match.file for match in Lens(one).find("photos", DOG, limit=limit)} for one in models)
    by_order, with_early = ({name for name, _ in one.asked} for one in models)
    assert by_order <= with_early and len(with_early - by_order) < 8
    assert packed == alone and len(alone) == (limit or 40)
    assert len(streams) <= 4 and streams[0] == 24


def test_the_index_halves_its_pass_when_memory_runs_out(tiny_folder):
    def cramped(pictures):
        if len(pictures) > 2:
            raise MemoryError
        return np.array(pictures)[:, None]

    index = IndexModel(str(tiny_folder))
    index._encoder = SimpleNamespace(at_once=8, pictures=cramped)
    assert (index.pictures([*range(7)]).ravel().tolist(), index.at_once) == ([*range(7)], 2)


def test_an_index_or_a_search_that_is_stopped_goes_on_from_there(find, judge, jevlens, monkeypatch):
    dogs = library()

    def stop_at(owner, name, call):
        real, calls = getattr(owner, name), iter(range(1, 10**6))

        def stopping(*given):
            if next(calls) == call:
                raise KeyboardInterrupt
            return real(*given)

        monkeypatch.setattr(owner, name, stopping)

    stop_at(ByColour, "pictures", 6)
    assert jevlens("find", "photos", "-q", DOG).code == 130 and ByColour.encoded == 40
    stop_at(Judge, "decide", 6)
    files, _, said = find("photos", "-q", DOG, "--copy-to", "out", code=130)
    assert len(files) == 5 and "Stopped" in said and not Path("out").exists()
    assert set(find("photos", "-q", DOG)[0]) == dogs
    assert ByColour.encoded == 200 and len(set(judge.asked)) == len(judge.asked)


@pytest.mark.parametrize("count", [30, 100])
def test_files_that_are_damaged_gone_or_swapped_are_named_and_the_rest_go_on(find, judge, monkeypatch, count):
    dogs = library(count, 10)
    Path("photos/damaged.jpg").write_bytes(b"\xff\xd8\xff nothing")
    swapped, decide = min(dogs), Judge.decide

    def swapping(model, request):
        result = decide(model, request)
        if model.asked[-1][0] == Path(swapped).name and model.asked.count(model.asked[-1]) == 1:
            Image.new("RGB", (8, 8), (255, 255, 0)).save(swapped)
        return result

    monkeypatch.setattr(Judge, "decide", swapping)
    for _ in range(2):
        files, _, said = find("photos", "gone.png", "-q", DOG)
        assert set(files) == dogs - {swapped}
        assert '"photos/damaged.jpg" is left out' in said and '"gone.png" is left out' in said


def test_a_model_that_always_fails_ends_the_search(jevlens, judge, monkeypatch):
    library()
    monkeypatch.setattr(Judge, "decide", lambda *_: (_ for _ in ()).throw(ModelError("Out of memory.")))
    assert jevlens("find", "photos", "-q", DOG)[:2] == (1, "")


def test_without_the_indexs_weights_it_says_so_and_asks_in_file_order(find, judge, monkeypatch):
    dogs = library(70)
    monkeypatch.setattr("engine.runtime.lazy_model.IndexModel", IndexModel)
    Path("empty").mkdir()
    files, _, said = find("photos", "-q", DOG, "--index-model", "./empty")
    assert set(files) == dogs and "There is no index, so the pictures are asked in file order" in said
    assert [name for name, _ in judge.asked] == sorted(path.name for path in Path("photos").iterdir())


def test_lessons_apply_to_answers_that_are_known_without_asking_again(find, judge):
    dogs = library(30, 10)
    assert set(find("photos", "-q", DOG)[0]) == dogs
    weights = [[0] * 8 + [-1, 1], [0] * 8 + [1, -1]]  # the opposite of the model
    lesson = Lesson(question={"type": "noul", "instructions": DOG}, options=[0, 1], weights=weights, biases=[0, 0])
    Path("lessons.json").write_text(Lessons.for_model(IDENTITY, [lesson]).to_json())
    files, found, _ = find("photos", "-q", DOG, "--lessons", "lessons.json")
    assert (len(files), found["asked"]) == (20, 0) and dogs.isdisjoint(files)
    assert "No lesson is for these questions" in find("photos", "-q", f"{DOG}.", "--lessons", "lessons.json")[2]


@pytest.mark.slow
def test_a_server_gives_the_matches_of_a_local_model_and_each_page_counts(find, tiny, monkeypatch):
    library(3, 1)
    pages = [Image.new("RGB", (60, 60), colour) for colour in ("red", "blue")]
    pages[0].save("photos/two.pdf", save_all=True, append_images=pages[1:])
    monkeypatch.setattr("engine.runtime.lazy_model.IndexModel", ByColour)
    monkeypatch.setattr("engine.client.server_model.IndexModel", ByColour)
    asked = "photos", "-q", "有一只狗", "--above", 0, "--index-model", "any"
    files, local, _ = find(*asked)
    assert sorted(files)[-2:] == ["photos/two.pdf#page=1", "photos/two.pdf#page=2"] and local["asked"] == 5
    monkeypatch.setenv("JEVLENS_CACHE_DIR", "another")
    with served(tiny) as (server, _):
        remote_files, remote, _ = find(*asked, "--server", server.url)
    assert (remote_files, remote["asked"]) == (files, 5)
    assert [one["p"] for one in remote["matches"]] == pytest.approx([one["p"] for one in local["matches"]], abs=1e-5)


@pytest.mark.slow
def test_siglip_finds_each_example_in_english_and_in_chinese_whatever_the_case():
    try:
        model = IndexModel(INDEX_MODEL, "cpu")
    except ValueError as error:
        unavailable(str(error))
    vectors = model.pictures(
        [Image.open(one).convert("RGB") for one in (PHOTO, ROOT / "engine/page/pictures/chart.png")]
    )
    sentences = ["A Cup Of Coffee Is Visible", "A CHART is visible", "有一杯咖啡", "这是一张柱状图"]
    assert [(vectors @ model.sentence(text)).argmax() for text in sentences] == [0, 1, 0, 1]
    assert model.sentence("Food") == pytest.approx(model.sentence("food"))
