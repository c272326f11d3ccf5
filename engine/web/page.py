"""The page: the picture and the questions on the left, the answers on the right, the rest folded away."""

from functools import partial
from typing import Any

import gradio as gr

from ..render.html import warnings_html
from ..request import limits
from ..request.attachments import numbered
from ..request.compose import default_state
from ..request.types import as_text
from .examples import EXAMPLES, Example
from .form import Events
from .service import Service
from .tray import Held, Tray, show

HEADER = "<header><h1>JevLens</h1><p>Many questions about one picture, and a probability for every answer.</p></header>"
WAITING = '<p class="jl-waiting">The answers appear here. Try an example, or bring a picture of your own.</p>'
SYNTAX = (
    "A person is visible\n"
    "Which app is open? [Maps | Mail | other: none of these]\n"
    "How cluttered is it? [clean < busy < crammed]"
)
HINT = (
    '<p class="jl-summary">One to a line. A statement is yes or no, <code>[a | b]</code> is a choice, '
    "<code>[low &lt; high]</code> is a score. <span>Ctrl+Enter asks.</span> "
    f"Uploads are removed after {limits.UPLOAD_SECONDS // 60} minutes.</p>"
)
DEBIAS = "Also try the options in other orders (slower)"
CODE_HINT = (
    '<p class="jl-summary">Run either in the folder that holds the pictures. Click a picture\'s name to save it.</p>'
)


def build_page(service: Service) -> gr.Blocks:
    events = Events(service)
    html = partial(gr.HTML, apply_default_css=False)
    sweep = max(1, limits.UPLOAD_SECONDS // 60), limits.UPLOAD_SECONDS
    with gr.Blocks(title="JevLens", analytics_enabled=False, delete_cache=sweep) as page:
        html(HEADER, elem_id="header")
        with gr.Row(elem_id="examples"):
            examples = [gr.Button(e.title, icon=str(e.picture), size="md", min_width=160, scale=0) for e in EXAMPLES]
        with gr.Row(elem_id="columns"):
            with gr.Column(min_width=320):
                tray = Tray()
                task = gr.Textbox(label="Task", placeholder="Optional: what you are checking", elem_id="task")
                questions = gr.Textbox(
                    label="Questions", placeholder=SYNTAX, lines=4, max_lines=16, elem_id="questions", autoscroll=False
                )
                debias = gr.Checkbox(service.options.debias > 1, label=DEBIAS, container=False, elem_id="debias")
                ask = gr.Button("Ask", variant="primary", elem_id="ask")
                html(HINT, elem_id="hint")
            with gr.Column(min_width=320):
                answers = html(warnings_html(service.engine.warnings) + WAITING, elem_id="answers")
                with gr.Accordion("Exact prompt", open=False):
                    prompt = html(elem_id="prompt")
                with gr.Accordion("Result as JSON", open=False):
                    as_json = gr.Code(
                        language="json", show_label=False, max_lines=30, interactive=False, elem_id="json"
                    )
                with gr.Accordion("State editor", open=False):
                    state = gr.Textbox(
                        label="State",
                        info="JSON or text, in place of the task. Cite each item once: `<image:1>` or `<video:2>`.",
                        lines=4,
                        elem_id="state",
                    )
                    start_state = gr.Button("Start from the task and pictures", size="sm")
                with gr.Accordion("As curl and Python", open=False) as code:
                    html(CODE_HINT)
                    snippets = [
                        gr.Code(language=language, label=label, interactive=False, max_lines=24, elem_id=label.lower())
                        for language, label in (("shell", "curl"), ("python", "Python"))
                    ]

        fields = [tray.held, task, questions, state, debias]
        quiet: dict[str, Any] = {"api_visibility": "private", "show_progress": "hidden"}
        # No limit of Gradio's, so that the only line is the one that the API also waits in.
        asking = {"fn": events.ask, "inputs": fields, "outputs": [answers, prompt, as_json], "concurrency_limit": None}
        asking |= {"api_visibility": "private", "show_progress_on": answers}
        ask.click(**asking, trigger_mode="always_last")  # by default, a press during an answer would be lost
        for button, example in zip(examples, EXAMPLES, strict=True):
            button.click(partial(_fill, example), None, [*tray.outputs, task, questions, state], **quiet).then(**asking)
        start_state.click(_starting_state, [tray.held, task], state, **quiet)
        quiet["trigger_mode"] = "always_last"
        edits = [tray.held.change, task.blur, state.blur]
        gr.on(
            [*edits, questions.blur, debias.change, ask.click, code.expand], events.snippets, fields, snippets, **quiet
        )
        if service.options.work_ahead:
            gr.on(edits, partial(events.prepare, False), fields, **quiet)
            questions.focus(partial(events.prepare, True), fields, **quiet)
        page.unload(events.leave)
    return page


def _fill(example: Example) -> tuple[Any, ...]:
    return *show([Held.copy_of(example.picture)]), example.task, "\n".join(example.questions), ""


def _starting_state(held: list[Held], task: str) -> str:
    items = [one.item for one in held]
    return as_text(default_state(task, dict(zip(numbered(items), items, strict=True))))
