"""The page: the picture and the questions on the left, the answers on the right, the rest folded away."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import gradio as gr

from ..render.html import prompt_html, result_html, warnings_html
from ..request.attachments import numbered
from ..request.compose import compose, compose_with_state, default_state, read_questions
from ..request.documents import parse_state
from ..request.errors import InputError, ModelError
from ..request.result import Result
from ..request.types import Request, as_text
from .examples import EXAMPLES, Example
from .failures import error_html
from .tray import Held, Tray, show

Decide = Callable[[Request], Result]
Prepare = Callable[[Request, bool], None]

HEADER = "<header><h1>JevLens</h1><p>Many questions about one picture, and a probability for every answer.</p></header>"
WAITING = '<p class="jl-waiting">The answers appear here. Try an example, or bring a picture of your own.</p>'
SYNTAX = (
    "A person is visible\n"
    "Which app is open? [Maps | Mail | other: none of these]\n"
    "How cluttered is it? [clean < busy < crammed]"
)
HINT = (
    '<p class="jl-summary">One to a line. A statement is yes or no, <code>[a | b]</code> is a choice, '
    "<code>[low &lt; high]</code> is a score. <span>Ctrl+Enter asks.</span></p>"
)
STATE_IN_USE = "The state comes from the state editor, so the task was not used. Empty the editor to use it."


def build_page(decide: Decide, prepare: Prepare | None, warnings: Sequence[str] = ()) -> gr.Blocks:
    """`warnings` are about the model, and show before anything is asked."""
    html = partial(gr.HTML, apply_default_css=False)
    with gr.Blocks(title="JevLens", analytics_enabled=False) as page:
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
                ask = gr.Button("Ask", variant="primary", elem_id="ask")
                html(HINT, elem_id="hint")
            with gr.Column(min_width=320):
                answers = html(warnings_html(warnings) + WAITING, elem_id="answers")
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

        private: dict[str, Any] = {"api_visibility": "private"}
        asking = {
            "fn": partial(_ask, decide),
            "inputs": [tray.held, task, questions, state],
            "outputs": [answers, prompt, as_json],
            "show_progress_on": answers,
            **private,
        }
        ask.click(**asking)
        for button, example in zip(examples, EXAMPLES, strict=True):
            fields = [*tray.outputs, task, questions, state]
            button.click(partial(_fill, example), None, fields, show_progress="hidden", **private).then(**asking)
        if prepare:
            ahead = {"inputs": asking["inputs"], "show_progress": "hidden", "trigger_mode": "always_last", **private}
            gr.on([tray.held.change, task.blur, state.blur], partial(_prepare, prepare, False), **ahead)
            questions.focus(partial(_prepare, prepare, True), **ahead)
        start_state.click(_starting_state, [tray.held, task], state, show_progress="hidden", **private)
    return page


def _request(held: list[Held], task: str | None, questions: str | None, state: str | None) -> Request:
    items = [one.item for one in held]
    if not (state and state.strip()):
        return compose(items, task, read_questions(questions or ""))
    request = compose_with_state(items, parse_state(state), read_questions(questions or ""))
    return replace(request, warnings=(STATE_IN_USE,)) if task and task.strip() not in state else request


def _prepare(prepare: Prepare, past_task: bool, held: list[Held], task: str, questions: str, state: str) -> None:
    """The prefix holds the task, so it runs only once the visitor has typed that or moved past it."""
    if held:
        with suppress(InputError):  # Ask will report it
            prepare(_request(held, task, "Any question", state), past_task or bool(task or questions or state))


def _ask(decide: Decide, held: list[Held], task: str, questions: str, state: str) -> tuple[str, str, str]:
    try:
        result = decide(_request(held, task, questions, state))
    except (InputError, ModelError) as error:
        return error_html(error), "", ""
    as_json = json.dumps(result.to_dict(), indent=2, ensure_ascii=False)
    return result_html(result), prompt_html(result.prompt), as_json


def _fill(example: Example) -> tuple[Any, ...]:
    return *show([Held.read(example.picture)]), example.task, "\n".join(example.questions), ""


def _starting_state(held: list[Held], task: str) -> str:
    items = [one.item for one in held]
    return as_text(default_state(task, dict(zip(numbered(items), items, strict=True))))
