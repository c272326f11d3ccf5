"""Text to token ids, such that only the chat template can write control tokens."""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from tokenizers import Tokenizer

SLICE, CUT_TOKENS = 16_384, 32  # characters, and more tokens than a cut between slices adds


class Markup(str):
    """Text from the chat template or the processor. A control token counts as one only inside such a piece."""


class TextEncoder:
    def __init__(self, tokenizer: Any) -> None:
        self._whole = tokenizer.backend_tokenizer
        self._whole.no_truncation()
        self._whole.no_padding()
        self._plain = Tokenizer(self._whole.model)  # the same vocabulary, without the added tokens
        for stage in ("normalizer", "pre_tokenizer"):
            if getattr(self._whole, stage) is not None:
                setattr(self._plain, stage, getattr(self._whole, stage))
        # Qwen does not mark <think> and its like as special, yet they steer the model as much as those that are.
        added = self._whole.get_added_tokens_decoder().items()
        self._controls = {t.content: i for i, t in added if t.special or re.fullmatch("<.+>", t.content)}
        self._control = re.compile("|".join(map(re.escape, sorted(self._controls, key=len, reverse=True))) or "(?!)")

    def encode(self, pieces: Sequence[str]) -> list[int]:
        if not any(self._control.search(piece) for piece in pieces if not isinstance(piece, Markup)):
            return self._ids(self._whole, "".join(pieces))
        ids: list[int] = []
        run = ""
        for piece in pieces:
            start = 0
            controls = self._control.finditer(piece) if isinstance(piece, Markup) else ()
            for control in controls:
                ids += [*self._ids(self._plain, run + piece[start : control.start()]), self._controls[control[0]]]
                run, start = "", control.end()
            run += piece[start:]
        return ids + self._ids(self._plain, run)

    def encode_continuation(self, pieces: Sequence[str]) -> list[int]:
        """Tokens as they fall on a new line. Some tokenizers would put a space before the first word of a text."""
        return self.encode(["\n", *pieces])[len(self.encode(["\n"])) :]

    def decode(self, tokens: Sequence[int]) -> str:
        """For a tokenizer that takes whatever is spelled like a control token for one, and ends a text at a NUL.

        In ordinary text, such a spelling gets a zero-width space, and a NUL becomes the replacement character.
        """
        controls, text = set(self._controls.values()), ""
        for is_control, run in groupby(tokens, controls.__contains__):
            part = self._whole.decode(list(run), skip_special_tokens=False)
            if not is_control:
                part = self._control.sub(lambda found: f"{found[0][0]}\u200b{found[0][1:]}", part)
            text += part
        return text.replace("\0", "\ufffd")

    def at_least(self, text: str, enough: int) -> int:
        """A floor for the text's tokens. It stops at `enough`, where tokenizing a megabyte would take seconds."""
        count = 0
        for start in range(0, len(text), SLICE):
            count += len(self._ids(self._whole, text[start : start + SLICE])) - (CUT_TOKENS if start else 0)
            if count > enough:
                break
        return count

    def single_token(self, text: str) -> int | None:
        ids = self.encode_continuation([text])
        return ids[0] if len(ids) == 1 else None

    @staticmethod
    def _ids(tokenizer: Any, text: str) -> list[int]:
        # The batch call skips the offsets and releases the GIL.
        return tokenizer.encode_batch_fast([text], add_special_tokens=False)[0].ids
