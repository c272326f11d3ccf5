"""The examples that the page shows, unless it is given others."""

from pathlib import Path

from ..protocol import Message
from ..server.examples import Example, examples_in
from ..server.options import ServerOptions

PICTURES = Path(__file__).with_name("pictures")
EXAMPLES = [
    Example(Message("Phone screen"), PICTURES / "phone.png", Message("Inspect the phone screen")),
    Example(Message("Checkout"), PICTURES / "checkout.png", Message("Check whether the order went through")),
    Example(Message("Photo"), PICTURES / "coffee.jpg", Message("Sort the photo")),
    Example(Message("Chart"), PICTURES / "chart.png", Message("Read the chart")),
]


def examples_of(options: ServerOptions) -> list[Example]:
    return examples_in(options.examples) if options.examples else EXAMPLES
