"""Qwen2.5-VL and Qwen3-VL with random weights, against each whole prompt run alone."""

import random

import pytest
import torch
import transformers as tf

from engine import Engine
from tests.support import standin
from tests.support.clips import clip
from tests.support.engines import distance, noise, probabilities

TOKENS = dict(image_token_id=248056, video_token_id=248057, vision_start_token_id=248053, vision_end_token_id=248054)
TEXT = dict(vocab_size=248320, hidden_size=32, intermediate_size=64, num_hidden_layers=3, num_attention_heads=2,
            num_key_value_heads=1, bos_token_id=None, eos_token_id=248044)  # fmt: skip
VISION = dict(depth=2, hidden_size=32, intermediate_size=64, num_heads=2, out_hidden_size=32)


def build(family, folder):
    rope = dict(rope_type="default", rope_theta=100.0, mrope_section=[2, 3, 3])
    if family == "Qwen2.5-VL":
        vision = VISION | dict(fullatt_block_indexes=[1], window_size=56)
        config = tf.Qwen2_5_VLConfig(text_config=TEXT | dict(rope_parameters=rope), vision_config=vision, **TOKENS)
        parts = dict(image_processor=tf.Qwen2VLImageProcessor(), video_processor=tf.Qwen2VLVideoProcessor())
        processor = tf.Qwen2_5_VLProcessor(
            **parts, tokenizer=standin.processor().tokenizer, chat_template=standin.TEMPLATE
        )
    else:
        text = TEXT | dict(head_dim=16, rope_parameters=rope | dict(mrope_section=[4, 2, 2], mrope_interleaved=True))
        config = tf.Qwen3VLConfig(
            text_config=text, vision_config=VISION | dict(deepstack_visual_indexes=[0, 1]), **TOKENS
        )
        processor = standin.processor()
    torch.manual_seed(0)
    model = tf.AutoModelForImageTextToText.from_config(config)
    for weight in model.parameters():
        if weight.ndim > 1:
            torch.nn.init.normal_(weight, 0, 1.5 * weight[0].numel() ** -0.5)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return model.eval(), processor


@pytest.fixture(scope="module", params=["Qwen2.5-VL", "Qwen3-VL"])
def family(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("qwen")
    return *build(request.param, folder), Engine.load(folder, "cpu", "float32"), folder


@torch.inference_mode()
def alone(model, processor, result, images):
    expected = []
    for name, text in result.prompt.questions.items():
        inputs = processor(text=[result.prompt.prefix + text], images=images or None, return_tensors="pt")
        odds = model(**inputs, logits_to_keep=1).logits[0, -1].softmax(0)
        groups = [("Yes", "yes"), ("No", "no")] if result.answers[name].question.type == "noul" else "ABC"
        tokens = [
            [processor.tokenizer.encode(space + word)[0] for word in words for space in ("", " ")] for words in groups
        ]
        shares = torch.stack([odds[group].sum() for group in tokens])
        expected += (shares / shares.sum()).tolist()
    return expected


@pytest.mark.parametrize(("count", "pictures"), [(2, 1), (16, 1), (5, 2), (9, 3), (16, 3), (3, 0)])
def test_a_batch_of_unequal_questions_matches_each_alone(family, count, pictures):
    (model, processor, engine, _), chance = family, random.Random(count + pictures)
    images = [noise(chance.randrange(40, 330), chance.randrange(40, 330), seed) for seed in range(pictures)]
    questions = [
        f"Is {i} {'very ' * chance.randrange(30)}odd?{chance.choice(['', ' [a | b | c]'])}" for i in range(count)
    ]
    engine.local.runner.batch_tokens = 1024 if count % 2 == 0 else 40  # the prefix and some questions in several steps
    result = engine.ask(images, "Compare", questions)
    print(f"{distance(probabilities(result), alone(model, processor, result, images)):.7f}")
    assert distance(probabilities(result), alone(model, processor, result, images)) < 1e-4
    assert result.jevlens.tokens_computed == result.usage.input_tokens


def test_a_video_and_a_thin_strip_keep_to_the_budget(family):
    for media in (clip(), noise(9000, 8)):
        assert 64 < family[2].ask(media, "", ["Red"]).prefix_tokens < 1024 + 150


def test_verify_passes(jevlens, family):
    done = jevlens("verify", "--model", family[3])
    assert (done.code, done.out.count("\nok ")) == (0, 3)
