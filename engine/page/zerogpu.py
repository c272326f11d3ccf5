"""On a ZeroGPU Space the model runs in a forked worker, for a time that is declared and charged to the visitor."""

import os
import re
import time
from collections.abc import Generator, Sequence
from contextlib import suppress

import gradio as gr
import psutil

import spaces  # it must patch torch before anything touches CUDA

from ..protocol import InputError, Message, ModelUnavailable
from ..protocol.errors import GpuRefused
from ..runtime.gpu_calls import GpuFunction, GpuRequest, GpuResult, Worker
from .gradio_internals import serving_port

BUSY_SECONDS, UNKNOWN_SECONDS = 60, 15 * 60  # before asking again, where ZeroGPU does not say when
SIGN_IN = Message("Signing in to Hugging Face gives you more.")

if not hasattr(spaces, "GPU"):  # in a checkout, the folder spaces/ imports as an empty package
    raise InputError("SPACES_ZERO_GPU is set, but the spaces package is missing. Install it with: pip install spaces")

# The package emulates CUDA in this thread alone, and transformers would load the weights in several.
os.environ["HF_DEACTIVATE_ASYNC_LOAD"] = "1"


def as_gpu_function(worker: Worker) -> GpuFunction:
    forked_at: list[float] = []  # in a worker, until its first call
    os.register_at_fork(after_in_child=lambda: forked_at.append(time.monotonic()))

    @spaces.GPU(duration=lambda requests, seconds, port: seconds)
    def in_worker(requests: Sequence[GpuRequest], seconds: int, port: int | None) -> Generator[GpuResult]:
        """Each result is sent as it comes, so a call that is killed loses only the pass under way."""
        began = time.monotonic()
        if forked_at:  # the call's time has run since then
            began = forked_at.pop()
            close_connections(port)
        yield from worker(requests, began + seconds)

    def from_parent(requests: Sequence[GpuRequest], seconds: int) -> Generator[GpuResult]:
        try:
            yield from in_worker(requests, seconds, serving_port())
        except gr.Error as error:
            raise told_plainly(error, seconds) from None

    return from_parent


def close_connections(port: int | None) -> None:
    """A visitor's connection stays open while a worker holds a copy, even after the server has closed it.

    `spaces` closes those that it saw before the fork, and misses any that were accepted in between.
    """
    for connection in psutil.Process().net_connections("tcp"):
        if connection.laddr.port == port:
            with suppress(OSError):
                os.close(connection.fd)


def told_plainly(error: gr.Error, declared: int) -> ModelUnavailable:
    """`spaces` gives its reasons only as sentences."""
    title, text = str(error.title), str(error.message)
    seconds = re.search(r"\((\d+)s requested vs\. (-?\d+)s left\)\. Try again in (?:(\d+) days?, )?([\d:]+)", text)
    if seconds:
        requested, left, days = (int(number or 0) for number in seconds.groups()[:3])
        hours, minutes, rest = map(int, seconds[4].split(":"))
        reason = Message(
            "ZeroGPU quota exceeded: this needs {needed} s of GPU time, and you have {left} s left. "
            "There is more in {hours} h {minutes} min. {advice}",
            requested,
            max(0, left),
            24 * days + hours,
            minutes,
            SIGN_IN,
        )
        wait = ((24 * days + hours) * 60 + minutes) * 60 + rest
        return GpuRefused(reason, wait, left * declared / requested)  # on some GPUs a second costs more than one
    if "Expired" in text:
        return GpuRefused(Message("The token by which ZeroGPU knows you has expired. The open page renews it."))
    if "No GPU was available" in text or "pending credits" in title:
        return GpuRefused(Message("ZeroGPU has no GPU free for you at the moment."), BUSY_SECONDS)
    if "quota exceeded" in title:
        reason = Message("ZeroGPU quota exceeded: you have no GPU calls left for now. {advice}", SIGN_IN)
        return GpuRefused(reason, UNKNOWN_SECONDS)
    return ModelUnavailable("{title}: {cause}", title, text)
