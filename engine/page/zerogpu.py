"""On a ZeroGPU Space the model runs in a forked worker, for a time that is declared and charged to the visitor."""

import traceback
from collections.abc import Sequence

import gradio as gr

import spaces  # it must patch torch before anything touches CUDA

from ..protocol import InputError, ModelError, ModelUnavailable
from ..runtime.computation import Outcome, Work
from ..runtime.engine import Compute

# Estimates for the 4B, on the safe side: a call is refused when the visitor has less quota left than it declares.
FIRST_SECONDS, TOKENS_A_SECOND = 8, 3000

if not hasattr(spaces, "GPU"):  # in a checkout, the folder spaces/ imports as an empty package
    raise InputError("SPACES_ZERO_GPU is set, but the spaces package is missing. Install it with: pip install spaces")


def on_zero_gpu(compute: Compute) -> Compute:
    @spaces.GPU(duration=seconds_needed)
    def in_worker(works: Sequence[Work]) -> list[Outcome] | Exception:
        """An exception that was raised would reach the parent without its message."""
        try:
            return compute(works)
        except (InputError, ModelError) as error:
            return error
        except Exception as error:
            traceback.print_exc()
            return ModelError("The GPU worker failed with {kind}: {error}", type(error).__name__, error)

    def from_parent(works: Sequence[Work]) -> list[Outcome]:
        try:
            outcomes = in_worker(works)
        except gr.Error as error:
            raise ModelUnavailable("{title}: {cause}", error.title, error.message) from None
        if isinstance(outcomes, Exception):
            raise outcomes
        return outcomes

    return from_parent


def seconds_needed(works: Sequence[Work]) -> int:
    """A new worker has no caches, so every prefix counts."""
    return FIRST_SECONDS + sum(work.tokens for work in works) // TOKENS_A_SECOND
