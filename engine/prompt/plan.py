"""The first step of a request: decode, render and tokenize it, without running the model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from ..backends.base import Backend, Branch, Fit
from ..media.decoded import Media, Shape
from ..media.images import picture_size
from ..media.reading import read_media
from ..protocol import limits
from ..protocol.errors import quote
from ..protocol.result import Answer, PromptText
from ..protocol.types import Question, Request
from ..runtime.cache import cache_key
from ..runtime.calibration import Calibration, log_sum_exp, softmax
from .prompter import Prompt, Prompter

# Rounding to whole tokens loses less of a picture's area than this.
NOTICEABLY_SCALED = 0.9
TOO_LONG = "Send less text or fewer pictures, or lower max_image_tokens."


@dataclass(frozen=True)
class Rotation:
    """A question with its options in one order."""

    branch: Branch
    spellings: tuple[int, ...]  # how many of the branch's labels, in order, name each option
    key: bytes

    def by_option(self, logits: Sequence[float]) -> tuple[float, ...]:
        remaining = iter(logits)
        return tuple(log_sum_exp(list(islice(remaining, count))) for count in self.spellings)


@dataclass(frozen=True)
class PlannedQuestion:
    question: Question
    rotations: tuple[Rotation, ...]  # each starts one option later than the one before

    def answer(self, logits: Mapping[bytes, Sequence[float]], calibration: Calibration) -> Answer:
        rows = tuple(rotation.by_option(logits[rotation.key]) for rotation in self.rotations)
        temperature = calibration.temperature(self.question)
        odds = np.array([np.roll(softmax(row, temperature), shift) for shift, row in enumerate(rows)])
        shift = float(np.ptp(odds, axis=0).max()) if len(rows) > 1 else None
        return Answer(self.question, tuple(odds.mean(0).tolist()), shift, rows, temperature)


@dataclass(frozen=True)
class PlannedPrefix:
    tokens: tuple[int, ...]
    media: tuple[Media, ...]
    fits: tuple[Fit, ...]
    key: bytes


@dataclass(frozen=True)
class Plan:
    prefix: PlannedPrefix
    questions: Mapping[str, PlannedQuestion]
    prompt: PromptText
    warnings: tuple[str, ...]

    @property
    def rotations(self) -> list[Rotation]:
        return [rotation for question in self.questions.values() for rotation in question.rotations]

    @property
    def input_tokens(self) -> int:
        return len(self.prefix.tokens) + sum(len(rotation.branch.tokens) for rotation in self.rotations)


@dataclass(frozen=True)
class Planned:
    """A whole request, ready for the model: a plan for each of its states."""

    request: Request
    plans: Sequence[Plan]
    seconds: float


@dataclass(frozen=True)
class Planner:
    prompter: Prompter
    backend: Backend
    prompt_tokens: int = limits.PROMPT_TOKENS
    request_tokens: int = limits.REQUEST_TOKENS

    def plan(self, request: Request, spent: int = 0) -> Plan:
        """For a request with one state. `spent` is the tokens that other states of the same request have taken."""
        prompt = self.prompter.render(request)
        prefix = self.prefix(request, prompt)
        texts = self.prompter.text(prompt, request.questions)
        questions, total = {}, spent + len(prefix.tokens)
        for name, question in request.questions.items():
            if len(wording := texts.questions[name]) > self.prompt_tokens:
                least = self.prompter.at_least([wording], self.prompt_tokens)
                limits.check_count(least, self.prompt_tokens, f"Question {quote(name)}", "or more tokens", TOO_LONG)
            rotations = []
            for shift in range(min(request.debias, len(question.options))):
                rotations.append(self._rotation(question.rotated(shift), prompt, prefix))
                length, owner = len(rotations[-1].branch.tokens), f"The state with question {quote(name)}"
                limits.check_count(len(prefix.tokens) + length, self.prompt_tokens, owner, "tokens", TOO_LONG)
                total += length
                limits.check_count(total, self.request_tokens, "The request", "or more tokens", "Ask less at once.")
            questions[name] = PlannedQuestion(question, tuple(rotations))
        notes = [note for media, fit in zip(prefix.media, prefix.fits, strict=True) for note in _notes(media, fit.size)]
        return Plan(prefix, questions, texts, (*request.warnings, *notes))

    def prefix(self, request: Request, prompt: Prompt) -> PlannedPrefix:
        """Sizes come from the headers first, so that pictures over a limit are refused before any is decoded."""
        sizes = [picture_size(item) for item in request.media.values() if item.kind == "image"]
        if len(sizes) > 1 or sum(map(len, prompt.prefix)) > self.prompt_tokens:
            least = self.prompter.at_least(prompt.prefix, self.prompt_tokens)
            least += sum(self.backend.fit(Shape(size)).tokens for size in sizes)
            limits.check_count(least, self.prompt_tokens, "The state", "or more tokens", TOO_LONG)
        media = tuple(read_media(item, self.backend.budget) for item in request.media.values())
        fits = tuple(self.backend.fit(one.shape) for one in media)
        tokens = self.prompter.prefix_tokens(prompt, [fit.markup for fit in fits])
        limits.check_count(len(tokens), self.prompt_tokens, "The state", "tokens", TOO_LONG)
        return PlannedPrefix(tokens, media, fits, cache_key(tokens, *(one.digest for one in media)))

    def _rotation(self, question: Question, prompt: Prompt, prefix: PlannedPrefix) -> Rotation:
        groups = self.prompter.label_tokens(question)
        branch = Branch(self.prompter.question_tokens(prompt, question), tuple(t for group in groups for t in group))
        return Rotation(branch, tuple(map(len, groups)), cache_key(prefix.key, branch.tokens, branch.labels))


def _notes(media: Media, seen: tuple[int, int]) -> tuple[str, ...]:
    width, height = media.full_size
    if seen[0] * seen[1] >= NOTICEABLY_SCALED * width * height:
        return media.notes
    return (
        *media.notes,
        f"The model saw {media.name} scaled down from {width}x{height} to {seen[0]}x{seen[1]}, "
        "so small text may be lost. Crop it, or raise max_image_tokens.",
    )
