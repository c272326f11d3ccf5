"""Gradio's endpoint `/ask`, for its clients and its MCP server."""

import asyncio
import json
from collections.abc import Callable, Coroutine
from contextlib import ExitStack
from typing import Any, cast

import gradio as gr

from ..media.sources import media_item
from ..protocol import Cancelled, InputError, MediaItem, Message, ModelError, Request, limits
from ..protocol.attachments import from_base64
from ..protocol.compose import compose, read_questions
from ..server.failures import LogLine, Refusal
from ..server.service import Service
from .gradio_calls import Uploads
from .gradio_internals import describe_arguments

PICTURE = Message("the picture")
A_FILE = {"path": "photo.jpg", "url": "photo.jpg", "orig_name": "photo.jpg", "meta": {"_type": "gradio.FileData"}}
DESCRIPTIONS: dict[str, dict[str, Any]] = {
    "task": {"label": "Task", "component": "Textbox"},
    "picture": {
        "label": "Picture",
        "component": "File",
        "python_type": {"type": "filepath", "description": ""},
        "example_input": A_FILE,
    },
    "questions": {
        "label": "Questions",
        "component": "Textbox",
        "parameter_has_default": False,
        "example_input": "A person is visible",
    },
}


def add_ask_endpoint(page: gr.Blocks, service: Service, uploads: Uploads) -> None:
    """Add it to the page that is being built.

    The picture is typed as text, since Gradio itself would open a file argument's path or address. With no queue,
    the MCP server calls it with its caller's own request, and so with their address and their ZeroGPU token.
    """
    gr.api(_endpoint(service, uploads), api_name="ask", queue=False, concurrency_limit=None)
    describe_arguments(page, "/ask", DESCRIPTIONS)


def _endpoint(service: Service, uploads: Uploads) -> Callable[..., Coroutine[Any, Any, Any]]:
    async def ask(picture: str, task: str = "", questions: str = "", request: gr.Request = None) -> dict:  # type: ignore[type-arg]
        """Ask questions about a picture or a video, and get a probability for each answer. Over MCP, send the picture as a data: URI. Paths and addresses are refused.

        Args:
            picture: An uploaded file, or a data: URI such as data:image/png;base64,iVBOR...
            task: What you are checking. It may be empty.
            questions: One to a line. A statement is yes or no, "Which? [a | b]" a choice, "How? [low < high]" a score.

        Returns:
            The result. Its answers are named q1, q2 and so on, and `noul` is the probability of yes.
        """  # noqa: E501 (Gradio takes the first line for the tool's description)

        def build() -> list[Request]:
            service.admission.charge(ticket, len(picture))
            items = [_item(picture, uploads, used)] if picture else []
            composed = compose(items, task, read_questions(questions))
            return [composed.with_options(debias=service.options.debias)]

        try:
            with (
                LogLine().around("gradio /ask") as log,
                ExitStack() as used,
                service.admission.admit(request.client and request.client.host) as ticket,
            ):
                (log.result,) = await service.decide(ticket, build, asyncio.Event().wait)
        except (InputError, ModelError, Refusal, Cancelled) as error:
            raise gr.Error(str(error), print_exception=False) from None
        result = log.result.to_dict()
        if "/mcp" in request.url.path:  # Gradio would send a dict as Python prints it
            return cast(Any, json.dumps(result, ensure_ascii=False))
        return result

    return ask


def _item(picture: str, uploads: Uploads, used: ExitStack) -> MediaItem:
    if not picture.startswith("data:"):
        return used.enter_context(uploads.taken(picture)).item
    content = from_base64(picture, PICTURE)
    limits.check_bytes(len(content), limits.UPLOAD_BYTES, PICTURE)
    return media_item(content, PICTURE)
