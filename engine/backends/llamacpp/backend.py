"""The prefix goes to one of the server's slots alone, and then each question follows it there.

A recurrent state cannot be rolled back, and the server saves one only just before the end of a prompt. Without the
prefix as a prompt of its own, it reads the picture again for every question.
"""

import base64
import io
import math
import re
import secrets
import string
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ...media.decoded import Media
from ...prompt.plan import Branch
from ...prompt.tokens import TextEncoder
from ...protocol import InputError, Message
from ..base import NO_MAPS, Attended, Questions, Scores, Span
from ..grid_sizer import GridSizer
from .client import Client

# Added to every label's logit. It lifts them above all other tokens, whose probabilities still fit a float32.
BIAS, OTHERS = 50.0, 40
SMALLEST = 1e-45  # the server leaves out a probability that rounds to zero
# In tokens: where the server saves a state, and the least that it lets lie before one or between two.
SAVED_BEFORE_END, SHORTEST_SAVED = 4, 64
SLACK = SHORTEST_SAVED + 2 * SAVED_BEFORE_END
SAMPLE = "<|im_start|>user\nIs 微信 open? $1,284.50\n\nA. yes\nB. no<|im_end|>\n"


@dataclass(frozen=True)
class Pictures:
    """PNG files in base64, at the size at which they are seen. The vision tower is the server's."""

    files: tuple[str, ...]
    is_video: bool

    @property
    def nbytes(self) -> int:
        return sum(map(len, self.files))


@dataclass(frozen=True)
class Prefix:
    """What to send. The state itself stays in the server, for as long as that chooses."""

    tokens: tuple[int, ...]
    text: str
    media: tuple[Pictures, ...]
    length: int

    @property
    def nbytes(self) -> int:
        return 8 * len(self.tokens) + len(self.text) + sum(one.nbytes for one in self.media)


class LlamaBackend:
    is_remote = True
    packs = False

    def __init__(self, client: Client, processor: Any, image_tokens: int) -> None:
        self._client, self._encoder = client, TextEncoder(processor.tokenizer)
        self.sizer: Any = GridSizer(processor, image_tokens)
        start, end = re.escape(processor.vision_start_token), re.escape(processor.vision_end_token)
        image, video = re.escape(processor.image_token), re.escape(processor.video_token)
        self._picture = re.compile(f"{start}(?:{image}|{video})+{end}")  # the server writes all of this for a marker
        self._letters = list(filter(None, (self._encoder.single_token(f" {a}") for a in string.ascii_letters)))
        self._marker = self._ask_marker()
        theirs = client.call("/tokenize", {"content": SAMPLE, "parse_special": True}).get("tokens")
        if theirs != processor.tokenizer.encode(SAMPLE, add_special_tokens=False):
            raise InputError(
                "{name} has another vocabulary than --model. Name the model that its GGUF is from.", client.name
            )

    def split(self, media: Media) -> list[Media]:
        return [media]

    def encode(self, pieces: Sequence[Media]) -> list[Pictures]:
        return list(map(self._encode, pieces))

    def extend(self, spans: Sequence[Span]) -> list[Prefix]:
        prefixes = [self._prefix(span.tokens, span.features) for span in spans]
        for prefix in prefixes:
            self._settle(prefix)
        return prefixes

    def score(self, groups: Sequence[Questions]) -> list[Scores]:
        return [self._score(group.prefix, group.branches) for group in groups]

    def attention(self, prefix: Prefix, tokens: Sequence[int], branches: Sequence[Branch]) -> list[Attended]:
        raise InputError(NO_MAPS)

    def score_whole(self, tokens: Sequence[int], features: Sequence[Pictures], branch: Branch) -> Scores:
        """One prompt with no prefix sent ahead, as other clients ask. `bench` races this."""
        prefix = self._prefix(tokens, features)
        reply = self._complete(prefix, branch.tokens, **_reading(branch.labels))
        return Scores([_logits(reply, branch.labels)[0]], [], reply["timings"]["prompt_n"])

    def _encode(self, piece: Media) -> Pictures:
        files, size = [], self.sizer.measure(piece.shape).size
        for frame in piece.frames[:: self.sizer.frames_together]:
            png = io.BytesIO()
            self.sizer.scale(frame, size).save(png, "PNG", compress_level=1)
            files.append(base64.b64encode(png.getvalue()).decode())
        return Pictures(tuple(files), is_video=len(piece.frames) > 1)

    def _score(self, prefix: Prefix, branches: Sequence[Branch]) -> Scores:
        settled = self._settle(prefix)  # a few tokens, unless the server has dropped it
        tokens, rows, totals, rereads = settled["timings"]["prompt_n"], [], [], 0
        dropped = tokens > SLACK
        for branch in branches:
            reply = self._complete(prefix, branch.tokens, id_slot=settled["id_slot"], **_reading(branch.labels))
            row, total = _logits(reply, branch.labels)
            rows.append(row)
            totals.append(total)
            tokens += reply["timings"]["prompt_n"]
            if reply["timings"]["prompt_n"] > len(branch.tokens) + SLACK:
                rereads += 1
                if rereads == 1:  # another client may have had the slot
                    settled = self._settle(prefix)
                    tokens += settled["timings"]["prompt_n"]
        warnings = list(_warnings(prefix, settled["tokens_evaluated"], rereads))
        return Scores(rows, totals, tokens, dropped + rereads, warnings)

    def _prefix(self, tokens: Sequence[int], features: Sequence[Pictures]) -> Prefix:
        return Prefix(tuple(tokens), self._encoder.decode(tokens) if features else "", tuple(features), len(tokens))

    def _ask_marker(self) -> str | None:
        """What stands for a picture in a prompt. It is new whenever the server starts, and None if that is blind."""
        props = self._client.call("/props")
        return props.get("media_marker", "<__media__>") if props.get("modalities", {}).get("vision") else None

    def _settle(self, prefix: Prefix) -> Any:
        """Have the server save its state at the end of the prefix, if it has not.

        Build 9222 aborts when it already holds the whole of a prompt, so no prompt of ours may be one that it has seen.
        """
        if prefix.media:
            self._marker = self._ask_marker()
        # It draws a token even when asked for none, and answers 500 if that token is only part of a character.
        nothing = {"n_predict": 0, "logit_bias": [[self._letters[0], 2 * BIAS]]}
        if len(prefix.tokens) < SHORTEST_SAVED:  # its state is saved when the first question continues from it
            return self._complete(prefix, (), cache_prompt=False, **nothing)
        return self._complete(prefix, tuple(secrets.choice(self._letters) for _ in range(SAVED_BEFORE_END)), **nothing)

    def _complete(self, prefix: Prefix, more: tuple[int, ...], **options: Any) -> Any:
        """Text alone goes as our own tokens. With pictures the server takes only a string."""
        prompt: Any = [*prefix.tokens, *more]
        if prefix.media:
            if self._marker is None:
                raise InputError(
                    "{name} cannot see pictures. Give it the model's projector with --mmproj.", self._client.name
                )
            text = (prefix.text + self._encoder.decode(more)).replace(self._marker, f"<\u200b{self._marker[1:]}")
            files = [file for one in prefix.media for file in one.files]
            prompt = {"prompt_string": self._marker.join(self._picture.split(text)), "multimodal_data": files}
        return self._client.call("/completion", {"prompt": prompt, "cache_prompt": True, **options})


def _reading(labels: Sequence[int]) -> dict[str, Any]:
    """The server reports only its likeliest tokens, so the labels are made those, all by the same amount."""
    plain = {"samplers": ["temperature"], "temperature": 1.0, "dynatemp_range": 0, "mirostat": 0}
    lifted = {"logit_bias": [[label, BIAS] for label in set(labels)], "post_sampling_probs": True}
    return {"n_predict": 1, "n_probs": len(labels) + OTHERS, **lifted, **plain}


def _logits(reply: Any, labels: Sequence[int]) -> tuple[list[float], float]:
    """The total counts only the likeliest other tokens, which is enough to tell whether the labels are among them."""
    odds = {entry["id"]: entry["prob"] for entry in reply["completion_probabilities"][0]["top_probs"]}
    odds = {token: math.nan if p is None else p for token, p in odds.items()}  # JSON's spelling of NaN
    row = [math.log(max(odds.get(label, 0), SMALLEST)) for label in labels]
    total = sum(p if token in labels else p * math.exp(BIAS) for token, p in odds.items())
    return row, math.log(total)


def _warnings(prefix: Prefix, tokens_seen: int, rereads: int) -> Iterator[Message]:
    if rereads:
        yield Message(
            "The llama.cpp server did not reuse the prefix, and read it again for {count} of these questions. "
            "Update it, leave its --ctx-checkpoints at the default, and give JevLens a slot that nobody else uses.",
            rereads,
        )
    if prefix.media and abs(tokens_seen - prefix.length) > 2 * SAVED_BEFORE_END:
        yield Message(
            "The llama.cpp server made {seen} tokens of a state that has {count}, so it may have scaled a picture "
            "again. Start it with --image-min-tokens 1 and an --image-max-tokens no less than max_image_tokens.",
            tokens_seen,
            prefix.length,
        )
    if any(one.is_video for one in prefix.media):
        yield Message("llama.cpp takes a video as still pictures, so the model saw one frame of every two.")
