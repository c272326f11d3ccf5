"""Whether a model fits its prompt, measured once by how much probability it puts on the answer labels."""

from statistics import fmean

from ..prompt.plan import cache_key
from ..prompt.planner import Planner
from ..protocol import Message
from ..protocol.compose import compose, read_questions
from ..store import machine
from .loading import ModelInfo
from .work import Outcome, Work

STATE = "The sky is blue."  # a fixed one, so that no user's request decides the verdict for the others


class FitProbe:
    def __init__(self, info: ModelInfo, planner: Planner) -> None:
        self._info = info
        self._planner = Planner(planner.chat, planner.sizer)  # without the user's limits
        self.label_share: float | None = None

    def is_needed(self) -> bool:
        """Whether the fit is still unknown. An earlier start's result is reused, to save a pass."""
        if self.label_share is None and self._info.files:
            self.label_share = machine.recall(self._finding_name(), float) or None
        return self.label_share is None

    def work(self) -> Work:
        (prompt,) = self._planner.plan(compose([], STATE, read_questions(self._planner.chat.probes))).prompts
        return Work(prompt, prompt.branches, keep=False, goal="label shares")

    def record(self, outcome: Outcome) -> None:
        share = fmean(outcome.label_shares)
        self.label_share = machine.remember(self._finding_name(), share) if self._info.files else share

    def warnings(self) -> list[Message]:
        if self.label_share is None or self.label_share >= 0.5:
            return []
        misfit = Message(
            "{model} puts only {share:.0%} of its probability on the answer labels. "
            "It does not fit this prompt, so its answers may mean nothing.",
            self._info.name,
            self.label_share,
        )
        return [misfit]

    def _finding_name(self) -> str:
        keys = cache_key(self._info.fingerprint.encode(), *(branch.key for branch in self.work().branches))
        return f"the labels' share for the weights and wording {keys.hex()[:16]}"
