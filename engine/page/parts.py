"""What the parts of the page have in common."""

import secrets
from collections.abc import Callable, Mapping
from functools import partial, wraps
from html import escape
from typing import Any

import gradio as gr

from ..protocol.errors import InputError, LineError
from . import uploads
from .language import label, visitors_language

QUIET: dict[str, Any] = {"api_visibility": "private", "show_progress": "hidden"}

EXAMPLE_LINES = (
    "A person is visible\n"
    "Which app is open? [Maps | Mail | other: none of these]\n"
    "How cluttered is it? [clean < busy < crammed]"
)

html = partial(gr.HTML, apply_default_css=False)


def question_fields(id_prefix: str) -> tuple[gr.Textbox, gr.Textbox]:
    task = gr.Textbox(
        label=label("Task"), placeholder=label("Optional: what you are checking"), elem_id=f"{id_prefix}task"
    )
    tall: dict[str, Any] = {"lines": 4, "max_lines": 16, "autoscroll": False, "elem_id": f"{id_prefix}questions"}
    return task, gr.Textbox(label=label("Questions"), placeholder=label(EXAMPLE_LINES), **tall)


def downloads_html(files: Mapping[str, bytes]) -> str:
    links = []
    for name, content in files.items():
        path = uploads.new_file(name)
        path.write_bytes(content)
        links.append(uploads.download_link(path))
    return f'<p class="jl-downloads">{"".join(links)}</p>'


def error_html(error: Exception) -> str:
    """page.js selects the line of the questions that `data-line` names. The id makes a repeated error a new one."""
    line = f' data-line="{error.line}" id="error-{secrets.token_hex(4)}"' if isinstance(error, LineError) else ""
    return f'<p class="jl-error" role="alert"{line}>{escape(visitors_language()(str(error)))}</p>'


def reporting_to(place: gr.HTML, event: Callable[..., Any]) -> Callable[..., Any]:
    """The event, with an `InputError` shown in `place` and its other outputs left as they are."""

    @wraps(event)
    def reporting(*arguments: Any) -> Any:
        try:
            return event(*arguments)
        except InputError as error:
            return {place: error_html(error)}

    return reporting
