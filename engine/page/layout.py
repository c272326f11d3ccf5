"""The page: the picture and the questions on the left, the answers on the right, the rest folded away."""

from collections.abc import Callable
from functools import partial
from typing import Any

import gradio as gr

from ..protocol import as_text, limits
from ..protocol.compose import default_state
from ..protocol.states import numbered
from ..render.html import render
from ..render.language import ENGLISH
from ..server.service import Service
from .examples import EXAMPLES, Example
from .form import Events, display
from .jobs.batch import batch_tab
from .jobs.evaluation import evaluation_tab
from .jobs.timeline import timeline_tab
from .language import label
from .parts import QUIET, html, question_fields
from .sharing.panel import SharingPanel
from .sharing.saved import SavedResult
from .tray import Tray, TrayPicture, show


def build_page(service: Service) -> gr.Blocks:
    sweep = max(1, limits.UPLOAD_SECONDS // 60), limits.UPLOAD_SECONDS
    with gr.Blocks(title="JevLens", analytics_enabled=False, delete_cache=sweep) as page:
        if not service.options.ui:  # Gradio still runs the server and the share link
            return page
        html(render("page.header", ENGLISH), elem_id="header")
        tabs = [
            ("ask", label("Ask"), _ask_tab),
            ("batch", label("Batch"), batch_tab),
            ("timeline", label("Timeline"), timeline_tab),
            ("evaluate", label("Evaluate"), evaluation_tab),
        ]
        for name, title, lay_out in tabs:
            with gr.Tab(title, elem_id=f"{name}-tab"):
                lay_out(page, service)
    return page


def _ask_tab(page: gr.Blocks, service: Service) -> None:
    with gr.Row(elem_id="examples"):
        examples = [gr.Button(label(e.title), icon=str(e.picture), size="md", min_width=160, scale=0) for e in EXAMPLES]
    with gr.Row(elem_id="columns"):
        with gr.Column(min_width=320):
            tray = Tray()
            task, questions = question_fields("")
            other_orders = label("Also try the options in other orders (slower)")
            debias = gr.Checkbox(service.options.debias > 1, label=other_orders, container=False, elem_id="debias")
            ask = gr.Button(label("Ask"), variant="primary", elem_id="ask")
            html(render("page.syntax_hint", ENGLISH, limits.UPLOAD_SECONDS // 60), elem_id="hint")
        with gr.Column(min_width=320):
            sharing = SharingPanel(service.options)
            answers = html(render("page.waiting", ENGLISH, service.engine.warnings), elem_id="answers")
            with gr.Accordion(label("Exact prompt"), open=False):
                prompt = html(elem_id="prompt")
            with gr.Accordion(label("Result as JSON"), open=False):
                as_json = gr.Code(language="json", show_label=False, max_lines=30, interactive=False, elem_id="json")
            with gr.Accordion(label("State editor"), open=False):
                hint = label("JSON or text, in place of the task. Cite each item once: `<image:1>` or `<video:2>`.")
                state = gr.Textbox(label=label("State"), info=hint, lines=4, elem_id="state")
                start_state = gr.Button(label("Start from the task and pictures"), size="sm")
            with gr.Accordion(label("As curl and Python"), open=False) as code:
                html(render("page.code_hint", ENGLISH))
                snippets = [
                    gr.Code(language=language, label=name, interactive=False, max_lines=24, elem_id=name.lower())
                    for language, name in (("shell", "curl"), ("python", "Python"))
                ]

    events, fields = Events(service), [tray.pictures, task, questions, state, debias]
    results = [answers, prompt, as_json, sharing.saved, sharing.notice]
    # No limit of Gradio's, so that the only line is the one that the API also waits in.
    asking = {"fn": events.ask, "inputs": fields, "outputs": results, "concurrency_limit": None}
    asking |= {"api_visibility": "private", "show_progress_on": answers}
    ask.click(**asking, trigger_mode="always_last")  # by default, a press during an answer would be lost
    for button, example in zip(examples, EXAMPLES, strict=True):
        button.click(_filler(example), None, [*tray.outputs, task, questions, state], **QUIET).then(**asking)
    live = tray.live.click(events.live, fields, results, concurrency_limit=None, trigger_mode="multiple", **QUIET)
    live.then(None, js="() => jevlens.liveAnswered()")
    start_state.click(_starting_state, [tray.pictures, task], state, **QUIET)
    restored = [*tray.outputs, task, questions, state, debias, *results]
    sharing.restores_with(page, _restore, restored)
    latest = QUIET | {"trigger_mode": "always_last"}
    edits = [tray.pictures.change, task.blur, state.blur, questions.blur, debias.change]
    gr.on([*edits, ask.click, code.expand], events.snippets, fields, snippets, **latest)
    if service.options.work_ahead:
        # Only the visitor's own edits count, so that opening a link leaves the model alone.
        for trigger in (task.blur, state.blur, *(edit.then for edit in tray.edits)):
            trigger(partial(events.work_ahead, False), fields, concurrency_id="prepare", **latest)
        questions.focus(partial(events.work_ahead, True), fields, **latest)
    page.unload(events.leave)


def _filler(example: Example) -> Callable[..., tuple[Any, ...]]:
    def fill(visitor: gr.Request) -> tuple[Any, ...]:
        return *show(visitor, [TrayPicture.copy_of(example.picture)]), example.task, "\n".join(example.questions), ""

    return fill


def _restore(visitor: gr.Request, saved: SavedResult) -> tuple[Any, ...]:
    fields = saved.task, saved.questions, saved.state, saved.debias
    return *show(visitor, saved.pictures), *fields, *display(visitor, saved)


def _starting_state(pictures: list[TrayPicture], task: str) -> str:
    return as_text(default_state(task, numbered([one.item for one in pictures])))
