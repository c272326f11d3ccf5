"""Every word that a model is shown, apart from its own chat template."""

from collections.abc import Mapping
from itertools import product
from string import ascii_uppercase
from typing import Any

from ..protocol import Question, as_entry, as_text, limits
from ..protocol.questions import Option
from ..protocol.states import State

# These pairs are not single tokens in Qwen3.5's vocabulary.
_SPLIT_PAIRS = "BQ BZ CJ CQ CZ DQ DZ EJ EY FJ FQ FV FZ GJ GK GQ GZ HJ IY JF JG JH JL JN JQ"
_PAIRS = [a + b for a, b in product(ascii_uppercase, repeat=2) if a + b not in _SPLIT_PAIRS]
LABELS = (*ascii_uppercase, *_PAIRS)[: limits.OPTIONS]

DEFAULT_INSTRUCTIONS = {
    "noul": "Is the statement true, or is the answer to the question yes?",
    "choice": "Which option applies to the state?",
    "score": "Which level describes the state?",
}


class OneJevWording:
    """OneJev was trained on these exact bytes."""

    version = "qev-labels-v2"
    system: str | None = (
        "Apply the question to the state. Choose exactly one of the listed options. "
        "Respond with only its uppercase letter, with no explanation or reasoning."
    )
    sees_video = True  # if not, a video's frames take the place of one picture
    probes: tuple[str, ...] = ("What colour is the sky? [blue | green]",)  # a question for each kind of label
    outcome = "the statement is {} / the answer is {}"

    def state(self, state: State) -> list[str | int]:
        """The start of the user's turn. An int stands for that item of the state's media."""
        return state.split(f"<state>\n{as_text(state.content)}\n</state>\n\n")

    def question(self, question: Question, options: Mapping[str, Option]) -> str:
        """The rest of the user's turn. `options` are by label, in the order in which to list them."""
        lines = []
        for label, option in options.items():
            name = f"level {option.name}" if question.type == "score" else option.name
            description = option.description
            if question.type == "noul" and description is None:
                description = self.outcome.format("true" if name == "yes" else "false", name)
            lines.append(f"{label}. {_described(name, description)}\n")
        header = "Rate the state:" if question.type == "score" else "Question:"
        noun = "letter" if len(options) <= len(ascii_uppercase) else "label"
        return (
            f"{header} {_instructions(question)}\n\n"
            f"Options:\n{''.join(lines)}\n"
            f"Answer with one {noun}: {', '.join(options)}."
        )

    def opening(self, question: Question) -> str:
        """How the reply is started for the model, so that its next token is the answer."""
        return ""

    def spellings(self, question: Question, options: Mapping[str, Option]) -> list[tuple[str, ...]]:
        """For each option, the ways in which that next token can name it."""
        return [(label,) for label in options]


class PlainWording:
    """For a model that was not tuned on OneJev's prompt: the pictures first, then the phrasing of visual QA sets."""

    version = "plain-v1"
    system: str | None = None
    sees_video = False
    probes = ("The sky is blue", *OneJevWording.probes)

    def state(self, state: State) -> list[str | int]:
        pieces = state.split(_prose(state.content, list(state.media)))
        nouns = ["video" if item.kind == "video" else "picture" for item in state.media.values()]
        text = "".join(f"{nouns[piece]} {piece + 1}" if isinstance(piece, int) else piece for piece in pieces).strip()
        if not text and not state.media:
            text = "Read the question."  # keeps the template's trailing space out of the question's first token
        pictures: list[str | int] = list(range(len(state.media)))
        return [*pictures, f"{text}\n"] if text else pictures

    def question(self, question: Question, options: Mapping[str, Option]) -> str:
        lines = [f"Question: {_instructions(question)}"]
        if question.type == "noul":
            first, second = options.values()
            lines += [f"{name.title()} means: {as_entry(text)}" for name, text in options.values() if text]
            return "\n".join([*lines, f"Answer {first.name} or {second.name}."])
        lines.append("Choices:")
        for label, (name, text) in options.items():
            if question.type == "score":
                lines.append(f"{label}. {as_entry(text) or f'level {name}'}")
            else:
                lines.append(f"{label}. {_described(name, text)}")
        return "\n".join([*lines, "Answer with the letter."])

    def opening(self, question: Question) -> str:
        return "" if question.type == "noul" else "Answer:"

    def spellings(self, question: Question, options: Mapping[str, Option]) -> list[tuple[str, ...]]:
        if question.type == "noul":
            return [(name.title(), f" {name.title()}", name, f" {name}") for name, _ in options.values()]
        return [(label, f" {label}") for label in options]


def frame_caption(second: float) -> str:
    """What goes before each frame, for a model that takes a video as pictures."""
    return f"\nFrame at {second:.1f} s:"


def _instructions(question: Question) -> str:
    return as_entry(question.instructions) or DEFAULT_INSTRUCTIONS[question.type]


def _described(name: str, description: Any) -> str:
    text = as_entry(description)
    return f"{name}: {text}" if text else name


def _prose(state: Any, placeholders: list[str]) -> str:
    """The state as lines of text, less what only says that the pictures are there."""
    bare = isinstance(state, list) and bool(state) and all(item in placeholders for item in state)
    if bare or (len(placeholders) == 1 and state == placeholders[0]):
        return ""
    if not isinstance(state, dict):
        return as_text(state)
    texts = {key: _prose(value, placeholders) for key, value in state.items()}
    return "\n".join(text if key == "task" else f"{key}: {text}" for key, text in texts.items() if text)
