"""On a ZeroGPU Space the model runs in a forked worker, for a time that is declared and charged to the visitor."""

import traceback
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TYPE_CHECKING

import gradio as gr

import spaces  # it must patch torch before anything touches CUDA

from ..protocol.errors import InputError, ModelError, ModelUnavailable

if TYPE_CHECKING:
    from ..runtime.compute import Compute, Outcome, Work

# Estimates for the 4B, on the safe side: a call is refused when the visitor has less quota left than it declares.
FIRST_SECONDS, TOKENS_A_SECOND = 8, 3000

if not hasattr(spaces, "GPU"):  # in a checkout, the folder spaces/ imports as an empty package
    raise InputError("SPACES_ZERO_GPU is set, but the spaces package is missing. Install it with: pip install spaces")


def on_zero_gpu(compute: "Compute") -> "Compute":
    @spaces.GPU(duration=seconds_needed)
    def in_worker(works: Sequence["Work"]) -> list["Outcome"] | Exception:
        """An exception that was raised would reach the parent without its message."""
        try:
            return compute(works)
        except (InputError, ModelError) as error:
            return error
        except Exception as error:
            traceback.print_exc()
            return ModelError(f"The GPU worker failed with {type(error).__name__}: {error}")

    def from_parent(works: Sequence["Work"]) -> list["Outcome"]:
        # The thread that loaded the weights has an OpenMP pool, and a child forked from it would hang on that.
        with ThreadPoolExecutor(1) as thread:
            try:
                outcomes = thread.submit(copy_context().run, in_worker, works).result()
            except gr.Error as error:
                raise ModelUnavailable(f"{error.title}: {error.message}") from None
        if isinstance(outcomes, Exception):
            raise outcomes
        return outcomes

    return from_parent


def seconds_needed(works: Sequence["Work"]) -> int:
    """A new worker has no caches, so every prefix counts."""
    tokens = sum(len(work.prefix.tokens) + sum(len(b.tokens) for b in work.branches.values()) for work in works)
    return FIRST_SECONDS + tokens // TOKENS_A_SECOND
