"""The tools as an agent sees them. Long work reports its progress, and stops at the next step when it is cancelled."""

import inspect
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import anyio
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from .. import __version__
from ..jobs.conditions import Condition
from ..model import Model
from ..protocol import Asked, InputError, ModelError, View, quote
from ..protocol.checks import Statements
from ..protocol.compose import read_questions
from ..render.words import shortened
from .files import Root
from .replies import Answers, Checks, Found, Spans
from .work import Steps, Tools

ERROR_CHARACTERS = 4000
ASK = """Ask a vision model about pictures, PDF pages or a video, and get a probability for every answer.

Put ALL your questions in one call: the picture is read once, so twenty cost little more than one.
The model only chooses, and writes no text. Each question is one line:
- yes or no: a statement, such as "The payment succeeded"
- a choice: "Which app is open? [Maps | Mail | other: none of these]"
- a score, lowest first: "How cluttered is it? [clean < busy < crammed]"
"""
CHECK = """Check statements about a screenshot or photo. Each holds, is wrong, or is unsure, which never passes.

Put ALL your statements in one call: the picture is read once. Each is one line, with no options.
Avoid "not" and "no" in a statement, which the model reads badly: put "An error is shown" under `no`.
Of a PDF without `pages`, each `no` is checked on every page, and each `yes` on the first.
"""
FIND = """Find the pictures and PDF pages of which statements are true, such as "A dog is on a sofa".

An index proposes and the model judges, so it sees only some: the summary says how many. Matches may be missed or wrong.
The first search of a large folder indexes it. If that is cancelled, the next call goes on from there.
"""
TIMELINE = """Find the seconds of a video in which statements are true, such as "The door is open".

Put ALL your statements in one call. The model is asked only where the picture has changed.
"""
Media = Annotated[
    list[str],
    Field(
        description="Paths under the media root, or data: URIs. They are seen together. report.pdf#page=2 is one "
        "page. With a folder among them, each file is asked about on its own"
    ),
]
Task = Annotated[str, Field(description="What you are looking into, in a few words")]
Region = Annotated[list[float] | None, Field(description="Only this part, as x, y, width and height in pixels")]
PagesText = Annotated[str | None, Field(description='Such as "1,3-5" or "all": those pages of a PDF, each on its own')]
Skip = Annotated[int, Field(ge=0, description="Pass over so many files or matches, where a reply has said to")]
Yes = Annotated[list[str] | None, Field(description="Statements that must be true")]
No = Annotated[list[str] | None, Field(description="Statements that must be false")]


def create_server(model: Model, root: Path) -> MCPServer:
    server = MCPServer("jevlens", version=__version__, instructions=f"Paths start from {root}.", log_level="WARNING")
    harmless, work = ToolAnnotations(read_only_hint=True, open_world_hint=False), Tools(model, Root(root))

    @server.tool(description=ASK, annotations=harmless)
    async def ask(
        context: Context,
        media: Media,
        questions: list[str],
        task: Task = "",
        region: Region = None,
        pages: PagesText = None,
        skip: Skip = 0,
    ) -> Answers:
        return await _run(context, ask, lambda: work.ask(media, _asked(task, questions, region), pages, skip))

    @server.tool(description=CHECK, annotations=harmless)
    async def check(
        context: Context,
        media: Media,
        yes: Yes = None,
        no: No = None,
        task: Task = "",
        min: Annotated[float, Field(description="How sure the model must be, from 0.5 to 1")] = 0.8,
        region: Region = None,
        pages: PagesText = None,
        unlike: Annotated[list[str] | None, Field(description="Pictures on which it must not pass")] = None,
        skip: Skip = 0,
    ) -> Checks:
        return await _run(
            context,
            check,
            lambda: work.check(media, Statements.of(yes, no, min), task, View.of(region), pages, unlike or [], skip),
        )

    @server.tool(description=FIND, annotations=harmless)
    async def find(
        context: Context,
        media: Annotated[list[str], Field(description='Folders, pictures and PDFs under the media root. "." is all')],
        questions: Yes,
        no: No = None,
        task: Task = "",
        limit: Annotated[int, Field(ge=1, description="Stop at so many matches")] = 100,
        all: Annotated[bool, Field(description="Ask the model about every picture, which is slow")] = False,
        skip: Skip = 0,
    ) -> Found:
        wanted = [*map(Condition, questions or ()), *(Condition(one, is_not=True) for one in no or ())]
        return await _run(context, find, lambda: work.find(media, wanted, task, limit, all, skip))

    @server.tool(description=TIMELINE, annotations=harmless)
    async def timeline(
        context: Context,
        video: Annotated[str, Field(description="A file under the media root")],
        questions: list[str],
        every: Annotated[float | str, Field(description="The time between frames: seconds, or as 2m")] = 1,
        start: Annotated[float | str, Field(description="In seconds, or as 1:30")] = 0,
        end: float | str | None = None,
        task: Task = "",
        region: Region = None,
    ) -> Spans:
        return await _run(
            context, timeline, lambda: work.timeline(video, _asked(task, questions, region), every, start, end)
        )

    return server


def _asked(task: str, questions: list[str], region: Any) -> Asked:
    return Asked(task, read_questions("\n".join(questions)), view=View.of(region))


async def _run(context: Context, tool: Callable[..., Any], begin: Callable[[], Steps]) -> Any:
    """Each step is taken in a thread, and a cancellation comes in between two."""
    reported = -1
    given = (context.request_context.params or {}).get("arguments") or {}
    try:
        for name in given.keys() - inspect.signature(tool).parameters.keys():  # a check would pass without it
            raise InputError("This tool has no argument {name}.", quote(name))
        with closing(begin()) as steps:
            while isinstance(step := await anyio.to_thread.run_sync(next, steps), tuple):
                done, total = step
                if done > reported:  # the protocol wants it to rise
                    await context.report_progress(reported := done, total or None)
            return step
    except (InputError, ModelError) as error:
        raise ToolError(shortened(str(error), ERROR_CHARACTERS)) from None
