"""English or Simplified Chinese. A message is translated as it is shown, from its gettext catalogue."""

from functools import cache
from pathlib import Path
from typing import Any

from ..protocol import Message

LOCALE = Path(__file__).with_name("locale")
ENGLISH, CHINESE = "en", "zh_CN"


@cache
def catalogue(language: str) -> dict[str, str]:
    """Read from the .po file itself, so that there is nothing to compile. Chinese has one form for any count."""
    from babel.messages.pofile import read_po  # here, since English never needs it

    translations: dict[Any, Any] = {}
    with (LOCALE / language / "LC_MESSAGES" / "jevlens.po").open("rb") as file:
        for entry in read_po(file):
            if entry.pluralizable:
                translations |= dict.fromkeys(entry.id, (entry.string or [""])[0])
            elif entry.id:
                translations[entry.id] = entry.string
    return translations


def translate(value: Any, language: str) -> Any:
    """Anything but a `Message` stays as it is, so a user's words are never translated."""
    if language == ENGLISH or not isinstance(value, Message):
        return value
    values = {name: translate(part, language) for name, part in value.values.items()}
    template = catalogue(language).get(value.template) or value.template
    return template.format(**values) if values else template
