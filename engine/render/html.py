"""A result as HTML. Every word of the user's is escaped here."""

import secrets
from collections.abc import Iterable, Mapping
from html import escape
from pathlib import Path

from ..protocol.result import Answer, PromptText, Result
from . import words
from .language import Say, english

STYLE = Path(__file__).with_name("result.css")


class DrawnResult(Result):
    """A result that a notebook draws as bars."""

    def _repr_html_(self) -> str:
        return f'{style_html()}<div style="max-width:640px">{result_html(self)}</div>'


def style_html() -> str:
    return f"<style>{STYLE.read_text(encoding='utf-8')}</style>"


def result_html(result: Result, say: Say = english) -> str:
    """The id tells a page that this is a new result, even if it reads the same as the last."""
    return (
        f'<div class="jl-result" id="result-{secrets.token_hex(4)}">'
        f'<p class="jl-summary">{escape(words.summary(result, say))}</p>'
        f"{warnings_html(result.warnings, say)}{answers_html(result.answers, say)}</div>"
    )


def answers_html(answers: Mapping[str, Answer], say: Say) -> str:
    return f'<ol class="jl-answers">{"".join(_answer(name, answer, say) for name, answer in answers.items())}</ol>'


def warnings_html(warnings: Iterable[str], say: Say = english) -> str:
    return "".join(f'<p class="jl-warning" role="status">{escape(say(warning))}</p>' for warning in warnings)


def prompt_html(prompt: PromptText, say: Say) -> str:
    """The first prompt whole, and of the others only what differs."""
    first, *others = prompt.questions.values()
    html = f'<pre class="jl-prompt"><span>{escape(prompt.prefix)}</span>{escape(first)}</pre>'
    if others:
        html += f'<p class="jl-summary">{say("Each further question follows the same grey prefix.")}</p>'
    return html + "".join(f'<pre class="jl-prompt">{escape(text)}</pre>' for text in others)


def _answer(name: str, answer: Answer, say: Say) -> str:
    names, shown, best = words.option_names(answer, say), words.leading_options(answer), answer.likeliest
    bars = [_bar(option, p, i == best) for i, (option, p) in enumerate(zip(names, answer.probabilities, strict=True))]
    html = "".join(bars[i] for i in shown)
    if rest := [bar for i, bar in enumerate(bars) if i not in shown]:
        html += f"<details><summary>{say(f'{len(rest)} more')}</summary>{''.join(rest)}</details>"
    return (
        f'<li class="jl-answer jl-{words.certainty(answer)}"><div class="jl-head">'
        f'<span class="jl-question" dir="auto">{escape(words.title(name, answer))}</span>'
        f'<span class="jl-remark">{words.remark(answer, say)}</span>'
        f'<strong class="jl-verdict" dir="auto">{escape(names[best])}</strong></div>{html}</li>'
    )


def _bar(name: str, probability: float, best: bool) -> str:
    return (
        f'<div class="jl-option{" jl-best" if best else ""}"><span dir="auto">{escape(name)}</span>'
        f'<span class="jl-bar" role="meter" aria-label="{escape(name)}" aria-valuemin="0" aria-valuemax="1" '
        f'aria-valuenow="{probability:.6f}"><i style="width:{probability:.1%}"></i></span>'
        f"<span>{escape(words.percent(probability))}</span></div>"
    )
