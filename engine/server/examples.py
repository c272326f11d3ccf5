"""One-click examples. Each picture has its questions beside it, in a file of the same stem."""

from pathlib import Path
from typing import NamedTuple

from ..media.folders import NOT_THEIRS
from ..media.sources import is_named_as_media
from ..protocol import InputError, Message, joined, limits, message_of, quote
from ..protocol.documents import read_question_file
from ..protocol.syntax import as_line
from ..render.language import CHINESE, ENGLISH
from .browser.uploads import Upload

QUESTION_SUFFIXES = (".txt", ".yaml", ".yml", ".json")
MOST_EXAMPLES = 24


class Example(NamedTuple):
    title: str
    picture: Path
    task: str = ""

    def question_file(self, language: str) -> Path:
        """Return a translation such as `cat.zh_CN.txt` if there is one, and otherwise `cat.txt`."""
        beside = {path.name.lower(): path for path in self.picture.parent.iterdir()}
        for stem in (f"{self.picture.stem}.{language}", self.picture.stem):
            for suffix in QUESTION_SUFFIXES:
                if found := beside.get((stem + suffix).lower()):
                    return found
        raise InputError("It has no questions. Put them in {name}, one to a line.", quote(f"{self.picture.stem}.txt"))

    def questions_in(self, language: str) -> list[str]:
        path = self.question_file(language)
        questions = read_question_file(path)
        if not questions:
            raise InputError("{name} has no questions.", quote(path.name))
        return list(map(as_line, questions.values()))

    @property
    def questions(self) -> list[str]:
        return self.questions_in(ENGLISH)

    @property
    def upload(self) -> Upload:
        return Upload(self.picture.name, self.picture, "")

    @property
    def files(self) -> set[Path]:
        return {self.picture, self.question_file(ENGLISH), self.question_file(CHINESE)}


def examples_in(folder: Path) -> list[Example]:
    """Return a folder's examples in the order of their names, or raise an error that names each that would not work."""
    if not folder.is_dir():
        raise InputError("The examples' folder {folder} is not there.", quote(folder, 200))
    pictures = [path for path in sorted(folder.iterdir()) if is_named_as_media(path) and path.is_file()]
    examples = [Example(path.stem.replace("_", " "), path) for path in pictures if not NOT_THEIRS.fullmatch(path.name)]
    if not examples:
        raise InputError("The examples' folder {folder} has no pictures.", quote(folder, 200))
    limits.check_count(len(examples), MOST_EXAMPLES, Message("The examples' folder"), Message("pictures"))
    if faults := list(filter(None, map(_fault_of, examples))):
        raise InputError(joined(faults, "\n"))
    return examples


def _fault_of(example: Example) -> Message | None:
    try:
        example.upload.preview()
        for language in (ENGLISH, CHINESE):
            example.questions_in(language)
    except InputError as error:
        return Message("The example {name} cannot be used. {cause}", quote(example.picture.name), message_of(error))
    return None
