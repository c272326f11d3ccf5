"""Saved results open again, from this release and from every earlier format."""

import json
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine import InputError, load_image
from engine.render.html import render
from engine.render.language import CHINESE
from engine.server.browser.form import Form
from engine.server.browser.saved import SavedResult, read_saved
from engine.server.links import Links
from tests.support.places import SAMPLES

RESULT = (SAMPLES / "result-v1.json").read_text(encoding="utf-8")


def test_a_result_comes_back_as_it_was(tiny):
    questions = ["微信", "Which? [a | b: the other]", "How? [low < high]", {"type": "noul", "criteria": {"true": "x"}}]
    result = tiny.ask(None, "Task", questions, debias=2)
    saved, files = read_saved(
        SavedResult(Form(task="Task", questions="typed", debias=True), (result,)).to_json([]), "it"
    )
    assert (saved.form.task, saved.form.questions, saved.form.debias, files) == ("Task", "typed", True, [])
    assert [a.question for a in saved.result.answers.values()] == [a.question for a in result.answers.values()]
    for ours, theirs in zip(saved.result.answers.values(), result.answers.values(), strict=True):
        assert (*ours.distribution, ours.order_shift) == pytest.approx(
            (*theirs.distribution, theirs.order_shift), abs=1e-6
        )
    assert (saved.result.prompt, saved.result.warnings) == (result.prompt, result.warnings)


def test_the_version_1_download_and_store_open(tmp_path):
    shutil.copytree(SAMPLES / "links-v1", tmp_path / "data")
    (folder,) = (tmp_path / "data" / "links").iterdir()
    text, (stored,) = Links(tmp_path / "data", 2**20).get(folder.name)
    assert load_image(stored).getpixel((0, 0)) == (255, 0, 0)
    for saved, (file,) in (read_saved(text, "it"), read_saved(RESULT, "it")):
        assert (saved.form.task, file.name, saved.result.model) == (
            "Sort 照片",
            "red.png",
            "HuggingFaceTB/SmolVLM-256M-Instruct",
        )
        assert [answer.question.type for answer in saved.result.answers.values()] == ["noul", "choice", "score"]
        assert saved.result.to_dict()["answers"]["q2"]["choice"] == "red"


def test_a_newer_format_and_other_json_are_named():
    with pytest.raises(InputError, match='it has the format version "3"'):
        read_saved(RESULT.replace('"version": 1', '"version": 3'), "it")
    with pytest.raises(InputError, match="not a result that the page saved"):
        read_saved('{"answers": {}}', "it")


@pytest.mark.parametrize(
    ("template", "values"),
    [("{a.__class__}", ["x"]), ("{a:>999999}", ["x"]), ("{a:.1f}", ["x"]), ("{a} {b}", [1]), ("{a:.1f}", [10**400])],
)
def test_a_note_whose_template_does_more_than_place_its_values_is_refused(template, values):
    content = json.loads(RESULT)
    content["saved"]["media"][0]["notes"] = [{"template": template, "values": values}]
    with pytest.raises(InputError, match=r'damaged at "media\.0\.notes\.0'):
        read_saved(json.dumps(content), "it")


def places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@settings(max_examples=600)
@given(st.integers(0, 10_000), st.sampled_from([None, -1, 1e999, "<b>", "\ud800", [], {}, [{}], ...]))
def test_a_damaged_file_is_refused_or_shows_as_text(place, value):
    content = json.loads(RESULT)
    parent, key = (found := list(places(content)))[place % len(found)]
    if value is ...:
        del parent[key]
    else:
        parent[key] = value
    try:
        result = read_saved(json.dumps(content), "it")[0].result
    except InputError:
        return
    assert (
        b"<b>"
        not in (render("result.whole", CHINESE, result) + render("result.prompt", CHINESE, result.prompt)).encode()
    )
    assert result.to_dict()["answers"]
