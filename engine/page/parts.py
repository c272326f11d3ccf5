"""What the parts of the page have in common."""

from collections.abc import Callable, Mapping
from functools import partial, wraps
from typing import Any

import gradio as gr

from ..protocol import InputError, LineError, message_of
from ..render.html import render
from ..render.language import ENGLISH
from . import uploads
from .language import label, language_of

QUIET: dict[str, Any] = {"api_visibility": "private", "show_progress": "hidden"}

html = partial(gr.HTML, apply_default_css=False)


def question_fields(id_prefix: str) -> tuple[gr.Textbox, gr.Textbox]:
    hint = label("Optional: what you are checking")
    examples = label(
        "A person is visible\n"
        "Which app is open? [Maps | Mail | other: none of these]\n"
        "How cluttered is it? [clean < busy < crammed]"
    )
    tall: dict[str, Any] = {"lines": 4, "max_lines": 16, "autoscroll": False}
    return (
        gr.Textbox(label=label("Task"), placeholder=hint, elem_id=f"{id_prefix}task"),
        gr.Textbox(label=label("Questions"), placeholder=examples, elem_id=f"{id_prefix}questions", **tall),
    )


def downloads_html(files: Mapping[str, bytes]) -> str:
    paths = [uploads.new_file(name) for name in files]
    for path, content in zip(paths, files.values(), strict=True):
        path.write_bytes(content)
    return render("page.downloads", ENGLISH, paths)


def error_html(error: Exception, language: str) -> str:
    return render("page.error", language, message_of(error), error.line if isinstance(error, LineError) else None)


def reporting_to(place: gr.HTML, event: Callable[..., Any]) -> Callable[..., Any]:
    """The event, whose first argument is the visitor, with an `InputError` shown in `place` and all else left alone."""

    @wraps(event)
    def reporting(visitor: gr.Request, *arguments: Any) -> Any:
        try:
            return event(visitor, *arguments)
        except InputError as error:
            return {place: error_html(error, language_of(visitor))}

    return reporting
