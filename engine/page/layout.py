"""The page: the picture and the questions on the left, the answers on the right, the rest folded away.

Gradio lays it out, and no component has an event, so its session holds nothing. The scripts in assets/ read the fields
and fill the slots.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import gradio as gr

from ..protocol import limits
from ..server.browser.form import Form
from ..server.service import Service
from .ask_endpoint import add_ask_endpoint
from .gradio_calls import Uploads
from .language import label


def build_page(service: Service, uploads: Uploads) -> gr.Blocks:
    with gr.Blocks(title=service.options.title, analytics_enabled=False) as page:
        if not service.options.ui:  # Gradio still runs the server and the share link
            return page
        _slot("header")
        tabs: list[tuple[str, Any, Callable[[], object]]] = [
            ("ask", label("Ask"), partial(_ask_tab, service.model.abilities.shows_input)),
            ("batch", label("Batch"), _batch_tab),
            ("timeline", label("Timeline"), _timeline_tab),
            ("evaluate", label("Evaluate"), _evaluation_tab),
        ]
        for name, title, lay_out in tabs:
            with gr.Tab(title, elem_id=f"{name}-tab", render_children=True):
                lay_out()
        _slot("footer")
        add_ask_endpoint(page, service, uploads)
    return page.queue(max_size=limits.WAITING)


def _ask_tab(shows_input: bool) -> None:
    hidden = [] if shows_input else ["jl-absent"]
    _slot("examples")
    _slot("link-title")
    with gr.Row(elem_id="columns"):
        with gr.Column(scale=3, min_width=300):
            for name in ("folded", "tray-note", "tray", "map-note", "tray-buttons", "camera"):
                _slot(name)
            _question_fields("")
            _slot("hint")
            _slot("question-link")
            with gr.Row(elem_id="switches"):
                for name, shown in Form.shown().items():
                    if shown.checkbox:
                        _checkbox(label(shown.checkbox), name)
            with gr.Row(elem_classes="jl-run"):
                gr.Button(label("Ask"), variant="primary", scale=3, min_width=80, elem_id="ask")
                gr.Button(label("Clear"), min_width=80, elem_id="clear")
        with gr.Column(scale=4, min_width=300):
            for name in ("sharing", "notice", "answers"):
                _slot(name)
            with gr.Accordion(label("What the model gets"), open=False, elem_classes=hidden):
                _slot("seen")
            with gr.Accordion(label("Exact prompt"), open=False, elem_classes=hidden):
                _slot("prompt")
            with gr.Accordion(label("Result as JSON"), open=False):
                _slot("json")
            with gr.Accordion(label("State editor"), open=False):
                hint = label("JSON or text, in place of the task. Cite each item once: `<image:1>` or `<video:2>`.")
                gr.Textbox(label=label("State"), info=hint, lines=4, elem_id="state", interactive=True)
                gr.Button(label("Start from the task and pictures"), size="sm", elem_id="start-state")
            with gr.Accordion(label("As curl and Python"), open=False):
                _slot("snippets")
            with gr.Accordion(label("My links"), open=False):
                _slot("links")


def _batch_tab() -> None:
    _slot("batch-search")
    with gr.Row(elem_id="batch-form"):
        with gr.Column(min_width=300):
            _slot("batch-files")
        with gr.Column(min_width=300):
            _question_fields("batch-")
            _run_and_cancel("batch")
    for name in ("batch-tools", "batch-export", "batch-labelling", "batch-table"):
        _slot(name)
    _slot("batch-jobs")


def _timeline_tab() -> None:
    with gr.Row():
        with gr.Column(min_width=300):
            _slot("timeline-video")
            gr.Textbox(label=label("Seconds between frames"), max_lines=1, elem_id="timeline-every", interactive=True)
            with gr.Row():
                for name, title in (("start", label("From")), ("end", label("Until"))):
                    _time_field(title, f"timeline-{name}")
        with gr.Column(min_width=300):
            _question_fields("timeline-")
            _run_and_cancel("timeline")
    with gr.Row():
        with gr.Column(scale=3, min_width=300):
            _slot("timeline-chart")
        with gr.Column(scale=2, min_width=280):
            _slot("timeline-frame")
    _slot("timeline-jobs")


def _evaluation_tab() -> None:
    with gr.Row():
        for name in ("evaluate-labels", "evaluate-files"):
            with gr.Column(min_width=260):
                _slot(name)
        with gr.Column(min_width=300):
            gr.Number(label=label("Target accuracy, %"), elem_id="evaluate-target", interactive=True)
            _checkbox(label("Fit a calibration"), "evaluate-fit")
            _checkbox(label("Export rows for fine-tuning"), "evaluate-export")
            _run_and_cancel("evaluate")
    _slot("evaluate-report")
    _slot("evaluate-jobs")


def _slot(name: str) -> None:
    gr.HTML(f'<div data-slot="{name}"></div>', elem_id=name, apply_default_css=False)


def _checkbox(text: str, name: str) -> None:
    gr.Checkbox(label=text, container=False, elem_id=name, interactive=True)


def _time_field(title: str, name: str) -> None:
    hint = label("Optional: 90 or 1:30")
    gr.Textbox(label=title, placeholder=hint, max_lines=1, min_width=120, elem_id=name, interactive=True)


def _question_fields(id_prefix: str) -> None:
    hint = label("Optional: what you are checking")
    examples = label(
        "A person is visible\n"
        "Which app is open? [Maps | Mail | other: none of these]\n"
        "How cluttered is it? [clean < busy < crammed]"
    )
    gr.Textbox(label=label("Task"), placeholder=hint, elem_id=f"{id_prefix}task", interactive=True)
    gr.Textbox(
        label=label("Questions"),
        placeholder=examples,
        elem_id=f"{id_prefix}questions",
        lines=4,
        max_lines=16,
        autoscroll=False,
        interactive=True,
    )


def _run_and_cancel(kind: str) -> None:
    hint = label("Optional: x, y, width, height in pixels")
    gr.Textbox(label=label("Region"), placeholder=hint, max_lines=1, elem_id=f"{kind}-region", interactive=True)
    with gr.Row(elem_classes="jl-run"):
        gr.Button(label("Run"), variant="primary", scale=3, min_width=80, elem_id=f"{kind}-run")
        gr.Button(label("Cancel"), min_width=80, elem_id=f"{kind}-cancel")
    _slot(f"{kind}-status")
