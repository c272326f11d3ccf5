"""The output head, read only at the labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ..prompt.plan import Branch
from .base import Scores

ROWS_AT_ONCE = 4096


@dataclass(frozen=True)
class Head:
    """Logits are taken in float32: at their usual size, bfloat16 would move probabilities in steps of 3%."""

    weight: Tensor  # (vocabulary, width), on any device and in any dtype

    def read(self, hidden: Tensor, branches: Sequence[Branch], with_totals: bool) -> Scores:
        """hidden: (branches, width), after the final norm."""
        hidden = hidden.to(self.weight.device, torch.float32)
        tokens = sorted({token for branch in branches for token in branch.labels})
        logits = hidden @ self.weight[tokens].float().T
        rows = [dict(zip(tokens, row, strict=True)) for row in logits.tolist()]
        labels = [[row[token] for token in branch.labels] for row, branch in zip(rows, branches, strict=True)]
        totals = []
        if with_totals:
            parts = [(hidden @ part.float().T).logsumexp(-1) for part in self.weight.split(ROWS_AT_ONCE)]
            totals = torch.stack(parts).logsumexp(0).tolist()
        return Scores(labels, totals, sum(len(branch.tokens) for branch in branches))
