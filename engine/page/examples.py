"""The page's one-click examples. Each picture has its questions in a text file beside it."""

from pathlib import Path
from typing import NamedTuple

from ..protocol import Message

PICTURES = Path(__file__).with_name("pictures")


class Example(NamedTuple):
    title: Message
    picture: Path
    task: str

    @property
    def questions(self) -> list[str]:
        return self.picture.with_suffix(".txt").read_text(encoding="utf-8").splitlines()


EXAMPLES = (
    Example(Message("Phone screen"), PICTURES / "phone.png", "Inspect the phone screen"),
    Example(Message("Checkout"), PICTURES / "checkout.png", "Check whether the order went through"),
    Example(Message("Photo"), PICTURES / "coffee.jpg", "Sort the photo"),
    Example(Message("Chart"), PICTURES / "chart.png", "Read the chart"),
)
