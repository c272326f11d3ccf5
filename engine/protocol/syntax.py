"""Questions typed one to a line.

The WeChat icon is visible
Which app is open? [Maps | Mail | other: none of these]
How cluttered is it? [clean < busy < crammed]
"""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import pairwise
from typing import Any

from . import limits
from .doubts import doubt_of
from .errors import InputError, LineError
from .messages import Message, message_of, quote
from .questions import Choice, Noul, Question, Score, as_entry, parse_question

SIGNS = r"\[\]|<:【】［］｜＜："
ESCAPED = re.compile(rf"\\([{SIGNS}])")
CHINESE_SIGNS = str.maketrans("【】［］｜＜？。", "[][]|<?.")
INVISIBLE = "\ufeff\u200b\u200e\u200f\u2060\x1a\0"
# A bullet or a number, and perhaps a checkbox. "2.5 litres", "-5 degrees" and "1.png" have none.
LIST_MARK = re.compile(
    r"""(?: [-*+–—](?:\s+|$|(?=[\u4e00-\u9fff])) | [•·●○◦▪■‣⁃・\uf0b7①-⑳]\s*
          | [(（]?\d{1,3}[)）、．](?!\d)\s* | \d{1,3}\.(?:\s+|$|(?=[A-Z][a-z\s]|[\u4e00-\u9fff]))
          | \(?[a-z]\)\s+ | [a-z]\.\s+ | [一二三四五六七八九十]{1,3}、\s*
        )? (?:(?:\[[ xX]\]|[☐☑☒])\s+)?""",
    re.VERBOSE,
)
# As in [price<10, price>=10], where the signs are part of the options.
LIST_COMMA, COMPARISON = r"[;；，、]|,(?!\d{3}\b)", re.compile(r"[<>≤≥＞]=?\s*[-$€£¥.]?\d")
HOW_TO_ESCAPE = Message("To keep a bracket, | or < as plain text, put a backslash before it.")


def is_blank(line: object) -> bool:
    """Whether a line has nothing to ask, as an empty item of a list does not."""
    return isinstance(line, str) and not _unlisted(line)


def parse_line(line: str, number: int) -> Question:
    try:
        text = _unlisted(line)
        question = _question(text)
        return question.doubted(doubt_of(text)) if question.type == "noul" else question
    except InputError as error:
        raise LineError(number, line.strip(), message_of(error)) from None


def named_questions(given: Any, start: int = 1, strict: bool = False) -> dict[str, Question]:
    """From a list or a mapping of lines and question objects. Those of a list are named q1, q2, ... from `start`."""
    if isinstance(given, Mapping):
        names, lines = list(map(str, given)), list(enumerate(given.values(), 1))
    else:
        lines = [(number, line) for number, line in enumerate(given, 1) if not is_blank(line)]
        names = [f"q{start + index}" for index in range(len(lines))]
    limits.check_question_count(len(lines))
    return {
        name: parse_line(line, number) if isinstance(line, str) else parse_question(line, name, strict)
        for name, (number, line) in zip(names, lines, strict=True)
    }


def as_line(question: Question) -> str:
    """The question as it would be typed. What a line cannot say, such as a description of yes, is left out."""
    plain = _written(question, lambda text: text)
    with suppress(InputError):
        if _question(_unlisted(plain)) == question:
            return plain
    escaped = _written(question, lambda text: re.sub(f"([{SIGNS}])", r"\\\1", text))
    return "\\" + escaped if LIST_MARK.sub("", escaped, count=1) != escaped else escaped


def _written(question: Question, escape: Callable[[str], str]) -> str:
    def text(value: object) -> str:
        return escape(re.sub(r"\s*\n\s*", " ", as_entry(value)))

    if question.type == "noul":
        return text(question.instructions)
    if question.type == "score":
        options = " < ".join(text(option.description) or option.name for option in question.options)
    else:
        options = " | ".join(": ".join(filter(None, map(text, (o.name, o.description)))) for o in question.options)
    return f"{text(question.instructions)} [{options}]".strip()


def _unlisted(line: str) -> str:
    """The line without its mark as an item of a list. A backslash before the mark keeps it."""
    text = line.replace("\xa0", " ").strip().strip(INVISIBLE).strip()
    if text.startswith("\\") and LIST_MARK.sub("", text[1:], count=1) != text[1:]:
        return text[1:]
    return LIST_MARK.sub("", text, count=1)


def _question(text: str) -> Question:
    signs = _signs(text)
    brackets = _option_brackets(signs)
    if brackets is None:
        return Noul(type="noul", instructions=_plain(text))
    start, end = brackets
    instructions = _plain(text[:start].rstrip() + text[end + 1 :].strip())
    separator = "|" if "|" in signs[start:end] else "<"
    compared = re.split(LIST_COMMA, text[start + 1 : end], maxsplit=limits.OPTIONS)
    if separator == "<" and len(compared) > 1 and all(COMPARISON.search(_signs(part)) for part in compared):
        _check_distinct([_plain(part) for part in compared])
        return Choice(type="choice", instructions=instructions, criteria=dict.fromkeys(map(_plain, compared)))
    limits.check_count(signs.count(separator, start, end) + 1, limits.OPTIONS, Message("it"), Message("options"))
    cuts = [start, *(i for i in range(start, end) if signs[i] == separator), end]
    parts = [text[left + 1 : right].strip() for left, right in pairwise(cuts)]
    if separator == "<":  # `<=` divides levels as `<` does
        parts = [
            part.removeprefix("=").strip() if text[cut + 1] == "=" and cut > start else part
            for cut, part in zip(cuts, parts, strict=False)
        ]
    if "" in parts:
        raise InputError("option {number} is empty. {advice}", parts.index("") + 1, HOW_TO_ESCAPE)
    if separator == "<":
        levels = [_plain(part) for part in parts]
        _check_distinct(levels)
        return Score(type="score", instructions=instructions, criteria=list(levels))
    options = [_option(part) for part in parts]
    _check_distinct([name for name, _ in options])
    return Choice(type="choice", instructions=instructions, criteria=dict(options))


def _signs(text: str) -> str:
    """The text, character for character, with Chinese signs as ASCII and escaped ones blanked out."""
    return ESCAPED.sub("__", text).translate(CHINESE_SIGNS)


def _plain(text: str) -> str:
    return ESCAPED.sub(r"\1", text).strip()


def _option_brackets(signs: str) -> tuple[int, int] | None:
    """Where the list of options opens and closes: brackets that end the line and hold a separator."""
    end = len(signs.rstrip(" ?.")) - 1
    opened: list[int] = []
    for match in re.finditer(r"[\[\]]", signs):
        if match[0] == "[":
            opened.append(match.start())
        elif opened:
            start = opened.pop()
            if match.start() == end and re.search("[|<]", signs[start:end]):
                return start, end
        elif match.start() == end and "|" in signs:
            raise InputError("the options have no opening [. {advice}", HOW_TO_ESCAPE)
    if re.search(r"\?\s*\[[^\[\]|<]*[|<][^\[\]]*\]", signs):
        raise InputError("the options must end the line. {advice}", HOW_TO_ESCAPE)
    if opened and re.search("[|<]", signs[opened[0] :]):
        raise InputError("the options have no closing ]. {advice}", HOW_TO_ESCAPE)
    return None


def _option(text: str) -> tuple[str, str | None]:
    # The colon needs a space after it, so that 12:30 and https://… stay whole.
    colon = re.search(r":(?:\s|$)|(?<!\d)：|：(?!\d)", _signs(text))
    name, description = (text[: colon.start()], text[colon.end() :]) if colon else (text, "")
    if not name.strip():
        raise InputError("the option {text} has no name before its colon.", quote(text))
    if re.search(r"\s<\s", _signs(name)):
        raise InputError("use | between choices or < between levels, not both. {advice}", HOW_TO_ESCAPE)
    return _plain(name), _plain(description) or None


def _check_distinct(names: list[str]) -> None:
    for i, name in enumerate(names):
        if name in names[:i]:
            raise InputError("the option {name} is there twice.", quote(name))
