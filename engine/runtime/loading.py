"""From settings to a model that is ready: on torch, perhaps with an adapter, or on llama.cpp."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from ..backends.adapter import Adapter
from ..backends.base import Backend
from ..backends.checkpoint import Checkpoint
from ..backends.llamacpp import process
from ..backends.llamacpp.backend import LlamaBackend
from ..backends.llamacpp.client import Client
from ..prompt.prompter import Prompter
from ..protocol.errors import InputError, ModelError, ModelUnavailable
from ..protocol.result import PromptText
from ..protocol.types import Request
from .calibration import Calibration
from .download import locate
from .gguf import locate_gguf, source_model
from .hardware import Hardware, is_out_of_memory
from .settings import Settings

INT8_WARNING = "The weights are rounded to 8 bits, so answers shift. `jevlens verify --weights int8` measures how far."

log = logging.getLogger("jevlens")


@dataclass(frozen=True)
class Source:
    """Where a loaded model came from, and what results say of it."""

    name: str
    device: str
    dtype: str
    checkpoint: str  # a Hub id or a folder, from which plain transformers would load it
    adapter: Path | None
    files: Sequence[Path]  # of the weights in use, as far as they are on this machine
    calibration: Calibration
    warnings: tuple[str, ...]


def load(settings: Settings, hardware: Hardware, context: int) -> tuple[Source, Prompter, Backend]:
    """`context` is the most tokens in one prompt."""
    given = Calibration.read(Path(settings.calibration)) if settings.calibration else None
    if settings.on_llama:
        return _on_llama(settings, hardware, context, given)
    return _on_torch(settings, hardware, given)


def prompt_text(request: Request, model: str, hardware: Hardware) -> PromptText:
    """What a model would be shown. Its weights are neither downloaded nor loaded."""
    located = locate(model, hardware, weights=False)
    prompter = Checkpoint.open(located.folder, located.name).prompter()
    texts = [prompter.text(prompter.render(part), part.questions) for part in request.by_state()]
    return PromptText.joined(texts, request.questions)


def _on_torch(settings: Settings, hardware: Hardware, given: Calibration | None) -> tuple[Source, Prompter, Backend]:
    tuned = locate(settings.adapter, hardware, noun="adapter") if settings.adapter else None
    adapter = Adapter(tuned.folder) if tuned else None
    model = adapter.base_model if adapter and settings.model == "auto" else settings.model
    if tuned and not model:
        raise InputError(f"The adapter {tuned.name} does not say which model it is for. Give --model.")
    base = locate(model, hardware)
    checkpoint, name = Checkpoint.open(base.folder, base.name), f"{base.name}+{tuned.name}" if tuned else base.name
    calibration = given or Calibration.beside((tuned or base).folder)  # the base's is not the fine-tuned model's
    warnings = [INT8_WARNING] if hardware.placement.int8 else []
    for warning in warnings:
        log.warning(warning)
    where = f"on {hardware.device_name} in {hardware.dtype_name}"
    log.info("Loading %s %s", name, where)
    try:
        backend = checkpoint.backend(hardware.placement, hardware.image_tokens, adapter)
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        raise ModelError(f"{name} does not fit in memory {where}. Load a smaller model.") from None
    if adapter:
        adapter.check_all_used()
    source = Source(
        name=name,
        device=hardware.device_name,
        dtype=hardware.dtype_name,
        checkpoint=str(base.folder),
        adapter=tuned.folder if tuned else None,
        files=[file for one in (base, tuned) if one for file in sorted(one.folder.glob("*.safetensors"))],
        calibration=calibration,
        warnings=(*base.warnings, *warnings),
    )
    return source, checkpoint.prompter(), backend


def _on_llama(
    settings: Settings, hardware: Hardware, context: int, given: Calibration | None
) -> tuple[Source, Prompter, Backend]:
    files: list[Path] = []
    if settings.gguf:
        program = process.find_program(settings.llama_server)  # before a download of gigabytes
        weights, projector = locate_gguf(settings.gguf, settings.mmproj)
        files, name = [weights, *([projector] if projector else [])], weights.stem
    else:
        client = Client(settings.llama_url or "", os.environ.get("LLAMA_API_KEY"))
        try:
            name = PureWindowsPath(client.call("/props").get("model_path", "gguf")).stem  # which knows both separators
        except ModelUnavailable as error:
            raise InputError(str(error)) from None
    model = source_model(name) if settings.model == "auto" else settings.model
    located = locate(model, hardware, weights=False)
    checkpoint, calibration = Checkpoint.open(located.folder, located.name), given or Calibration.beside(located.folder)
    checkpoint.check_suits_llama()
    if settings.gguf:
        log.info("Loading %s in llama-server", name)
        client = process.start(program, weights, projector, context, hardware.image_tokens)
    source = Source(name, "llama.cpp", "gguf", model, None, files, calibration, ())
    return source, checkpoint.prompter(), LlamaBackend(client, checkpoint.processor, hardware.image_tokens)
