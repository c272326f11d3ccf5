"""`check` in Python, and what else a program may hand over as a picture."""

import io

import numpy as np
import pytest
from PIL import Image

from engine import InputError, connect, load_image
from engine.api.lens import Lens
from engine.protocol import Answer, Result
from tests.support.cameras import SeesRed, Yard
from tests.support.engines import noise, probabilities
from tests.support.pictures import gap, saved
from tests.support.places import PHOTO
from tests.support.servers import served
from tests.support.tables import DETAILS, FakeLens

SCENE = noise(40, 30)


class Told(FakeLens):
    """Each statement is its own probability, so that the verdicts' edges can be met exactly."""

    def decide(self, request):
        odds = {name: float(question.instructions) for name, question in request.questions.items()}
        answers = {name: Answer.of(request.questions[name], [p, 1 - p]) for name, p in odds.items()}
        if "dark" in str([item.name for item in request.items.values()]):
            answers = {name: Answer.of(question, [0.01, 0.99]) for name, question in request.questions.items()}
        return Result(model="told", answers=answers, usage=dict(input_tokens=0, output_tokens=0), jevlens=DETAILS)


@pytest.mark.parametrize(
    ("probability", "as_yes", "as_no"),
    [
        ("0.8", None, "WRONG"),
        ("0.799999", "UNSURE", "UNSURE"),
        ("0.200001", "UNSURE", "UNSURE"),
        ("0.2", "WRONG", None),
    ],
)
def test_the_verdicts_at_their_edges(probability, as_yes, as_no):
    for side, verdict in {"yes": as_yes, "no": as_no}.items():
        if verdict is None:
            assert Told().check(SCENE, **{side: probability}).model == "told"
        else:
            with pytest.raises(AssertionError, match=rf"{verdict} +P\(yes\) 0\.[28]00  expected {side} +{probability}"):
                Told().check(SCENE, **{side: [probability]})


def test_an_engine_and_a_client_ask_all_statements_at_once_and_list_each(tiny):
    odds = probabilities(tiny.ask(PHOTO, "Sort", ["A", "B", "C"], region=(0, 0, 99, 99)))[::2]
    with served(tiny) as (server, _):
        for lens in (tiny, connect(server.url)):
            with pytest.raises(AssertionError) as failure:
                lens.check(PHOTO, ["A", "B"], ["C"], "Sort", 1, region=(0, 0, 99, 99))
            assert str(failure.value).splitlines()[:4] == [
                "3 of 3 statements did not hold, at min=1 on tiny:",
                *(
                    f"  UNSURE  P(yes) {p:.3f}  expected {e}  {s}"
                    for p, e, s in zip(odds, ["yes", "yes", "no "], "ABC", strict=True)
                ),
            ]
            passed = lens.check(
                PHOTO, task="Sort", min=0.5, region=(0, 0, 99, 99), **{"yes" if odds[0] > 0.5 else "no": "A"}
            )
            assert probabilities(passed)[0] == odds[0]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (dict(), "nothing to check"),
        (dict(yes=["", "- "]), "nothing to check"),
        (dict(no=["Which? [a | b]"]), "has options"),
        (dict(yes=[3]), "must be text"),
        (dict(yes="A", no="A"), "both as yes and as no"),
        *((dict(yes="A", min=least), "from 0.5 to 1") for least in (0.49, 80, "0.8", float("nan"), True)),
        (dict(yes="A", timeout=5), "cannot change"),
        (dict(yes="A", timeout=5000), "in seconds"),
        (dict(yes="A", media=[]), "no picture"),
    ],
)
def test_bad_input_is_no_failed_check(arguments, cause):
    with pytest.raises(InputError, match=cause):
        Told().check(**{"media": SCENE} | arguments)


def test_a_result_stays_true_and_points_to_check(tiny):
    with pytest.warns(UserWarning, match="use check") as caught:
        assert tiny.ask(questions="A")
    assert caught[0].filename == __file__


class Driver:
    """As Selenium's, whose screen is red at first and then blue."""

    def __init__(self):
        self.screens = iter(["red", "red"])

    def get_screenshot_as_png(self):
        return saved(Image.new("RGB", (64, 64), next(self.screens, "blue")), "PNG")


class Element:
    screenshot_as_png = saved(SCENE, "PNG")

    def screenshot(self, filename):
        raise NotImplementedError


def test_a_timeout_looks_again_until_all_holds(smolvlm):
    assert probabilities(smolvlm.check(Driver(), "The picture is blue", min=0.6, timeout=120))[0] >= 0.6
    with pytest.raises(AssertionError, match="did not hold"):
        smolvlm.check(Driver(), "The picture is blue", min=0.6)
    with pytest.raises(AssertionError, match=r"last of \d+ looks in 0.1 s"):
        smolvlm.check(Driver(), no="The picture has a colour", min=1, timeout=0.1)


def test_arrays_open_files_and_elements_are_pictures(tmp_path):
    pixels, written = np.asarray(SCENE), io.BytesIO()
    SCENE.save(written, "PNG")
    SCENE.save(tmp_path / "a.png")
    with (tmp_path / "a.png").open("rb") as file:
        same = [
            pixels,
            pixels / 255,
            pixels.astype(int),
            pixels.astype(np.uint16) * 257,
            written,
            file,
            file,
            Element(),
        ]
        assert [gap(load_image(given), SCENE) for given in same] == [0] * 8
    grey = np.asarray(SCENE.convert("L"))
    assert gap(load_image(grey), SCENE.convert("L")) == gap(load_image(grey[..., None]), SCENE.convert("L")) == 0
    for given, cause in [
        (pixels.transpose(2, 0, 1), r"shape \(3, 30, 40\)"),
        (pixels - 300.0, "values from"),
        (pixels * np.nan, "finite"),
        (io.StringIO("text"), 'Open it with "rb"'),
        (file, "closed file"),
    ]:
        with pytest.raises(InputError, match=cause):
            load_image(given)


def test_the_api_takes_lines_and_lists(tiny):
    lines = ["Paid", "Which? [a | b]", "How? (low, high)"]
    expected = tiny.ask(None, "", lines).to_dict()
    with served(tiny) as (_, api):
        for questions in (
            lines,
            dict(zip(expected["answers"], lines, strict=True)),
            ["", {"type": "noul", "instructions": "Paid"}, *lines[1:]],
        ):
            reply = api.post("/v1/systemone", json={"state": {}, "questions": questions}).json()
            assert (reply["answers"], reply["jevlens"]["warnings"]) == (
                expected["answers"],
                expected["jevlens"]["warnings"],
            )
        assert "Line 2" in api.post("/v1/systemone", json={"questions": ["A", "B [c |"]}).json()["detail"][0]["msg"]


def test_each_yes_that_also_holds_on_an_unlike_picture_is_named():
    class ByWords(SeesRed):
        def decide(self, request):
            result = super().decide(request)
            always = Answer.of(request.questions[first := next(iter(request.questions))], (0.9, 0.1))
            return result.model_copy(update={"answers": result.answers | {first: always}})

    after, before = Yard((0, 1))(0), Yard()(0)
    result = Lens(ByWords()).check(after, yes=["A yard is shown", "The door is open"], unlike=[before])
    assert result.warnings == ('"A yard is shown" also holds on unlike picture 1, so it proves nothing here.',)
