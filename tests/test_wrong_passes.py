"""Passes that prove nothing: `unlike`, a document's later pages, blank screens, narrow passes and the audit."""

import json
from pathlib import Path

import pytest
from PIL import Image

from engine.media.images import read_picture
from engine.protocol import Answer, Result
from engine.testing.suite import SuiteLens
from engine.testing.summary import audit_lines, summary_lines
from tests.support.searches import answered_by
from tests.support.tables import DETAILS, FakeLens

COLOURS = {"red": (255, 0, 0), "green": (0, 128, 0), "blue": (0, 0, 255), "white": (255, 255, 255)}


class Sees(FakeLens):
    """The statement "red or white" is true of a picture with such a corner. A number is its own probability."""

    def decide(self, request, **_):
        (item,) = request.items.values()
        corner, answers = read_picture(item, None).frames[0].getpixel((1, 1)), {}
        colour = min(COLOURS, key=lambda name: sum(abs(a - b) for a, b in zip(COLOURS[name], corner, strict=True)))
        for name, question in request.questions.items():
            text = question.instructions
            p = float(text) if text[0] == "0" else 0.99 if colour in text else 0.01
            answers[name] = Answer.of(question, [p, 1 - p])
        return Result(model="sees", answers=answers, usage=dict(input_tokens=0, output_tokens=0), jevlens=DETAILS)


def screen(colour):
    picture = Image.new("RGB", (64, 64), COLOURS[colour])
    picture.paste("black", (32, 32, 64, 64))
    return picture


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    answered_by(lambda: Sees()._model, monkeypatch)
    for colour in COLOURS:
        screen(colour).save(f"{colour}.png")
    screen("green").save("report.pdf", save_all=True, append_images=[screen("red"), screen("blue")])


def test_a_check_that_also_passes_where_it_must_not_is_unsure_and_names_that_picture(jevlens):
    assert Sees().check("red.png", yes=["red or blue"], no=["blue"], unlike=["blue.png", screen("green")]).model
    with pytest.raises(AssertionError, match=r'also passes on "blue.png", unlike picture 3, .*\n  UNSURE'):
        Sees().check("red.png", yes="red or blue", unlike=["green.png", "blue.png", screen("blue")])
    flags = "check", "red.png", "--yes", "red or blue", "--unlike", "green.png"
    assert jevlens(*flags).code == 0
    done = jevlens(*flags, "--unlike", "blue.png", "--junit", "out.xml", "--report", "out.html")
    assert done.code == 4 and 'also passes on "blue.png"' in done.out and "1 unsure" in done.out
    assert all("blue.png" in Path(name).read_text() for name in ("out.xml", "out.html"))
    assert jevlens("check", "green.png", "--yes", "red or blue", "--unlike", "blue.png").code == 3
    assert jevlens(*flags, "--unlike", "gone.png").code == 2
    assert '"report.pdf#page=2", "report.pdf#page=3"' in jevlens(*flags, "--unlike", "report.pdf").out
    assert jevlens(*flags, "blue.png").code == 2  # as the shell gives a pattern
    assert jevlens("check", "--unlike", "green.png", "red.png", "--yes", "red").code == 0


def test_a_no_is_checked_on_every_page_and_a_yes_on_the_first_unless_pages_are_named(jevlens):
    done = jevlens("check", "report.pdf", "--yes", "green", "--no", "red", "--no", "white", "--json")
    (file,) = json.loads(done.out)["files"]
    assert [(one["verdict"], one.get("page")) for one in file["statements"]] == [
        ("holds", None),
        ("wrong", 2),
        ("holds", None),
    ]
    assert (done.code, file["file"]) == (3, "report.pdf")
    assert jevlens("check", "report.pdf", "--yes", "green", "--no", "white").code == 0
    assert jevlens("check", "report.pdf", "--no", "red", "--pages", "1,3").code == 0
    assert jevlens("check", "report.pdf#page=1", "--no", "red").code == 0
    assert jevlens("check", "report.pdf", "--yes", "green", "--pages", "all").code == 3
    with pytest.raises(AssertionError, match=r"WRONG .* blue  \(page 3\)"):
        Sees().check(Path("report.pdf").read_bytes(), no="blue")


def test_a_blank_screen_gets_a_warning_and_narrow_passes_are_listed(jevlens):
    Image.new("RGB", (64, 64), "white").save("blank.png")
    assert [len(Sees().check(name, no="red").warnings) for name in ("blank.png", "white.png")] == [1, 0]
    done = jevlens("check", "blank.png", "--yes", "0.85", "--yes", "0.95", "--no", "0.15", "--no", "0.05")
    assert done.code == 0 and '"blank.png" is blank' in done.err
    assert [line.split()[-2] for line in done.out.partition("Narrow passes")[2].splitlines()[1:-1]] == ["0.85", "0.15"]


def test_the_audit_names_only_a_yes_that_is_true_of_a_blank_and_of_every_other_screen(tmp_path):
    lens = SuiteLens(tmp_path / "kept", tmp_path / "records", False, keeps_passing=False, is_audited=True)
    lens._model = Sees()._model
    always = "red, green, blue or white"
    lens.check("red.png", yes=[always, "red", "red, green or blue", "red, green or white"], no=["never"])
    lens.check("green.png", yes=["green"])
    with pytest.raises(AssertionError):
        lens.check("blue.png", yes=["green"])
    (first, named, _), is_sound = audit_lines(tmp_path / "records", lens)
    assert (first, named.splitlines()[0]) == ("Audit: 1 of 5 yes statements cannot fail.", f"  {always}")
    assert "other screenshots (2)" in named and not is_sound and list(summary_lines(tmp_path / "records")) == []
