"""The output head, read only at the labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from .base import Questions, Scores

ROWS_AT_ONCE = 4096


@dataclass(frozen=True)
class Head:
    """Logits are taken in float32: at their usual size, bfloat16 would move probabilities in steps of 3%."""

    weight: Tensor  # (vocabulary, width), on any device and in any dtype

    def read(self, hidden: Tensor, groups: Sequence[Questions]) -> list[Scores]:
        """hidden: (the branches of all the groups, width), after the final norm."""
        parts = hidden.to(self.weight.device, torch.float32).split([len(group.branches) for group in groups])
        return list(map(self._read_group, parts, groups))

    def _read_group(self, hidden: Tensor, group: Questions) -> Scores:
        tokens = sorted({token for branch in group.branches for token in branch.labels})
        logits = hidden @ self.weight[tokens].float().T
        rows = [dict(zip(tokens, row, strict=True)) for row in logits.tolist()]
        labels = [[row[token] for token in branch.labels] for row, branch in zip(rows, group.branches, strict=True)]
        totals = []
        if group.with_totals:
            parts = [(hidden @ part.float().T).logsumexp(-1) for part in self.weight.split(ROWS_AT_ONCE)]
            totals = torch.stack(parts).logsumexp(0).tolist()
        return Scores(labels, totals, sum(len(branch.tokens) for branch in group.branches))
