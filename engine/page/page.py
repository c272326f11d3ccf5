"""The page: the picture and the questions on the left, the answers on the right, the rest folded away."""

from functools import partial
from typing import Any

import gradio as gr

from ..protocol import limits
from ..protocol.attachments import numbered
from ..protocol.compose import default_state
from ..protocol.types import as_text
from ..server.service import Service
from .examples import EXAMPLES, Example
from .form import Events, display
from .jobs.batch import batch_tab
from .jobs.evaluation import evaluation_tab
from .jobs.timeline import timeline_tab
from .language import both, label
from .parts import QUIET, html, question_fields
from .sharing.panel import SharingPanel, Shown
from .tray import Held, Tray, show

SLOGAN = "Many questions about one picture, and a probability for every answer."
WAITING = "The answers appear here. Try an example, or bring a picture of your own."
SYNTAX = "One to a line. A statement is yes or no, [a | b] is a choice, [low < high] is a score."
HINT = (
    f'<p class="jl-summary">{both(SYNTAX)} <span class="jl-keys">{both("Ctrl+Enter asks.")}</span> '
    f"{both(f'Uploads are removed after {limits.UPLOAD_SECONDS // 60} minutes.')}</p>"
)
DEBIAS = "Also try the options in other orders (slower)"
STATE_HINT = "JSON or text, in place of the task. Cite each item once: `<image:1>` or `<video:2>`."
CODE_HINT = "Run either in the folder that holds the pictures. Click a picture's name to save it."


def build_page(service: Service) -> gr.Blocks:
    sweep = max(1, limits.UPLOAD_SECONDS // 60), limits.UPLOAD_SECONDS
    with gr.Blocks(title="JevLens", analytics_enabled=False, delete_cache=sweep) as page:
        html(f"<header><h1>JevLens</h1><p>{both(SLOGAN)}</p></header>", elem_id="header")
        tabs = {"Ask": _ask_tab, "Batch": batch_tab, "Timeline": timeline_tab, "Evaluate": evaluation_tab}
        for name, lay_out in tabs.items():
            with gr.Tab(label(name), elem_id=f"{name.lower()}-tab"):
                lay_out(page, service)
    return page


def _ask_tab(page: gr.Blocks, service: Service) -> None:
    with gr.Row(elem_id="examples"):
        examples = [gr.Button(label(e.title), icon=str(e.picture), size="md", min_width=160, scale=0) for e in EXAMPLES]
    with gr.Row(elem_id="columns"):
        with gr.Column(min_width=320):
            tray = Tray()
            task, questions = question_fields("")
            debias = gr.Checkbox(service.options.debias > 1, label=label(DEBIAS), container=False, elem_id="debias")
            ask = gr.Button(label("Ask"), variant="primary", elem_id="ask")
            html(HINT, elem_id="hint")
        with gr.Column(min_width=320):
            sharing = SharingPanel(service.options)
            warnings = "".join(f'<p class="jl-warning">{both(warning)}</p>' for warning in service.engine.warnings)
            answers = html(f'{warnings}<p class="jl-waiting">{both(WAITING)}</p>', elem_id="answers")
            with gr.Accordion(label("Exact prompt"), open=False):
                prompt = html(elem_id="prompt")
            with gr.Accordion(label("Result as JSON"), open=False):
                as_json = gr.Code(language="json", show_label=False, max_lines=30, interactive=False, elem_id="json")
            with gr.Accordion(label("State editor"), open=False):
                state = gr.Textbox(label=label("State"), info=label(STATE_HINT), lines=4, elem_id="state")
                start_state = gr.Button(label("Start from the task and pictures"), size="sm")
            with gr.Accordion(label("As curl and Python"), open=False) as code:
                html(f'<p class="jl-summary">{both(CODE_HINT)}</p>')
                snippets = [
                    gr.Code(language=language, label=name, interactive=False, max_lines=24, elem_id=name.lower())
                    for language, name in (("shell", "curl"), ("python", "Python"))
                ]

    events, fields = Events(service), [tray.held, task, questions, state, debias]
    results = [answers, prompt, as_json, sharing.shown, sharing.notice]
    # No limit of Gradio's, so that the only line is the one that the API also waits in.
    asking = {"fn": events.ask, "inputs": fields, "outputs": results, "concurrency_limit": None}
    asking |= {"api_visibility": "private", "show_progress_on": answers}
    ask.click(**asking, trigger_mode="always_last")  # by default, a press during an answer would be lost
    for button, example in zip(examples, EXAMPLES, strict=True):
        button.click(partial(_fill, example), None, [*tray.outputs, task, questions, state], **QUIET).then(**asking)
    live = tray.live.click(events.live, fields, results, concurrency_limit=None, trigger_mode="multiple", **QUIET)
    live.then(None, js="() => jevlens.liveAnswered()")
    start_state.click(_starting_state, [tray.held, task], state, **QUIET)
    restored = [*tray.outputs, task, questions, state, debias, *results]
    sharing.restores_with(page, lambda shown: dict(zip(restored, _restore(shown), strict=True)), restored)
    latest = QUIET | {"trigger_mode": "always_last"}
    edits = [tray.held.change, task.blur, state.blur, questions.blur, debias.change]
    gr.on([*edits, ask.click, code.expand], events.snippets, fields, snippets, **latest)
    if service.options.work_ahead:
        # Only the visitor's own edits count, so that opening a link leaves the model alone.
        for trigger in (task.blur, state.blur, *(edit.then for edit in tray.edits)):
            trigger(partial(events.prepare, False), fields, concurrency_id="prepare", **latest)
        questions.focus(partial(events.prepare, True), fields, **latest)
    page.unload(events.leave)


def _fill(example: Example) -> tuple[Any, ...]:
    return *show([Held.copy_of(example.picture)]), example.task, "\n".join(example.questions), ""


def _restore(shown: Shown) -> tuple[Any, ...]:
    saved = shown.saved
    return *show(shown.held), saved.task, saved.questions, saved.state, saved.debias, *display(shown)


def _starting_state(held: list[Held], task: str) -> str:
    items = [one.item for one in held]
    return as_text(default_state(task, dict(zip(numbered(items), items, strict=True))))
