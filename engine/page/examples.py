"""The page's one-click examples. Each picture has its questions beside it, in a text file for each language."""

from pathlib import Path
from typing import NamedTuple

from ..protocol import Message
from ..render.language import ENGLISH

PICTURES = Path(__file__).with_name("pictures")


class Example(NamedTuple):
    title: Message
    picture: Path
    task: Message

    def questions_in(self, language: str) -> list[str]:
        ending = ".txt" if language == ENGLISH else f".{language}.txt"
        return self.picture.with_suffix(ending).read_text(encoding="utf-8").splitlines()

    @property
    def questions(self) -> list[str]:
        return self.questions_in(ENGLISH)


EXAMPLES = (
    Example(Message("Phone screen"), PICTURES / "phone.png", Message("Inspect the phone screen")),
    Example(Message("Checkout"), PICTURES / "checkout.png", Message("Check whether the order went through")),
    Example(Message("Photo"), PICTURES / "coffee.jpg", Message("Sort the photo")),
    Example(Message("Chart"), PICTURES / "chart.png", Message("Read the chart")),
)
