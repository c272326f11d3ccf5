"""One pass of the model, shared by all the requests that need the same next and fit in it."""

import time
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

from ..model import LEAST_TOKENS
from ..protocol import Message, ModelError, attempt
from .computation import Computation, Step
from .hardware import is_out_of_memory
from .runner import ModelRunner
from .scheduler import States, StepState

SMALLEST_BATCH = 64  # below which less no longer saves memory


def take_pass(first: Computation, others: Sequence[Computation]) -> States[Computation]:
    """Take the next step of `first`, with those of the others that fit. Returns how far each of them has come."""
    steps: dict[Computation, Step] = {}
    try:
        steps = _steps_that_fit(first, others)
        for one in steps:
            one.on_step()
        outputs = run_steps(first.runner, steps) if steps else []
    except Exception as error:
        is_short_of_memory = is_out_of_memory(error)
        if not is_short_of_memory and len(steps) < 2:
            raise
    else:
        taken = zip(steps.items(), outputs, strict=True)
        return {one: _take(one, step, own) for (one, step), own in taken} or {first: StepState.DONE}
    # The traceback held on to the failed pass's tensors until here.
    failed = list(steps) or [first]
    if is_short_of_memory:
        _make_room(failed)
    else:  # so that the one at fault fails alone
        for one in failed:
            one.goes_alone = True
    return dict.fromkeys(failed, StepState.MORE)


def run_steps(runner: ModelRunner, steps: Mapping[Computation, Step]) -> list[Sequence[Any]]:
    """Return the outputs of each step. The pass's time is charged to the requests by their tokens."""
    start = time.perf_counter()
    with runner.crowding.watched():
        outputs = iter(next(iter(steps.values())).run([given for step in steps.values() for given in step.inputs]))
    runner.hardware.wait()
    seconds_a_token = (time.perf_counter() - start) / sum(step.tokens for step in steps.values())
    for one, step in steps.items():
        one.outcome.seconds[step.stage] += seconds_a_token * step.tokens
    return [list(islice(outputs, len(step.inputs))) for step in steps.values()]


def _steps_that_fit(first: Computation, others: Sequence[Computation]) -> dict[Computation, Step]:
    """Another request joins only with all that it needs of this stage, so a long one never slows a short one's pass."""
    leading = first.next_step()
    if leading is None:
        return {}
    steps, keys, used = {first: leading}, set(leading.keys), max(leading.tokens, LEAST_TOKENS)
    for other in others if first.runner.backend.packs and not first.goes_alone else ():
        if used + LEAST_TOKENS > first.batch_tokens:
            break
        step = None if other.goes_alone else other.next_step()
        if step and step.run == leading.run and step.is_whole and keys.isdisjoint(step.keys):
            with_it = used + max(step.tokens, LEAST_TOKENS)
            if with_it <= min(first.batch_tokens, other.batch_tokens):
                steps[other] = step
                keys |= step.keys
                used = with_it
    return steps


def _take(one: Computation, step: Step, outputs: Sequence[Any]) -> StepState | Exception:
    """Later requests take over a smaller batch only here, once it has worked."""
    one.runner.batch_tokens = min(one.runner.batch_tokens, one.batch_tokens)
    return attempt(lambda: step.take(outputs)) or one.state()


def _make_room(failed: Sequence[Computation]) -> None:
    runner, batch_tokens = failed[0].runner, failed[0].batch_tokens
    runner.drop_tensors()
    runner.hardware.release_memory()
    if batch_tokens <= SMALLEST_BATCH:
        raise ModelError(
            "Out of memory on {device}, even in the smallest batches. Lower max_image_tokens (now {tokens}), "
            "send fewer pictures or less text, or load a smaller model.",
            runner.hardware.device_name,
            runner.hardware.image_tokens,
        )
    for one in failed:
        one.batch_tokens = batch_tokens // 2
        one.warnings = [Message("Memory ran short, so the caches were dropped and the batches made smaller.")]
