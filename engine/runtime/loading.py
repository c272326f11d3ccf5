"""From settings to a model that is ready: on torch, perhaps with an adapter, or on llama.cpp."""

import logging
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING

import torch

from ..backends import cpu
from ..backends.adapter import Adapter
from ..backends.base import Backend
from ..backends.declared import ONEJEV, check_format, check_is_no_pointer, checked_model_type
from ..backends.llamacpp import process
from ..backends.llamacpp.client import Client
from ..backends.model_files import check_processor_files, checked_parameter_count
from ..backends.qwen35.weights import read_weights
from ..backends.torch_internals import cpu_has_bfloat16
from ..learning.calibration import Calibration
from ..prompt.planner import Planner
from ..protocol import InputError, Message, ModelError, ModelUnavailable, PromptText, Request, message_of
from ..store.lessons import NO_FEATURES, Lessons
from ..store.machine import findings_file
from . import container
from .download import Located, fingerprint, locate, locate_model
from .gguf import locate_gguf, source_model
from .hardware import Hardware, is_out_of_memory
from .settings import Settings

if TYPE_CHECKING:
    from ..backends.checkpoint import Checkpoint

INT8_WARNING = Message(
    "The weights are rounded to 8 bits, so answers shift. `jevlens verify --weights int8` measures how far."
)

log = logging.getLogger("jevlens")


@dataclass(frozen=True)
class ModelInfo:
    """Where a loaded model came from, and what results say of it."""

    name: str
    device: str
    dtype: str
    hardware: Hardware
    checkpoint: str  # a Hub id or a folder, from which plain transformers would load it
    files: Sequence[Path]  # of the weights in use, as far as they are on this machine
    calibration: Calibration
    adapter: Path | None = None
    warnings: tuple[Message, ...] = ()
    lessons: Lessons | None = None
    fingerprint: str = ""  # of the files as they were loaded, since ZeroGPU then deletes them


Loaded = tuple[ModelInfo, "Checkpoint", Backend]


def load_model(settings: Settings) -> tuple[ModelInfo, Planner, Backend]:
    load = _on_llama if settings.on_llama else _on_torch
    hardware, lessons = Hardware.choose(settings), Lessons.read(Path(settings.lessons)) if settings.lessons else None
    if lessons:
        if settings.on_llama:
            raise InputError(NO_FEATURES)
        lessons.check_budget(hardware.image_tokens)
    info, checkpoint, backend = load(settings, hardware, Calibration.given(settings.calibration))
    info = replace(info, lessons=lessons, fingerprint=fingerprint(info.files))
    if lessons:
        lessons.check_model(info.name, info.fingerprint)
    limits = settings.max_branch_tokens, settings.max_request_tokens, checkpoint.context
    planner = Planner(checkpoint.chat(), backend.sizer, *limits)
    return info, planner, backend


def open_checkpoint(folder: Path, name: str) -> "Checkpoint":
    from ..backends.checkpoint import Checkpoint  # and with it transformers

    return Checkpoint.open(folder, name)


def prompt_text(request: Request, settings: Settings) -> PromptText:
    """What a model would be shown. Its weights are neither downloaded nor loaded."""
    if settings.model == "auto" and (settings.on_llama or settings.adapter):
        raise InputError("The prompt comes from the model's template, so give --model too.")
    located = locate_model(settings.model, Hardware.choose(settings).default_model, weights=False)
    chat = open_checkpoint(located.folder, located.name).chat()
    texts = [chat.text(chat.render(state), state.questions) for state in request.states]
    return PromptText.joined(texts, request.questions)


def _on_torch(settings: Settings, hardware: Hardware, given: Calibration | None) -> Loaded:
    model, tuned, adapter = settings.model, None, None
    if settings.adapter:
        tuned = locate(settings.adapter, noun=Message("adapter"))
        check_format(tuned.folder, tuned.name)
        for path in tuned.folder.glob("*.safetensors"):
            check_is_no_pointer(path, tuned.name)
        adapter = Adapter(tuned.folder)
        if model == "auto":
            model = adapter.base_model
        if not model:
            raise InputError("The adapter {name} does not say which model it is for. Give --model.", tuned.name)
    base = locate_model(model, hardware.default_model, check=open_checkpoint, fits=hardware.has_room_for)
    parts = [base, tuned] if tuned else [base]
    is_onejev = checked_model_type(base.folder, base.name) == ONEJEV
    generic = None if is_onejev else open_checkpoint(base.folder, base.name)  # OneJev's opens beside its weights
    check_processor_files(base.folder, base.name)
    hardware.check_container_holds(base.name, checked_parameter_count(base.folder, base.name))
    name, device, dtype = "+".join(part.name for part in parts), hardware.device_name, hardware.dtype_name
    calibration = given or Calibration.beside(parts[-1].folder)  # the base's is not the fine-tuned model's
    warnings = base.warnings
    if hardware.placement.int8:
        log.warning(INT8_WARNING)
        warnings += (INT8_WARNING,)
    log.info("Loading %s on %s in %s%s", name, device, dtype, _why_that_dtype(settings, hardware))
    if hardware.kind == "cpu":
        cpu.blocks_pay(hardware.placement.dtype)  # if these take races, they are run while nothing else is
        cpu.onednn_batches_pay()
    try:
        if generic:
            checkpoint, backend = generic, generic.generic_backend(hardware.placement, hardware.image_tokens, adapter)
        else:
            checkpoint, backend = _load_onejev(base, hardware, adapter)
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        raise ModelError(
            "{name} does not fit in memory on {device} in {dtype}. Load a smaller model.", name, device, dtype
        ) from None
    if adapter:
        adapter.check_all_used()
    files = [file for part in parts for file in sorted(part.folder.glob("*.safetensors"))]
    origin = str(base.folder), files, calibration, tuned.folder if tuned else None
    return ModelInfo(settings.name or name, device, dtype, hardware, *origin, warnings), checkpoint, backend


def _why_that_dtype(settings: Settings, hardware: Hardware) -> str:
    if settings.dtype_name != "auto" or hardware.kind != "cpu" or not cpu_has_bfloat16():
        return ""
    return f", which suits this CPU. That choice is kept in {findings_file()}, and --dtype overrides it"


def _load_onejev(model: Located, hardware: Hardware, adapter: Adapter | None) -> tuple["Checkpoint", Backend]:
    """Importing transformers and building the tokenizer take as long as the weights do, so the two go side by side."""
    with ThreadPoolExecutor(1) as beside:
        checkpoint = beside.submit(open_checkpoint, model.folder, model.name)
        threads = torch.get_num_threads()

        def share_the_cores() -> None:
            if checkpoint.done():
                checkpoint.result()  # a refusal does not wait for the weights
            wanted = threads if checkpoint.done() else max(1, threads - 1)
            if wanted != torch.get_num_threads():
                torch.set_num_threads(wanted)

        try:
            weights = read_weights(model.folder, hardware.placement, adapter, share_the_cores)
        finally:
            torch.set_num_threads(threads)
    return checkpoint.result(), checkpoint.result().onejev_backend(weights, hardware.placement, hardware.image_tokens)


def _on_llama(settings: Settings, hardware: Hardware, given: Calibration | None) -> Loaded:
    from ..backends.llamacpp.backend import LlamaBackend

    files: list[Path] = []
    if settings.gguf:
        program = process.find_program(settings.llama_server)  # before a download of gigabytes
        weights, projector = locate_gguf(settings.gguf, settings.mmproj)
        files, name = list(filter(None, [weights, projector])), weights.stem
    else:
        client = Client(settings.llama_url or "", os.environ.get("LLAMA_API_KEY"))
        try:
            name = PureWindowsPath(client.call("/props").get("model_path", "gguf")).stem  # which knows both separators
        except ModelUnavailable as error:
            raise InputError(message_of(error)) from None
    model = source_model(name) if settings.model == "auto" else settings.model
    located = locate(model, weights=False)
    checkpoint = open_checkpoint(located.folder, located.name)
    checkpoint.check_suits_llama()
    calibration = given or Calibration.beside(located.folder)
    if settings.gguf:
        log.info("Loading %s in llama-server", name)
        sizes = settings.max_branch_tokens, hardware.image_tokens
        client = process.start(program, weights, projector, *sizes, container.cpu_limit())
    info = ModelInfo(settings.name or name, "llama.cpp", "gguf", hardware, model, files, calibration)
    return info, checkpoint, LlamaBackend(client, checkpoint.processor, hardware.image_tokens)
