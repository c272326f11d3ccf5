"""Pictures that were pasted into a state as base64. The model could make nothing of them as text."""

import re
from typing import Any

from .attachments import MediaItem, from_base64
from .messages import Message
from .questions import as_text
from .states import State, new_placeholder

SHORTEST = 64
# A data URI, or bare base64 that starts as a PNG, a JPEG, a GIF or a WebP does.
START = r"data:image/(?!svg)[\w.+-]{1,20};base64,|iVBORw0KGgo|/9j/|R0lGOD|UklGR"
WHOLE_VALUE = re.compile(rf"\s*(?:{START})[A-Za-z0-9+/=\r\n]{{{SHORTEST},}}\s*")
WITHIN_TEXT = re.compile(rf"data:image/[\w.+-]{{1,20}};base64,[A-Za-z0-9+/]{{{SHORTEST}}}")
WAS_READ = Message('The state holds a picture in base64, which was read as a picture. Its proper place is "media".')
IS_TEXT = Message(
    'The state has a picture in base64 within its text, where the model cannot see it. Put it in "media".'
)


def is_pasted(text: str) -> bool:
    return WHOLE_VALUE.fullmatch(text) is not None


def with_pasted_pictures(state: State, first_number: int) -> tuple[State, list[Message]]:
    pasted: dict[str, MediaItem] = {}

    def visit(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: visit(child) for key, child in value.items()}
        if isinstance(value, list | tuple):
            return list(map(visit, value))
        if not (isinstance(value, str) and is_pasted(value)):
            return value
        name = Message("picture {number} of the state", len(pasted) + 1)
        item = MediaItem(from_base64(value.strip(), name), name, number=first_number + len(pasted))
        placeholder = new_placeholder(item)
        pasted[placeholder] = item
        return placeholder

    content = visit(state.content)
    text, media = as_text(content), {**state.media, **pasted}
    warnings = [IS_TEXT] if WITHIN_TEXT.search(text) else []
    if not pasted:
        return state, warnings
    in_order = {placeholder: media[placeholder] for placeholder in sorted(media, key=text.find)}
    return State(content, in_order, state.questions), [WAS_READ, *warnings]
