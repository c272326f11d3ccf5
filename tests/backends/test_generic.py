"""Other vision models: right answers on real weights, and the same as the model's own forward pass."""

import pytest
import torch
import transformers

from engine import Engine, load_image
from engine.backends.generic import pretrained
from tests.support.engines import distance, noise, probabilities
from tests.support.places import PHOTO

QUESTIONS = [
    "There is a spoon",
    f"Is the cup {'very, ' * 40}full?",
    "What is shown? [a dog | a drink: hot or cold | a car]",
    "How bright is it? [dark < dim < bright]",
]
SPELLINGS = [[("Yes", "yes"), ("No", "no")]] * 2 + [["A", "B", "C"]] * 2


@torch.inference_mode()
def whole_prompts(folder, result, images, **options):
    processor = transformers.AutoProcessor.from_pretrained(folder)
    model = transformers.AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32)
    expected, lengths, encoded = [], [], {}
    for text, labels in zip(result.prompt.questions.values(), SPELLINGS, strict=True):
        inputs = processor(text=[result.prompt.prefix + text], images=images or None, return_tensors="pt", **options)
        pixels = {key: inputs.pop(key) for key in list(inputs) if key.startswith("pixel")}
        if pixels and not encoded:  # once for all prompts, to keep the test quick
            encoded = {"mm_encoder_outputs": {"image": model.model.get_image_features(**pixels, return_dict=True)}}
        odds = model(**inputs, **encoded).logits[0, -1].softmax(0)
        tokens = [[processor.tokenizer.encode(s + word)[-1] for word in words for s in ("", " ")] for words in labels]
        shares = torch.stack([odds[group].sum() for group in tokens])
        expected += (shares / shares.sum()).tolist()
        lengths.append(inputs["input_ids"].shape[1])
    return expected, lengths


@pytest.mark.parametrize(
    ("sizes", "side"),
    [([], 512), ([(500, 300), (120, 400)], 512), ([(1000, 400)], 1024)],
    ids=["text only", "two pictures", "tiles"],
)
def test_packed_questions_match_whole_prompts(smolvlm, smolvlm_folder, sizes, side):
    images = [load_image(PHOTO).resize(size) for size in sizes]
    smolvlm.local.runner.batch_tokens = 128 if side > 512 else 1024  # with tiles, the prefix takes several steps
    result = smolvlm.ask(images, "Sort the photo" if sizes else "", QUESTIONS)
    expected, lengths = whole_prompts(smolvlm_folder, result, images, size={"longest_edge": side})
    assert distance(probabilities(result), expected) < 1e-4
    assert smolvlm.ask(images, "Sort the photo" if sizes else "", QUESTIONS[:1]).usage.input_tokens == lengths[0]
    assert result.jevlens.tokens_computed == result.usage.input_tokens
    assert result.warnings == ()


def test_a_second_family_runs_unchanged(smolvlm_folder, tmp_path):
    tokenizer = transformers.AutoTokenizer.from_pretrained(smolvlm_folder)
    small = dict(hidden_size=32, intermediate_size=64, num_hidden_layers=2, num_attention_heads=4)
    config = transformers.LlavaConfig(
        vision_config=transformers.CLIPVisionConfig(image_size=64, patch_size=16, **small),
        text_config=transformers.LlamaConfig(vocab_size=len(tokenizer), initializer_range=0.2, **small),
        image_token_id=tokenizer.convert_tokens_to_ids("<image>"),
    )
    torch.manual_seed(0)
    transformers.LlavaForConditionalGeneration(config).save_pretrained(tmp_path)
    transformers.LlavaProcessor(
        transformers.CLIPImageProcessor(size={"shortest_edge": 64}, crop_size=64),
        tokenizer,
        patch_size=16,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        chat_template=transformers.AutoProcessor.from_pretrained(smolvlm_folder).chat_template,
    ).save_pretrained(tmp_path)
    images = [noise(100, 80, 1), noise(70, 90, 2)]
    result = Engine.load(tmp_path, "cpu", "float32").ask(images, "Compare", QUESTIONS)
    assert distance(probabilities(result), whole_prompts(tmp_path, result, images)[0]) < 1e-4


@pytest.mark.parametrize(("budget", "tiles"), [(64, 1), (400, 5), (1024, 13)])
def test_tiles_follow_the_image_budget(smolvlm, budget, tiles):
    assert smolvlm.local.runner.backend.sizer._measure_frame((4032, 3024), budget).markup.count("<image>") == 64 * tiles


def test_rotated_options_keep_their_meaning(smolvlm):
    result = smolvlm.ask(load_image(PHOTO).resize((450, 300)), "", [QUESTIONS[0], QUESTIONS[2]], debias=3)
    assert [(a.likeliest, max(a.distribution) > 0.8, len(a.logits)) for a in result.answers.values()] == [
        (0, True, 2),
        (1, True, 3),
    ]


def test_transformers_is_given_no_kernels_from_the_hub(shallow_folder, light_folder):
    for folder in (shallow_folder, light_folder):
        assert pretrained(folder, torch.device("cpu")).use_kernels is False
