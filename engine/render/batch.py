"""A batch as a table that the page sorts. Each cell that can be sorted by has its key in `data-key`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape

from ..protocol.result import Answer
from ..protocol.types import Question, as_entry
from . import words
from .language import Say


@dataclass(frozen=True)
class Row:
    name: str
    thumbnail: str | None  # a data URI
    answers: Mapping[str, Answer]
    error: str = ""


def batch_html(rows: Sequence[Row], questions: Mapping[str, Question], say: Say) -> str:
    titles = [say("File"), say("Least certain"), *(as_entry(q.instructions) or name for name, q in questions.items())]
    heads = "".join(f'<th><button type="button" dir="auto">{escape(title)}</button></th>' for title in titles)
    body = "".join(_row(row, len(questions), say) for row in rows)
    return (
        f'<div class="jl-table jl-sortable"><table><thead><tr>{heads}</tr></thead><tbody>{body}</tbody></table></div>'
    )


def _row(row: Row, questions: int, say: Say) -> str:
    picture = f'<img src="{escape(row.thumbnail)}" alt="">' if row.thumbnail else ""
    file = f'<td data-key="{escape(row.name)}"><div class="jl-file">{picture}{escape(row.name)}</div></td>'
    if row.error:
        return f'<tr>{file}<td colspan="{questions + 1}" class="jl-failed">{escape(say(row.error))}</td></tr>'
    least = min(max(answer.probabilities) for answer in row.answers.values())
    cells = "".join(_cell(answer, say) for answer in row.answers.values())
    return f'<tr>{file}<td data-key="{least:.6f}">{escape(words.percent(least))}</td>{cells}</tr>'


def _cell(answer: Answer, say: Say) -> str:
    """A first click puts the surest yes, the first option or the highest level on top."""
    best, kind = answer.likeliest, answer.question.kind
    sureness = answer.probabilities[best]
    key = {"noul": -answer.probabilities[0], "choice": best + 1 - sureness, "score": -answer.expected_level}[kind]
    return (
        f'<td data-key="{key:.6f}" class="jl-{words.certainty(answer)}"><strong class="jl-verdict" dir="auto">'
        f"{escape(words.option_names(answer, say)[best])}</strong> {escape(words.percent(sureness))}</td>"
    )
