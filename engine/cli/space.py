"""A Hugging Face Space: the files that it needs, and their upload."""

import json
import os
import shutil
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path

import huggingface_hub

from ..protocol import InputError, Message, joined, quote
from ..protocol.files import writing_to
from ..runtime.hub import HUB_ID

PACKAGE = Path(__file__).parents[1]
EXAMPLES = "jevlens/own_examples"  # inside the package's copy, so that the next deploy replaces them with it
LOG_IN = Message(
    "Make one with write access at https://huggingface.co/settings/tokens, then run `hf auth login` or set HF_TOKEN."
)
ADVICE = {
    401: Message("The token is not valid. {advice}", LOG_IN),
    402: Message(
        "This hardware needs a paid plan. A free account that is verified and over 30 days old may host two ZeroGPU "
        "Spaces, and a CPU Space needs a plan. Remove a Space that you no longer use, or use the Colab notebook."
    ),
    403: Message("The token may not write to this Space. Check its owner's name. {advice}", LOG_IN),
}


def check_name(space: str) -> None:
    if not (space.isascii() and HUB_ID.fullmatch(space)):
        raise InputError("{space} is not a Space's name. Give it as USER/SPACE.", quote(space))


def write_bundle(folder: Path, defaults: Mapping[str, str], examples: Collection[Path] = ()) -> None:
    """Write a Space's files. `defaults` are variables that the Space takes unless its own settings say otherwise."""
    earlier = (folder / "defaults.json").is_file() and (folder / "jevlens").is_dir()
    own = PACKAGE.is_relative_to(folder.resolve()) or folder.resolve().is_relative_to(PACKAGE)
    own |= any(file.resolve().is_relative_to(folder.resolve() / "jevlens") for file in examples)
    if own or (folder.exists() and not earlier and (not folder.is_dir() or any(folder.iterdir()))):
        raise InputError("{folder} holds other files. Name a new or empty folder.", quote(folder, 200))
    # An installed package carries spaces/ inside it, and a checkout has it beside.
    template = PACKAGE / "spaces" if (PACKAGE / "spaces").is_dir() else PACKAGE.with_name("spaces")
    shutil.rmtree(folder / "jevlens", ignore_errors=True)
    with writing_to(folder):
        for source, target in ((template, "."), (PACKAGE, "jevlens"), (template, "jevlens/spaces")):
            ignored = shutil.ignore_patterns("__pycache__", ".*")
            shutil.copytree(source, folder / target, ignore=ignored, copy_function=shutil.copyfile, dirs_exist_ok=True)
        if title := defaults.get("JEVLENS_TITLE"):
            card = (folder / "README.md").read_text(encoding="utf-8")
            card = card.replace("title: JevLens", f"title: {json.dumps(title, ensure_ascii=False)}", 1)
            (folder / "README.md").write_text(card, encoding="utf-8")
        for file in examples:
            (folder / EXAMPLES).mkdir(exist_ok=True)
            shutil.copyfile(file, folder / EXAMPLES / file.name)
        (folder / "defaults.json").write_text(json.dumps(defaults, indent=2) + "\n", encoding="utf-8")


def publish(space: str, defaults: Mapping[str, str], examples: Collection[Path], hardware: str, private: bool) -> str:
    """Create the Space or update its files, and return its address."""
    for name, value in defaults.items():
        if name != "JEVLENS_TITLE" and os.path.exists(value):  # noqa: PTH110 (it may be too long for a path)
            raise InputError(
                "{value} is on this machine, where a Space cannot read it. Name a Hub id.", quote(value, 200)
            )
    if not huggingface_hub.get_token():
        raise InputError("There is no Hugging Face token. {advice}", LOG_IN)
    hub = huggingface_hub.HfApi()
    with tempfile.TemporaryDirectory() as folder:
        write_bundle(Path(folder), defaults, examples)
        try:
            hub.create_repo(
                space, repo_type="space", space_sdk="gradio", space_hardware=hardware, private=private, exist_ok=True
            )
            hub.upload_folder(
                repo_id=space,
                repo_type="space",
                folder_path=folder,
                delete_patterns="jevlens/**",
                commit_message="Deploy JevLens",
            )
        except Exception as error:  # the client raises its own errors and its HTTP library's
            status = getattr(getattr(error, "response", None), "status_code", 0)
            said = getattr(error, "server_message", None) or str(error).strip().partition("\n")[0] or repr(error)
            cause = Message("the Hub answered {status}: {said}", status, said) if status else said
            failure = Message("Could not publish {space} ({cause}).", space, cause)
            raise InputError(joined([failure, ADVICE.get(status, "")])) from error
    return f"{hub.endpoint}/spaces/{space}"
