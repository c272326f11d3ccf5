"""From `--gguf` and `--mmproj` to files on this machine."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ..backends.declared import check_is_no_pointer
from ..protocol import InputError, Message, quote
from .hub import HUB_ID, DownloadError, cached_revisions, fetch, listing

DEFAULT_QUANTIZATION = "Q8_0"


def locate_gguf(gguf: str, mmproj: str | None) -> tuple[Path, Path | None]:
    """A file, or `owner/name[:quantization]`. Unless it is named, the projector is looked for beside the model."""
    model, projector = Path(gguf).expanduser(), Path(mmproj).expanduser() if mmproj else None
    repo, _, quantization = gguf.partition(":")
    if projector and not projector.is_file():
        raise InputError("There is no projector file {mmproj}.", quote(mmproj, 200))
    if model.is_file():
        check_is_no_pointer(model, model.stem)
        beside = None if projector else _projector(model.name, [path.name for path in model.parent.glob("*.gguf")])
        return model, model.with_name(beside) if beside else projector
    if repo.lower().endswith(".gguf") or not HUB_ID.fullmatch(repo):
        raise InputError("The GGUF {gguf} is neither a file nor a Hub id such as owner/name:Q8_0.", quote(gguf, 200))
    wanted = (quantization or DEFAULT_QUANTIZATION).lower()
    try:
        revision, files = listing(repo, is_patient=not cached_revisions(repo, Path.is_dir))
        chosen, beside = _choose(repo, wanted, list(files))
        model = fetch(repo, chosen, revision)
        return model, fetch(repo, beside, revision) if beside and not projector else projector
    except DownloadError:
        found = []
        for folder in cached_revisions(repo, Path.is_dir):
            with suppress(InputError):
                chosen, beside = _choose(repo, wanted, [path.name for path in folder.iterdir()])
                found.append((folder / chosen, projector or (folder / beside if beside else None)))
        if not found:
            raise
        return min(found, key=lambda pair: pair[1] is None)  # an update may have stopped before its projector


def _choose(repo: str, wanted: str, files: Sequence[str]) -> tuple[str, str | None]:
    """The model's file, and its projector's."""
    files = [file for file in files if file.endswith(".gguf")]
    models = [file for file in files if "mmproj" not in file.lower()]
    chosen = [file for file in models if re.search(rf"[._-]{re.escape(wanted)}\.gguf$", file.lower())]
    if not chosen:
        raise InputError(
            "{repo} has no {wanted} file. It has: {models}.",
            repo,
            wanted.upper(),
            ", ".join(models) or Message("no GGUF at all"),
        )
    return chosen[0], _projector(chosen[0], files)


def source_model(gguf_name: str) -> str:
    """The checkpoint that a OneJev GGUF was made from, by its name."""
    found = re.search(r"OneJev([\d.]*)-([\d.]+)B", gguf_name, re.IGNORECASE)
    if found:
        return f"OmniJev/OneJev{found[1]}-{found[2]}B"
    raise InputError(
        "The name {gguf_name} does not say which OneJev it is. Give --model, for its tokenizer.", quote(gguf_name)
    )


def _projector(model: str, files: Sequence[str]) -> str | None:
    """One that is named after this model, or after none. Another model's could load, and would see nonsense."""

    def family(name: str) -> str:
        return re.sub(r"mmproj|\.gguf$|(?<![a-z0-9])(b?f\d\d|i?q\d\w*|model)|[._-]", "", name.lower())

    fitting = [file for file in files if "mmproj" in file.lower() and family(file) in (family(model), "")]
    return min(fitting, key=lambda file: (not family(file), "f16" not in file.lower(), file), default=None)
