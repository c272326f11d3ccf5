"""Where the model looked."""

import json

import numpy as np
import pytest
import torch
import transformers

from engine import InputError
from engine.backends.base import watched_layers
from engine.diagnostics.scenes import two_things
from engine.media.sources import media_items
from engine.protocol.compose import compose, read_questions
from engine.runtime.work import Work
from tests.support.clips import clip
from tests.support.engines import noise, probabilities
from tests.support.places import PHOTO

QUESTIONS = ["A cup is visible", "Which is it, all things considered? [tea | coffee]"]


def test_our_attention_is_transformers_eager_attention(tiny, tiny_folder):
    picture = noise(320, 256)
    (prompt,) = tiny.local.plan(compose(media_items(picture), "Look", read_questions(QUESTIONS))).prompts
    [[ours]] = tiny.local.compute([[Work(prompt, prompt.branches, goal="attention")]])
    processor = transformers.AutoProcessor.from_pretrained(tiny_folder)
    model = transformers.AutoModelForImageTextToText.from_pretrained(
        tiny_folder, dtype=torch.float32, attn_implementation="eager"
    )
    for name, (branch,) in prompt.rotations.items():
        inputs = processor(
            text=[prompt.text.prefix + prompt.text.questions[name]], images=[picture], return_tensors="pt"
        )
        with torch.inference_mode():
            layers = watched_layers(model(**inputs, output_attentions=True).attentions)
        weights = torch.cat(list(layers))[
            :, :, len(prompt.tokens) :, inputs["input_ids"][0] == model.config.image_token_id
        ]
        np.testing.assert_allclose(ours.attention[branch.key], weights.mean((1, 2)), rtol=1e-3)


def test_a_map_changes_no_answer_and_comes_from_the_cached_prefix(tiny):
    plain = tiny.ask(PHOTO, "", QUESTIONS)
    mapped = tiny.ask(PHOTO, "", QUESTIONS, explain=True)
    assert (probabilities(mapped), "looked" in plain.to_dict()["jevlens"]) == (probabilities(plain), False)
    assert (mapped.jevlens.reused.prefix, mapped.jevlens.media_encoded) == (True, 0)
    for looked in mapped.to_dict()["jevlens"]["looked"].values():
        grid, (x, y) = np.array(looked["grid"]), looked["peak"]
        assert (looked["media"], grid[int(y * len(grid)), int(x * grid.shape[1])]) == (1, 1)


def test_a_map_covers_the_whole_picture_and_is_empty_outside_the_region(tiny):
    (looked,) = tiny.ask(noise(1024, 512), "", ["A"], region=(512, 256, 256, 256), explain=True).jevlens.looked.values()
    grid = np.array(looked.grid)
    assert (grid.shape, (grid[8:, 16:24] > 0).all(), (grid > 0).sum()) == ((16, 32), True, 64)
    assert 0.5 < looked.peak[0] < 0.75 and looked.peak[1] > 0.5


def test_videos_several_pictures_and_text_alone(tiny):
    (looked,) = tiny.ask([clip(), noise(64, 64)], "", ["A"], explain=True).jevlens.looked.values()
    assert len(looked.grid) > len(looked.grid[0]) if looked.media == 1 else len(looked.grid) == len(looked.grid[0])
    assert "no map" in tiny.ask(None, "", ["A"], explain=True).warnings[-1]


def test_a_backend_that_has_no_maps_says_so(tiny, monkeypatch):
    monkeypatch.setattr(tiny.local.runner.backend, "is_remote", True)
    with pytest.raises(InputError, match="cannot show where the model looked"):
        tiny.ask(PHOTO, "", ["A"], explain=True)


def test_the_command_writes_every_map_with_the_questions_as_text(jevlens, tmp_path):
    done = jevlens("ask", PHOTO, "-q", "<b>Bold</b>", "-q", "B", "--explain", tmp_path / "maps.html", "--json")
    page = (tmp_path / "maps.html").read_text()
    assert (page.count('class="jl-heat"'), page.count("data:image/jpeg"), "<b>Bold" in page) == (2, 1, False)
    assert list(json.loads(done.out)["jevlens"]["looked"]) == ["q1", "q2"]


def test_real_weights_look_at_the_thing_that_is_asked_about(smolvlm):
    picture, boxes = two_things(0)
    result = smolvlm.ask(picture, "", [f"A {thing} is visible" for thing in boxes], explain=True)
    for looked, (left, top, right, bottom) in zip(result.jevlens.looked.values(), boxes.values(), strict=True):
        assert left - 1 / 16 < looked.peak[0] < right + 1 / 16 and top - 1 / 16 < looked.peak[1] < bottom + 1 / 16
