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
from .lists import Line, heading_text, is_escaped_in_heading, listed_lines, looks_marked, unlisted
from .messages import Message, message_of, quote
from .questions import Choice, Noul, Question, Score, as_entry, named_question, parse_question

SIGNS = r"\[\]|<:【】［］｜＜："
ESCAPED = re.compile(rf"\\([{SIGNS}《])")
CHINESE_SIGNS = str.maketrans("【】［］｜＜？。", "[][]|<?.")
# A Chinese keyboard's < key types 《. One that is closed again opens a title instead.
CHINESE_LESS = re.compile(r"《(?![^《》]*》)")
QUESTION_END = re.compile(r"(?:\?[!！]?(?:\s?[(（][^(（]*[)）])?|[吗呢]\.?)$")  # perhaps with an aside
BLANK = "___"  # stands for the options in "Is this a [cat | dog] photo?"
# As in [price<10, price>=10], where the signs are part of the options.
LIST_COMMA, COMPARISON = r"[;；，、]|,(?!\d{3}\b)", re.compile(r"[<>≤≥＞]=?\s*[-$€£¥.]?\d")
HOW_TO_ESCAPE = Message("To keep a bracket, | or < as plain text, put a backslash before it.")


def parse_line(line: str, number: int) -> Question:
    return parse_listed(Line(number, line, unlisted(line)))


def parse_listed(line: Line) -> Question:
    try:
        question = _question(line.text)
        return question.doubted(doubt_of(line.text)) if question.type == "noul" else question
    except InputError as error:
        raise LineError(line.number, line.typed.strip(), message_of(error)) from None


def named_entries(given: Any, start: int = 1) -> dict[str, Any]:
    """The `Line`s and question objects of a list or a mapping. Those of a list are named q1, q2, ... from `start`."""
    if isinstance(given, Mapping):
        numbered = enumerate(given.items(), 1)
        return {str(name): _named_entry(name, entry, number) for number, (name, entry) in numbered}
    entries = {number: entry for number, entry in enumerate(given, 1) if not isinstance(entry, str)}
    entries |= {line.number: line for line in listed_lines(given)}
    return {f"q{index}": entries[number] for index, number in enumerate(sorted(entries), start)}


def named_questions(given: Any, start: int = 1, strict: bool = False) -> dict[str, Question]:
    """From a list or a mapping of lines and question objects."""
    entries = named_entries(given, start)
    limits.check_question_count(len(entries))
    return {
        name: parse_listed(entry) if isinstance(entry, Line) else parse_question(entry, name, strict)
        for name, entry in entries.items()
    }


def _named_entry(name: object, entry: Any, number: int) -> Any:
    if entry is None or (isinstance(entry, str) and not unlisted(entry)):
        raise InputError("{question} is empty. Write its question after its name, or remove it.", named_question(name))
    return Line(number, entry, unlisted(entry)) if isinstance(entry, str) else entry


def as_line(question: Question) -> str:
    """The question as it would be typed. What a line cannot say, such as a description of yes, is left out."""
    heading = as_heading(question)
    with suppress(InputError):
        if _question(unlisted(heading, is_in_list=True)) == parse_heading(heading):
            return heading
    escaped = _written(question, lambda text: CHINESE_LESS.sub(r"\\《", _escaped(text)))
    return "\\" + escaped if looks_marked(escaped) else escaped


def as_heading(question: Question) -> str:
    """The line by which stored tables, lessons and sensors know a question, and which therefore never changes.

    It is `as_line`, but without a backslash before what only a typed line is read for, such as "A." or 《."""
    plain = _written(question, lambda text: text)
    with suppress(InputError):
        if not is_escaped_in_heading(plain) and parse_heading(plain) == question:
            return plain
    escaped = _written(question, _escaped)
    return "\\" + escaped if is_escaped_in_heading(escaped) else escaped


def parse_heading(heading: str) -> Question:
    return _question(heading_text(heading), is_typed=False)


def _escaped(text: str) -> str:
    return re.sub(f"([{SIGNS}])", r"\\\1", text)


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


def _question(text: str, is_typed: bool = True) -> Question:
    signs = CHINESE_LESS.sub("<", _signs(text)) if is_typed else _signs(text)
    if brackets := _final_brackets(signs):
        start, end = brackets
        instructions = _plain(text[:start].rstrip() + text[end + 1 :].strip())
    elif is_typed and (brackets := _inner_brackets(signs)):
        start, end = brackets
        instructions = _plain(text[:start] + BLANK + text[end + 1 :])
    else:
        return Noul(type="noul", instructions=_plain(text))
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


def _final_brackets(signs: str) -> tuple[int, int] | None:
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


def _inner_brackets(signs: str) -> tuple[int, int] | None:
    """Where the options stand inside a line that ends in a question mark. "[<Back]" and "[x < 3]" are no options."""
    if not QUESTION_END.search(signs):
        return None
    found = []
    for brackets in re.finditer(r"\[([^\[\]]*)\]", signs):
        parts = brackets[1].split("|" if "|" in brackets[1] else "<")
        is_comparison = "|" not in brackets[1] and len(parts) == 2 and COMPARISON.search(brackets[1])
        if len(parts) > 1 and all(map(str.strip, parts)) and not is_comparison:
            found.append((brackets.start(), brackets.end() - 1))
    if len(found) > 1:
        raise InputError("it has several lists of options, so ask one question for each. {advice}", HOW_TO_ESCAPE)
    return found[0] if found else None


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
