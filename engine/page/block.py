"""JevLens as ordinary components in anyone's Gradio app."""

import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import gradio as gr

from ..api.lens import Lens
from ..protocol import InputError, Message, ModelError
from ..render.html import DrawnResult, render
from ..render.language import ENGLISH

NO_PICTURE = Message("Add a picture first.")


class AskBlock(NamedTuple):
    """The components, for your own events and examples."""

    picture: gr.Image
    task: gr.Textbox
    questions: gr.Textbox
    button: gr.Button
    answers: gr.HTML


def ask_block(lens: Lens, task: str = "", questions: str | Sequence[str] = ()) -> AskBlock:
    """Add a picture, a task, questions, a button Ask and the answers to the `gr.Blocks` that is being built.

    `lens` is what `Engine.load` or `connect` returns. `task` and `questions` fill the fields at first.
    """

    def ask(picture: str | None, task: str, questions: str) -> str:
        try:
            if not picture:
                raise InputError(NO_PICTURE)
            html = cast(DrawnResult, lens.ask(picture, task, questions)).to_html()
        except (InputError, ModelError) as error:
            html = render("result.failure", ENGLISH, str(error))
        return _mark_of(picture, task, questions) + html

    lines = questions if isinstance(questions, str) else "\n".join(questions)
    hint = "One to a line. A statement is yes or no, [a | b] is a choice, [low < high] is a score."
    with gr.Row():
        with gr.Column():
            # With these settings Gradio hands over the file as it was sent. It would drop transparency, and mirror.
            camera = gr.WebcamOptions(mirror=False)
            picture = gr.Image(label="Picture", type="filepath", image_mode=None, webcam_options=camera, height=300)
            task_box = gr.Textbox(task, label="Task", placeholder="Optional: what you are checking")
            questions_box = gr.Textbox(lines, label="Questions", info=hint, lines=4)
            button = gr.Button("Ask", variant="primary")
        answers = gr.HTML(min_height=90, apply_default_css=False)
    fields = [picture, task_box, questions_box]
    asking = gr.on([button.click, task_box.submit, questions_box.submit], ask, fields, answers, api_name="ask")
    # Answers never stand beside other inputs than their own, even if an edit overtook their request.
    asking.then(_unless_edited, [answers, *fields], answers, show_progress="hidden", api_visibility="private")
    edits = [picture.change, task_box.change, questions_box.change]
    gr.on(edits, None, None, answers, js="() => ''", cancels=asking, api_visibility="private")
    return AskBlock(picture, task_box, questions_box, button, answers)


def _mark_of(*inputs: str | None) -> str:
    return f"<!-- {hashlib.sha256(repr(inputs).encode()).hexdigest()} -->"


def _unless_edited(html: str | None, *inputs: str | None) -> Any:
    return gr.skip() if html and html.startswith(_mark_of(*inputs)) else ""
