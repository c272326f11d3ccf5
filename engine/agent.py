"""The tools `ask` and `check`, for an agent that speaks MCP."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import BaseModel, Field

from . import __version__
from .lens import Lens
from .media.sources import media_item
from .protocol import Answer, InputError, MediaItem, ModelError, View, limits, quote
from .protocol.checks import Statements, Verdict, worst_of
from .protocol.compose import compose, read_questions
from .protocol.views import split_page
from .render import words
from .server.media_access import file_under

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
"""
Media = Annotated[list[str], Field(description="Paths under the media root. report.pdf#page=2 is one page")]
Task = Annotated[str, Field(description="What you are looking into, in a few words")]
Region = Annotated[list[float] | None, Field(description="Only this part, as x, y, width and height in pixels")]
PLACES = 3


class Answered(BaseModel):
    question: str
    answer: str
    probabilities: dict[str, float] = Field(description="Of the likeliest options")


class Answers(BaseModel):
    answers: list[Answered]
    warnings: list[str]


class Checked(BaseModel):
    statement: str
    expected: str
    probability: float = Field(description="That the statement is true")
    verdict: Verdict


class Checks(BaseModel):
    passed: bool
    statements: list[Checked]
    warnings: list[str]


def create_server(lens: Lens, root: Path) -> MCPServer:
    server = MCPServer("jevlens", version=__version__, instructions=f"Paths start from {root}.", log_level="WARNING")
    harmless = ToolAnnotations(read_only_hint=True, open_world_hint=False)

    @server.tool(description=ASK, annotations=harmless)
    def ask(media: Media, questions: list[str], task: Task = "", region: Region = None) -> Answers:
        with _as_tool_error():
            result = lens.decide(compose(_items(media, root, region), task, read_questions("\n".join(questions))))
        return Answers(answers=[_answered(*pair) for pair in result.answers.items()], warnings=list(result.warnings))

    @server.tool(description=CHECK, annotations=harmless)
    def check(
        media: Media,
        yes: Annotated[list[str] | None, Field(description="Statements that must be true")] = None,
        no: Annotated[list[str] | None, Field(description="Statements that must be false")] = None,
        task: Task = "",
        min: Annotated[float, Field(description="How sure the model must be, from 0.5 to 1")] = 0.8,
        region: Region = None,
    ) -> Checks:
        with _as_tool_error():
            statements = Statements.of(yes, no, min)
            if not media:
                raise InputError("There is no picture to check.")
            result = lens.decide(compose(_items(media, root, region), task, statements.questions))
        judged = statements.judge(result)
        rows = [Checked(**one._replace(probability=round(one.probability, PLACES))._asdict()) for one in judged]
        return Checks(passed=worst_of(judged) == "holds", statements=rows, warnings=list(result.warnings))

    return server


def _items(paths: list[str], root: Path, region: Any) -> list[MediaItem]:
    limits.check_media_count(len(paths))
    items = []
    for path in paths:
        file, page = split_page(path)
        item = media_item(file_under(root, file), view=View.of(region, page))
        items.append(replace(item, name=quote(path)))
    return items


def _answered(name: str, answer: Answer) -> Answered:
    names = words.option_names(answer)
    odds = {str(names[option]): round(answer.probabilities[option], PLACES) for option in words.leading_options(answer)}
    return Answered(question=words.title(name, answer), answer=names[answer.likeliest], probabilities=odds)


@contextmanager
def _as_tool_error() -> Iterator[None]:
    try:
        yield
    except (InputError, ModelError) as error:
        raise ToolError(str(error)) from None
