"""The model is shown exactly the bytes that it was trained on."""

import json

import pytest
from qev.prompt import SLOT_LABELS

from engine.prompt.wording import LABELS
from engine.protocol.request import parse_request
from tests.support.engines import noise
from tests.support.places import public_data

TRAINED_ON = """<|im_start|>system
Apply the question to the state. Choose exactly one of the listed options. Respond with only its uppercase letter, \
with no explanation or reasoning.<|im_end|>
<|im_start|>user
<state>
{
  "task": "Inspect the phone screen",
  "screen": "<|vision_start|><|image_pad|><|vision_end|>"
}
</state>

Question: The WeChat (微信) app icon is visible on this screen

Options:
A. yes: the statement is true / the answer is yes
B. no: the statement is false / the answer is no

Answer with one letter: A, B.<|im_end|>
<|im_start|>assistant
<think>

</think>

"""


def test_the_prompt_is_byte_exact(tiny):
    question = "The WeChat (微信) app icon is visible on this screen"
    prompt = tiny.ask(noise(64, 64), "Inspect the phone screen", [question]).prompt
    assert prompt.prefix + prompt.questions["q1"] == TRAINED_ON
    assert prompt.prefix.endswith("</state>\n\n")


def test_token_ids_are_the_published_ones(tiny):
    cases = json.loads(public_data("onejev-0.8b-golden.json").read_text())["cases"]
    (case,) = (case for case in cases if "input_ids" in case)
    (prompt,) = tiny.local.plan(parse_request(case["request"])).prompts
    assert [*prompt.tokens, *prompt.rotations["angry"][0].tokens] == case["input_ids"]["angry"]


def test_all_256_labels_are_upstreams_and_can_be_asked(tiny):
    assert LABELS == SLOT_LABELS
    result = tiny.ask(questions=[f"Which? [{' | '.join(map(str, range(256)))}]"])
    assert f"Answer with one label: {', '.join(SLOT_LABELS)}." in result.prompt.questions["q1"]
    assert len(set(result.answers["q1"].distribution)) == 256


@pytest.mark.parametrize(
    ("count", "task", "state"),
    [
        (0, "Sort", {"task": "Sort"}),
        (1, " ", {"screen": "@"}),
        (2, "Compare", {"task": "Compare", "screens": ["@", "@"]}),
    ],
)
def test_ask_builds_the_documented_state(tiny, count, task, state):
    text = json.dumps(state, indent=2).replace("@", "<|vision_start|><|image_pad|><|vision_end|>")
    assert tiny.ask([noise(64, 64)] * count, task, ["Fine"]).prompt.prefix.endswith(f"<state>\n{text}\n</state>\n\n")
