"""A request as one model's prompts: its wording inside its own chat template."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import takewhile
from typing import Any

from ..protocol import InputError, Message, PromptText, Question, limits, quote
from ..protocol.questions import Option, named_question
from ..protocol.states import State
from .tokens import Markup, TextEncoder
from .wording import LABELS, OneJevWording, PlainWording

# The template sees this in place of each text, and so never a word of the user's.
GAP = "\ue000"


class Slot(Markup):
    """The token that stands for a media item until its size is known."""


@dataclass(frozen=True)
class Skeleton:
    """A prompt whose pictures have no size yet, and whose question is left out."""

    prefix: tuple[str, ...]
    ending: str  # what the template writes after the question


class Chat:
    """`processor` is the backend's. Only its tokenizer, its chat template and its media tokens are used."""

    def __init__(self, processor: Any, wording: OneJevWording | PlainWording) -> None:
        self._processor = processor
        self._wording = wording
        self.probes = wording.probes
        self._encoder = TextEncoder(processor.tokenizer)
        self._token = cache(self._encoder.single_token)
        self._labels = [label for label in LABELS if self._token(label) or self._token(f" {label}")]
        self._template = processor.chat_template or processor.tokenizer.chat_template
        slots = [processor.image_token]
        if wording.sees_video:
            slots.append(processor.vision_start_token + processor.video_token + processor.vision_end_token)
        self._slots = re.compile(f"({'|'.join(map(re.escape, slots))})")
        adds_bos = processor.tokenizer.encode("")[:1] == [processor.tokenizer.bos_token_id]
        self._bos = processor.tokenizer.bos_token if adds_bos else ""

    def render(self, state: State) -> Skeleton:
        parts = self._wording.state(state)
        kinds = [item.kind if self._wording.sees_video else "image" for item in state.media.values()]
        *markups, ending = self._templated(parts, kinds).split(GAP)
        texts = [part for part in parts if isinstance(part, str)]
        prefix: list[str] = []
        for markup, text in zip(markups, [*texts, ""], strict=True):
            for i, piece in enumerate(self._slots.split(markup)):
                prefix.append(Slot(piece) if i % 2 else Markup(piece))
            prefix.append(text)
        for name, question in state.questions.items():
            count, advice = len(question.options), Message("This model has no more labels.")
            limits.check_count(count, len(self._labels), named_question(name), Message("options"), advice)
        return Skeleton(tuple(prefix), ending)

    def text(self, skeleton: Skeleton, questions: Mapping[str, Question]) -> PromptText:
        texts = {name: "".join(self._question(skeleton, question, 0)) for name, question in questions.items()}
        return PromptText("".join(skeleton.prefix), texts, self._wording.version)

    def prefix_tokens(self, skeleton: Skeleton, markups: Sequence[str]) -> tuple[int, ...]:
        """The prefix, with each slot filled by its markup."""
        fillings = iter(markups)
        pieces = [Markup(next(fillings)) if isinstance(piece, Slot) else piece for piece in skeleton.prefix]
        return tuple(self._encoder.encode(pieces))

    def opening_length(self, skeleton: Skeleton) -> int:
        """In tokens, of all that comes before the first slot. A slot starts a token, so these are the prefix's own."""
        return len(self._encoder.encode(list(takewhile(lambda piece: not isinstance(piece, Slot), skeleton.prefix))))

    def question_tokens(self, skeleton: Skeleton, question: Question, shift: int) -> tuple[int, ...]:
        return tuple(self._encoder.encode_continuation(self._question(skeleton, question, shift)))

    def at_least(self, pieces: Sequence[str], enough: int) -> int:
        """A floor for the tokens of these pieces, without their media, at a cost that `enough` bounds."""
        return self._encoder.at_least("".join(piece for piece in pieces if not isinstance(piece, Slot)), enough)

    def label_tokens(self, question: Question, shift: int) -> list[tuple[int, ...]]:
        """For each option, the tokens that name it."""
        spellings = self._wording.spellings(question, self._labelled(question, shift))
        groups = [tuple(sorted({t for t in map(self._token, group) if t is not None})) for group in spellings]
        if not all(groups):
            raise InputError(
                "This model has no single token for the answer {word}.", quote(spellings[groups.index(())][0])
            )
        return groups

    def _templated(self, state: Sequence[str | int], kinds: Sequence[str]) -> str:
        """The template's own text, with a gap for each text of the state and a last one for the question."""
        content = [{"type": kinds[part]} if isinstance(part, int) else {"type": "text", "text": GAP} for part in state]
        if state and isinstance(state[-1], str):
            content[-1]["text"] += GAP  # within one part, since some templates write between parts
        else:
            content.append({"type": "text", "text": GAP})
        system = [{"role": "system", "content": self._wording.system}] if self._wording.system else []
        text: str = self._processor.apply_chat_template(
            [*system, {"role": "user", "content": content}],
            chat_template=self._template,
            tokenize=False,
            add_generation_prompt=True,
            **({"enable_thinking": False} if "enable_thinking" in self._template else {}),
        )
        return text if text.startswith(self._bos) else self._bos + text

    def _question(self, skeleton: Skeleton, question: Question, shift: int) -> tuple[str, ...]:
        opening = self._wording.opening(question)
        if opening and not skeleton.ending[-1:].isspace():
            opening = f" {opening}"
        return self._wording.question(question, self._labelled(question, shift)), Markup(skeleton.ending), opening

    def _labelled(self, question: Question, shift: int) -> dict[str, Option]:
        """The options by label, starting `shift` options late."""
        options = question.options
        return dict(zip(self._labels, options[shift:] + options[:shift], strict=False))
