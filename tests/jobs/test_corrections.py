"""A search acts only on what it is sure of, and each label counts at once, also on what was exported."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from engine.api.lens import Lens
from engine.jobs.search.index import Indexed
from engine.jobs.search.order import Order
from engine.learning.verdicts import Evidence, scores
from engine.media.metadata.xmp import Xmp
from engine.store import placed
from engine.store.lessons import Lesson, Lessons
from engine.store.signatures import read_signatures
from engine.store.store import Store
from tests.support.places import SAMPLES
from tests.support.searches import DOG, Album, answered_by
from tests.support.tables import IDENTITY

DOGS, FOXES = {f"dog{number}" for number in range(14)}, {f"fox{number}" for number in range(6)}


@pytest.fixture(autouse=True)
def elsewhere(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def album():
    return Album()


@pytest.fixture
def lens(album, monkeypatch):
    model = album.model()
    answered_by(lambda: model, monkeypatch)
    monkeypatch.setattr("engine.runtime.lazy_model.IndexModel", album.index)
    return Lens(model)


def stems(matches):
    return {Path(getattr(match, "file", match)).stem for match in matches}


def keywords(photo):
    sidecar = Path(f"{photo}.xmp")
    return Xmp(sidecar.read_bytes()).keywords() if sidecar.exists() else []


def test_a_yes_that_the_evidence_does_not_bear_out_is_unsure_at_every_door(lens, jevlens):
    found = lens.find("photos", DOG)
    unsure = stems(found.unsure)
    assert stems(found) == DOGS | FOXES and len(unsure) >= 3 and all(one.p > 0.5 for one in found.unsure)

    done = jevlens("find", "photos", "-q", DOG, "--copy-to", "out", "--xmp", "dog", "--report", "report.html")
    assert stems(done.out.split()) == stems(Path("out").glob("*.png")) == DOGS | FOXES
    assert f"Unsure: {len(unsure)}." in done.err and "--unsure" in done.err
    assert not any(keywords(f"photos/{name}.png") for name in unsure)
    sure_part, unsure_part = Path("report.html").read_text().split("<h2>Unsure</h2>")
    assert all(f"{name}.png" in unsure_part and f"{name}.png" not in sure_part for name in unsure)

    def listed(*flags):
        reply = json.loads(jevlens("find", "photos", "-q", DOG, "--json", *flags).out)
        return [stems(one["file"] for one in reply[part]) for part in ("matches", "unsure")]

    assert listed() == [DOGS | FOXES, unsure]
    assert listed("--unsure") == listed("--above", 0.5) == listed("--is", "yes") == [DOGS | FOXES | unsure, set()]
    assert listed("--limit", 25)[0] == DOGS | FOXES


def test_a_set_too_small_for_an_index_has_no_unsure_and_a_label_still_reaches_near_copies():
    album = Album(dog=3, fox=2, other=20)
    album.resave("fox0.png", "fox0 again.jpg")
    lens = Lens(album.model())
    before = lens.find("photos", DOG)
    assert stems(before) == {"fox0 again", *(name for name, logit in album.logits.items() if logit > 0)}
    lens.label("photos/fox0.png", DOG, "no")
    Path("photos/fox0.png").unlink()
    after = lens.find("photos", DOG)
    assert (stems(before) - stems(after), before.unsure, after.unsure) == ({"fox0", "fox0 again"}, [], [])


@pytest.mark.parametrize(("share", "lead"), [(0.03, 4), (0.1, 2.5), (0.5, 4), (0.5, 1), (0.05, 0), (0.3, 0)])
def test_a_judge_who_is_right_keeps_its_matches_however_common_or_unseen_the_subject(share, lead):
    asked_true = lost = 0
    for seed in range(20):
        chance = np.random.default_rng(seed)
        is_true = chance.random(500) < share
        vectors = chance.normal(size=(500, 16))
        vectors[:, 0] += lead * is_true
        vectors = (vectors / 5).astype(np.float32)
        answers, logits = np.where(is_true, 1, -1) * chance.uniform(0.3, 6, 500), np.full(500, np.nan)
        order = Order(Indexed(vectors, np.eye(16, dtype=np.float32)[0]), chance.permutation(500).tolist())
        while numbers := order.next_round():
            for number in numbers:
                logits[number] = answers[number]
                order.tell(number, bool(is_true[number]))
                if order.is_round_over:
                    break
        final = scores(
            Evidence(vectors[:, 0], logits, vectors, vectors.mean(0), np.ones(500, bool)), {}, may_doubt=True
        ).final
        asked_true += np.count_nonzero(logits > 0)
        lost += np.count_nonzero((logits > 0) & (final < 0))
    assert lost <= asked_true / 20


def test_a_label_acts_on_its_picture_its_near_copies_and_the_rest_and_can_be_taken_back(album, lens):
    album.resave("fox0.png", "fox0 small.jpg")
    before = lens.find("photos", DOG)
    ranked, p = [match.file for match in before], {match.file: match.p for match in before}

    lens.label("photos/fox0.png", DOG, "no")
    first = lens.find("photos", DOG)
    assert {"fox0", "fox0 small"}.isdisjoint(stems([*first, *first.unsure])) and stems(first[:12]) <= DOGS
    assert [match.file for match in first] != [file for file in ranked if "fox0" not in file]

    lens.label(["photos/fox1.png", "photos/fox2.png"], DOG, "no")
    lens.label("photos/dog0.png", DOG, "yes")
    later = lens.find("photos", DOG)
    assert (stems(later), first.asked, later.asked) == (DOGS, 0, 0)
    assert all(match.p == p[match.file] for match in later)

    lens.label([f"photos/{name}.png" for name in ("fox0", "fox1", "fox2", "dog0")], DOG, None)
    assert [match.file for match in lens.find("photos", DOG)] == ranked


@pytest.mark.parametrize("is_gone", [False, True])
def test_a_label_on_a_copy_in_another_folder_counts_here(album, lens, is_gone):
    Path("elsewhere").mkdir()
    album.resave("fox0.png", "../elsewhere/sent.jpg")
    lens.label("elsewhere/sent.jpg", DOG, "no")
    if is_gone:
        shutil.rmtree("elsewhere")
    found = stems(lens.find("photos", DOG))
    assert "fox0" not in found and found >= DOGS


def test_the_labels_that_it_asks_for_settle_a_search_and_one_wrong_label_does_not_wreck_it(album, lens):
    album.add("dog14.png", "dog", likeness=0.42)
    found, labelled = lens.find("photos", DOG), set()
    for _ in range(10):
        (file,) = found.to_label(1)
        lens.label(file, DOG, "dog" in file)
        labelled.add(file)
    assert (len(labelled), stems(lens.find("photos", DOG))) == (10, DOGS | {"dog14"})
    wrong = min(DOGS - stems(labelled))
    lens.label(f"photos/{wrong}.png", DOG, "no")
    assert len(DOGS - {wrong} - stems(lens.find("photos", DOG))) <= 1


def test_labels_hold_in_any_letter_case_and_are_taken_back_in_any(lens, jevlens):
    lens.label("photos/dog0.png", DOG, "no")
    assert "dog0" not in stems(lens.find("photos", "a DOG  is visible"))
    assert "count only for" not in jevlens("find", "photos", "-q", DOG.upper()).err
    lens.label("photos/dog0.png", DOG.lower(), None)
    assert "dog0" in stems(lens.find("photos", DOG))


def test_a_label_on_an_unwanted_statement_reaches_near_copies_too(album, lens):
    album.resave("fox0.png", "fox0 small.jpg")
    lens.label("photos/fox0.png", DOG, "no")
    found = lens.find("photos", (), no=DOG, all=True)
    assert {"fox0", "fox0 small"} <= stems(found) and DOGS.isdisjoint(stems(found))


EXPORTS = "--copy-to", "copies", "--link-to", "links", "--xmp", "dog"


def test_the_next_export_takes_back_what_a_label_overruled_and_nothing_else(album, lens, jevlens):
    album.resave("fox0.png", "fox0 small.jpg")
    own = Xmp()
    own.add_keywords([("dog",), ("Lisbon",)])
    Path("photos/fox3.png.xmp").write_bytes(own.to_bytes())
    Path("copies").mkdir()
    shutil.copy("photos/fox4.png", "copies/mine.png")
    assert jevlens("find", "photos", "-q", DOG, *EXPORTS).code == 0
    Image.open("copies/fox1.png").rotate(90).save("copies/fox1.png")
    with Path("copies/fox2.png.xmp").open("a") as sidecar:
        sidecar.write("<!-- rated -->")

    lens.label([f"photos/{name}.png" for name in FOXES], DOG, "no")
    done = jevlens("find", "photos", "-q", DOG, *EXPORTS)
    assert done.code == 0
    assert {path.name.split(".")[0] for path in Path("copies").iterdir()} == DOGS | {"fox1", "fox2", "mine"}
    assert {path.name.split(".")[0] for path in Path("links").iterdir()} == DOGS
    assert all(f'{name}.png" no longer matches. It stays' in done.err for name in ("fox1", "fox2", "mine"))
    assert keywords("photos/fox0.png") == keywords("photos/fox0 small.jpg") == []
    assert (keywords("photos/fox3.png"), keywords("photos/dog0.png")) == ([("dog",), ("Lisbon",)], [("dog",)])

    lens.label("photos/fox0.png", DOG, "yes")
    jevlens("find", "photos", "-q", DOG, *EXPORTS)
    assert Path("copies/fox0.png").exists() and keywords("photos/fox0.png") == [("dog",)]


def test_an_export_follows_a_yes_that_was_taken_back_and_spares_what_another_search_or_a_limit_left(lens, jevlens):
    missed = "photos/other0.png"
    lens.label(missed, DOG, "yes")
    jevlens("find", "photos", "-q", DOG, "--copy-to", "out")
    jevlens("find", "photos", "-q", "A pet is visible", "--copy-to", "out")
    assert Path("out/other0.png").exists()
    lens.label(missed, DOG, None)
    lens.label("photos/dog0.png", DOG, "no")
    jevlens("find", "photos", "-q", DOG, "--copy-to", "out", "--limit", 2)
    assert stems(Path("out").iterdir()) >= DOGS | FOXES and not Path("out/other0.png").exists()


def test_the_only_copy_of_a_picture_is_never_removed(lens, jevlens):
    jevlens("find", "photos", "-q", DOG, "--copy-to", "out")
    Path("photos/fox0.png").unlink()
    lens.label("out/fox0.png", DOG, "no")
    assert "its original is gone" in jevlens("find", "out", "-q", DOG, "--copy-to", "out").err
    assert Path("out/fox0.png").exists()


def test_a_label_typed_into_a_table_takes_its_copy_back(jevlens, monkeypatch):
    answered_by(Album(sloppy=False, dog=2, fox=0, other=2).model, monkeypatch)
    jevlens("batch", "photos", "-q", DOG, "-o", "out.csv")
    jevlens("find", "out.csv", "-q", DOG, "--copy-to", "out")
    rows = [line.split(",") for line in Path("out.csv").read_text().splitlines()]
    next(row for row in rows if "dog0" in row[0])[1] = "no"
    Path("out.csv").write_text("".join(",".join(row) + "\n" for row in rows))
    assert "Taken back after your labels: 1" in jevlens("find", "out.csv", "-q", DOG, "--copy-to", "out").err
    assert stems(Path("out").iterdir()) == {"dog1"}


def test_stored_signatures_and_exports_open(tmp_path):
    shutil.copy(SAMPLES / "corrections-v1.jevlens", "labels.jevlens")
    work = Store.at(Path("labels.jevlens")).work
    (signature,) = read_signatures(work, "", [("a" * 32, 0)]).values()
    (claim,) = placed.read_claims(work, 1)
    assert (signature.shape, int(signature.sum())) == ((48, 48, 3), 7 * 48 * 48 * 3)
    assert claim == placed.Claim(2, Path("/out/1.jpg"), Path("/photos/1.jpg"), "a" * 32, True)
    assert placed.read_fingerprint(work, claim.path) == "a" * 32


def test_a_lesson_that_says_little_leaves_the_unsure_unsure(lens, jevlens):
    weights = [[0] * 8 + [1, 0], [0] * 8 + [0, 1]]
    lesson = Lesson(question={"type": "noul", "instructions": DOG}, options=[0, 1], weights=weights, biases=[0, 0.1])
    Path("lessons.json").write_text(Lessons.for_model(IDENTITY, [lesson]).to_json())
    assert stems(jevlens("find", "photos", "-q", DOG, "--lessons", "lessons.json").out.split()) == DOGS | FOXES


def test_a_match_can_be_labelled_and_its_exports_follow_though_it_has_moved_away(lens, jevlens):
    jevlens("find", "photos", "-q", DOG, *EXPORTS)
    lens.label(next(match for match in lens.find("photos", DOG) if "fox0" in match.file), DOG, False)
    Path("photos/fox0.png").rename("fox0.png")
    said = jevlens("find", "photos", "-q", DOG, *EXPORTS).err
    assert "its original is gone" in said and "Its keyword stays" in said and "neither pictures" not in said
    assert Path("copies/fox0.png").exists() and not Path("links/fox0.png").is_symlink()


def test_a_repeated_batch_names_the_files_that_are_gone_and_the_errors_that_remain(jevlens, monkeypatch):
    answered_by(Album(dog=2, fox=0, other=0).model, monkeypatch)
    Path("photos/bad.jpg").write_bytes(b"\xff\xd8\xff nothing")
    jevlens("batch", "photos", "-q", DOG, "-o", "out.csv")
    Path("photos/dog0.png").unlink()
    said = jevlens("batch", "photos", "-q", DOG, "-o", "out.csv").err
    assert '"photos/dog0.png" is gone' in said and re.search(r"error remains: 1.*bad.jpg", said)


@pytest.mark.parametrize("answer", ["yes", "no"])
def test_a_label_on_a_picture_that_was_answered_but_never_indexed_does_not_sway_the_folder(album, lens, answer):
    before = lens.find("photos", DOG)
    assert len(before.unsure) > 2
    Path("elsewhere").mkdir()
    Image.effect_noise((64, 64), 80).save("elsewhere/dog0 page.png")
    lens.find("elsewhere", DOG).asked  # noqa: B018 (which runs it)
    lens.label("elsewhere/dog0 page.png", DOG, answer)
    after = lens.find("photos", DOG)
    assert (list(after), after.unsure) == (list(before), before.unsure)


def test_a_pictures_score_does_not_depend_on_rows_that_are_not_in_the_folder():
    chance = np.random.default_rng(0)
    index_scores, logits = chance.normal(10, 1, 200), chance.normal(-2, 2, 200)
    index_scores[:10] += 5
    logits[:10] = 5

    def scored(count, index_scores, logits):
        vectors = np.zeros((len(logits), 2))
        return scores(
            Evidence(index_scores, logits, vectors, vectors[0], np.arange(len(logits)) < count), {}, True
        ).final

    with_more = scored(200, np.append(index_scores, [0] * 300), np.append(logits, [6] * 300))
    assert with_more[:200] == pytest.approx(scored(200, index_scores, logits))
