"""The first step of a request: decode, render and tokenize it, without running the model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from ..backends.base import Backend, Branch, Fit
from ..backends.prompter import Prompt, Prompter
from ..media.decoded import Media, Shape
from ..media.images import picture_size
from ..media.reading import read_media
from ..request import limits
from ..request.errors import quote
from ..request.result import Answer, PromptText
from ..request.types import Question, Request
from .cache import cache_key
from .calibration import Calibration, log_sum_exp

# Rounding to whole tokens loses less of a picture's area than this.
NOTICEABLY_SCALED = 0.9
TOO_LONG = "Send less text or fewer pictures, or lower max_image_tokens."


@dataclass(frozen=True)
class PlannedQuestion:
    question: Question
    branch: Branch
    spellings: tuple[int, ...]  # how many of the branch's labels, in order, name each option
    key: bytes

    def answer(self, logits: Sequence[float], calibration: Calibration) -> Answer:
        remaining = iter(logits)
        by_option = [log_sum_exp(list(islice(remaining, count))) for count in self.spellings]
        return Answer(self.question, calibration.probabilities(self.question, by_option))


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
    def input_tokens(self) -> int:
        return len(self.prefix.tokens) + sum(len(q.branch.tokens) for q in self.questions.values())


def plan_prefix(request: Request, prompt: Prompt, prompter: Prompter, backend: Backend) -> PlannedPrefix:
    """Sizes come from the headers first, so that pictures over a limit are refused before any is decoded."""
    sizes = [picture_size(item) for item in request.media.values() if item.kind == "image"]
    if len(sizes) > 1 or sum(map(len, prompt.prefix)) > limits.PROMPT_TOKENS:
        least = prompter.at_least(prompt.prefix, limits.PROMPT_TOKENS) + sum(
            backend.fit(Shape(s)).tokens for s in sizes
        )
        limits.check_count(least, limits.PROMPT_TOKENS, "The state", "or more tokens", TOO_LONG)
    media = tuple(read_media(item, backend.budget) for item in request.media.values())
    fits = tuple(backend.fit(one.shape) for one in media)
    tokens = prompter.prefix_tokens(prompt, [fit.markup for fit in fits])
    limits.check_count(len(tokens), limits.PROMPT_TOKENS, "The state", "tokens", TOO_LONG)
    return PlannedPrefix(tokens, media, fits, cache_key(tokens, *(one.digest for one in media)))


def make_plan(request: Request, prompter: Prompter, backend: Backend) -> Plan:
    prompt = prompter.render(request)
    prefix = plan_prefix(request, prompt, prompter, backend)
    questions = {}
    for name, question in request.questions.items():
        groups = prompter.label_tokens(question)
        branch = Branch(prompter.question_tokens(prompt, name), tuple(token for group in groups for token in group))
        owner = f"The state with question {quote(name)}"
        limits.check_count(len(prefix.tokens) + len(branch.tokens), limits.PROMPT_TOKENS, owner, "tokens", TOO_LONG)
        key = cache_key(prefix.key, branch.tokens, branch.labels)
        questions[name] = PlannedQuestion(question, branch, tuple(map(len, groups)), key)

    notes = [note for media, fit in zip(prefix.media, prefix.fits, strict=True) for note in _notes(media, fit.size)]
    plan = Plan(prefix, questions, prompt.text(), (*request.warnings, *notes))
    limits.check_count(
        plan.input_tokens, limits.REQUEST_TOKENS, "The request", "tokens", "Ask fewer questions at once."
    )
    return plan


def _notes(media: Media, seen: tuple[int, int]) -> tuple[str, ...]:
    width, height = media.full_size
    if seen[0] * seen[1] >= NOTICEABLY_SCALED * width * height:
        return media.notes
    return (
        *media.notes,
        f"The model saw {media.name} scaled down from {width}x{height} to {seen[0]}x{seen[1]}, "
        "so small text may be lost. Crop it, or raise max_image_tokens.",
    )
