"""The first part of a request. It runs in the caller's thread, and never touches the model."""

import math
import time
from dataclasses import dataclass, replace

from ..media.decoded import Media, Shape
from ..media.decoders import decodes
from ..media.images import picture_size
from ..media.reading import read_media
from ..protocol import MediaItem, Message, Question, Request, limits, quote
from ..protocol.questions import named_question
from ..protocol.states import State
from .chat import Chat, Skeleton
from .plan import Branch, Plan, Prompt, cache_key
from .sizes import Sizer
from .tiling import tiles_within, wants_tiles

# Rounding to whole tokens loses less of a picture's area than this.
NOTICEABLY_SCALED = 0.9
TOKENS, AT_LEAST = Message("tokens"), Message("or more tokens")
TOO_LONG = Message("Send less text or fewer pictures, or lower the image budget.")
TOO_MANY = Message("Ask less at once.")


@dataclass(frozen=True)
class Planner:
    chat: Chat
    sizer: Sizer
    prompt_tokens: int = limits.PROMPT_TOKENS
    request_tokens: int = limits.REQUEST_TOKENS
    context: int = limits.REQUEST_TOKENS  # the model's own, which tiles must not pass

    def plan(self, request: Request) -> Plan:
        start = time.perf_counter()
        prompts: list[Prompt] = []
        decoded: dict[str, Media] = {}  # by placeholder, since states share pictures
        for state in request.states:
            skeleton = self.chat.render(state)
            self._check_before_decoding(state, skeleton)
            decoded |= {mark: self._decode(item) for mark, item in state.media.items() if mark not in decoded}
            media = tuple(decoded[mark] for mark in state.media)
            spent = sum(prompt.input_tokens for prompt in prompts)
            prompts.append(self._prompt(state, skeleton, media, request.debias, spent))
        spare = (self.request_tokens - sum(prompt.input_tokens for prompt in prompts)) // len(prompts)
        pairs = zip(request.states, prompts, strict=True)
        prompts = [self._tiled(state, prompt, request.debias, spare) for state, prompt in pairs]
        notes = [note for prompt in prompts for one in prompt.media for note in one.notes]
        return Plan(request, prompts, [*request.warnings, *notes], time.perf_counter() - start)

    def _check_before_decoding(self, state: State, skeleton: Skeleton) -> None:
        """From the pictures' headers, and without tokenizing more text than the limit."""
        pictures = [item for item in state.media.values() if item.kind == "image"]
        shapes = [(picture_size(item), item.view) for item in pictures]
        if len(shapes) > 1 or sum(map(len, skeleton.prefix)) > self.prompt_tokens:
            least = self.chat.at_least(skeleton.prefix, self.prompt_tokens)
            least += sum(
                self.sizer.measure(Shape(size, None, view.max_tokens)).count for size, view in shapes if not view.region
            )
            limits.check_count(least, self.prompt_tokens, Message("The state"), AT_LEAST, TOO_LONG)

    @decodes
    def _decode(self, item: MediaItem) -> Media:
        is_lowered = (item.view.max_tokens or math.inf) < self.sizer.image_tokens
        item = item if is_lowered else replace(item, view=replace(item.view, max_tokens=None))
        media = read_media(item, self.sizer.budget.within(item.view.max_tokens)).within(item.view.max_tokens)
        seen = self.sizer.measure(media.shape).size
        if math.prod(seen) >= NOTICEABLY_SCALED * math.prod(media.full_size):
            return media
        full = "{}x{}".format(*media.full_size)
        scaled = "{}x{}".format(*seen)
        if is_lowered:
            note = Message(
                "The model saw {name} scaled down from {full} to {seen}, so small text may be lost. "
                "Crop it, or raise the image budget.",
                media.name,
                full,
                scaled,
            )
        else:
            note = Message(
                "The model saw {name} scaled down from {full} to {seen}, so small text may be lost. "
                "Ask about a region to look closer.",
                media.name,
                full,
                scaled,
            )
        return replace(self._scaled(media), notes=(*media.notes, note))

    def _scaled(self, media: Media) -> Media:
        """Now, so that what waits is small."""
        seen = self.sizer.measure(media.shape).size
        return replace(media, frames=tuple(self.sizer.scale(frame, seen) for frame in media.frames))

    def _tiled(self, state: State, whole: Prompt, debias: int, spare: int) -> Prompt:
        """The prompt with its long pictures cut into tiles, which take only the tokens that `whole` leaves."""
        media = dict(zip(state.media, whole.media, strict=True))
        long = [mark for mark, item in state.media.items() if wants_tiles(item, media[mark], self.sizer)]
        if not long:
            return whole
        longest = len(whole.tokens) + max((len(branch.tokens) for branch in whole.branches), default=0)
        each = min(spare, min(self.prompt_tokens, self.context) - longest) // len(long)
        tiles = {}
        for mark in long:
            cut = self._tiles(state.media[mark], media[mark], each)
            if cut:
                note = Message(
                    "The model saw {name} as {count} overlapping tiles of {seen}, since it is long.",
                    media[mark].name,
                    len(cut),
                    "{}x{}".format(*cut[0].frames[0].size),
                )
                tiles[mark] = [replace(cut[0], notes=(*media[mark].notes[:-1], note)), *cut[1:]]
        if not tiles:
            return whole
        state = state.with_parts({mark: len(cut) for mark, cut in tiles.items()})
        parts = tuple(part for mark, one in media.items() for part in tiles.get(mark, [one]))
        return self._prompt(state, self.chat.render(state), parts, debias, 0)

    @decodes
    def _tiles(self, item: MediaItem, whole: Media, spare: int) -> list[Media]:
        return list(map(self._scaled, tiles_within(item, whole, self.sizer, spare)))

    def branch(self, prompt: Prompt, state: State, question: Question) -> Branch:
        """For a question of our own about the same prefix. It has no labels."""
        tokens = self.chat.question_tokens(self.chat.render(replace(state, questions={})), question, 0)
        return Branch(tokens, (), (), cache_key(prompt.key, tokens))

    def _prompt(self, state: State, skeleton: Skeleton, media: tuple[Media, ...], debias: int, spent: int) -> Prompt:
        """`spent` is the tokens that other states of the same request have taken."""
        sizes = tuple(self.sizer.measure(one.shape) for one in media)
        prefix = self.chat.prefix_tokens(skeleton, [size.markup for size in sizes])
        limits.check_count(len(prefix), self.prompt_tokens, Message("The state"), TOKENS, TOO_LONG)
        key = cache_key(prefix, *(one.digest for one in media))
        text = self.chat.text(skeleton, state.questions)
        total = spent + len(prefix)
        rotations: dict[str, list[Branch]] = {name: [] for name in state.questions}
        for name, question in state.questions.items():
            if len(text.questions[name]) > self.prompt_tokens:
                least = self.chat.at_least([text.questions[name]], self.prompt_tokens)
                limits.check_count(least, self.prompt_tokens, named_question(name), AT_LEAST, TOO_LONG)
            owner = Message("The state with question {name}", quote(name))
            for shift in range(min(debias, len(question.options))):
                tokens = self.chat.question_tokens(skeleton, question, shift)
                limits.check_count(len(prefix) + len(tokens), self.prompt_tokens, owner, TOKENS, TOO_LONG)
                total += len(tokens)
                limits.check_count(total, self.request_tokens, Message("The request"), AT_LEAST, TOO_MANY)
                groups = self.chat.label_tokens(question, shift)
                labels = tuple(token for group in groups for token in group)
                rotations[name].append(Branch(tokens, labels, tuple(map(len, groups)), cache_key(key, tokens, labels)))
        opening = self.chat.opening_length(skeleton) if media else 0
        return Prompt(prefix, media, sizes, key, state.questions, rotations, text, opening)
