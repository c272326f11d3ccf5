"""Whether a model's folder has all its files, and has them whole. This needs neither torch nor transformers."""

import math
from pathlib import Path

from safetensors import SafetensorError, safe_open

from ..protocol import Message
from ..protocol.files import parse_json, read_text
from .declared import check_is_no_pointer, refusal

TOKENIZER_FILES = ("tokenizer.json", "tokenizer.model", "spiece.model", "vocab.json", "vocab.txt")
PROCESSOR_FILES = ("processor_config.json", "preprocessor_config.json")
INDEX = "model.safetensors.index.json"


def check_processor_files(folder: Path, name: str) -> None:
    """Without its file, transformers would make a tokenizer that knows no words."""
    for choices in (TOKENIZER_FILES, PROCESSOR_FILES):
        present = [folder / file for file in choices if (folder / file).is_file()]
        if not present:
            raise refusal(name, Message("it has no {file}; download the whole model again", choices[0]))
        check_is_no_pointer(present[0], name)


def checked_parameter_count(folder: Path, name: str) -> int:
    """Refuses weights that are missing or cut short. Only the files' headers are read."""
    count = 0
    for path in _weight_files(folder):
        if not path.is_file():
            raise refusal(name, Message("it has no {file}; download the whole model again", path.name))
        check_is_no_pointer(path, name)
        try:
            with safe_open(path, "numpy") as file:
                count += sum(math.prod(file.get_slice(key).get_shape()) for key in file.keys())  # noqa: SIM118
        except (OSError, SafetensorError) as error:
            cause = Message("its {file} is damaged or cut short ({in_english}); download it again", path.name, error)
            raise refusal(name, cause) from None
    return count


def _weight_files(folder: Path) -> list[Path]:
    if not (folder / INDEX).is_file():
        return [folder / "model.safetensors"]
    names = parse_json(read_text(folder / INDEX), INDEX)["weight_map"].values()
    return [folder / name for name in sorted(set(names))]
