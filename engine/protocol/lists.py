"""What surrounds questions that were pasted from a document: bullets, numbering, and Markdown's headings and rules."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

INVISIBLE = "\ufeff\u200b\u200e\u200f\u2060\x1a\0"
CHINESE = r"[\u4e00-\u9fff]"
CHINESE_NUMBER = "[一二三四五六七八九十]{1,3}"
ROMAN = "(?:x{0,2}(?:ix|iv|vi{0,3}|i{1,3})|xx?)"
OPENING_WORD = r"(?:The|There|This|An|Is|Are|Was|Were|Do|Does|Did|Has|Have|Can|Wh(?:at|ich|o|ere|en|y)|How)\b"

HEADING = re.compile(r"#{1,6}(?!\s+of\b)(?:\s+|$)")  # "# of people" is a count
BOLD = re.compile(r"\*\*([^\s*](?:[^*]*[^\s*])?)\*\*")
QUESTION_ENDS = ("?", "？", "]", "】")  # a heading that ends so is a question
FENCE = r"(?:`{3,}|~{3,})[\w \t+-]*"
RULE = r"(?:[-*_=—]\s*){3,}|\|(?:\s*:?-{3,}:?\s*\|)+"  # the second lies under a table's header
FENCE_OR_RULE = re.compile(f"{FENCE}|{RULE}")

# A table's heading has a backslash before exactly these marks, so they never change.
COMMON_MARK = re.compile(
    rf"""[-*+–—](?:\s+|$|(?={CHINESE})) | [•·●○◦▪■‣⁃・\uf0b7①-⑳]\s*
       | [(（]?\d{{1,3}}[)）、．](?!\d)\s* | \d{{1,3}}\.(?:\s+|$|(?=[A-Z][a-z\s]|{CHINESE}))
       | \(?[a-z]\)\s+ | [a-z]\.\s+ | {CHINESE_NUMBER}、\s*
    """,
    re.VERBOSE,
)
# "2.5 litres", "-5 degrees", "404: not found", "Q3 revenue" and "1.png" have none of these.
SURE_MARK = re.compile(
    rf"""{COMMON_MARK.pattern}
       | [▫□◆◇❖➢➤\uf020-\uf0ff⑴-⒛]\s*  # Word's bullets are private characters of its symbol fonts
       | (?:[o§Øüv✓✔→►▶]|\d{{1,3}}(?:\.\d{{1,2}})*|[A-Z]\.)\t\s*
       | [(（]?\d{{1,3}}[)）]\s*
       | \d{{1,2}}(?:\.\d{{1,2}})+(?:\.\s+|\s+(?={OPENING_WORD}))
       | \d{{1,2}}[:：](?:\s+(?![\s\d])|$|(?=[^\W\d]))
       | (?i:Q|Question\s|问题|问)\s?(?:\d{{1,3}}(?:[.)）:：、．](?!\d)|\t)|[:：])\s*
       | [(（]?(?:[A-Za-z]|{ROMAN}|{ROMAN.upper()})(?:\)\s+|）\s*)
       | (?:[A-D](?!\.\s[A-Z]\.)|{ROMAN}|(?=\w\w){ROMAN.upper()})\.\s+
       | [A-Z]\.(?:\s*(?={OPENING_WORD})|\s*(?={CHINESE})) | [A-Z][、．](?![A-Z](?:、|{CHINESE}))\s*
       | {CHINESE_NUMBER}．\s* | [(（]{CHINESE_NUMBER}[)）]、?\s* | 第(?:\d{{1,3}}|{CHINESE_NUMBER})[题问][:：、.．]\s*
    """,
    re.VERBOSE,
)
CHECKBOX = re.compile(r"(?:\[[ xX]\]|[☐☑☒])\s+")
# These may also open a question, as in "E. coli is visible". They are marks where other lines are numbered alike.
DOUBTFUL_MARK = re.compile(r"(?:\d{1,3}|[A-Z])(?:[、．]\s*|\.\s+)|\d{1,2}[:：]\s+")
# "1、2号" is "numbers 1 and 2", while "7、5G" and "3、10个" are a mark and a question.
SEVERAL_NUMBERS = re.compile(r"(\d+)、(\d+)(?:(?P<counted>[、号月楼层页行列排班路])|(?![A-Za-z\d.%]))")


@dataclass(frozen=True)
class Line:
    number: int  # among all lines, from 1
    typed: str
    text: str  # without its mark


def listed_lines(typed: Iterable[object]) -> list[Line]:
    """The lines that hold a question. Items that are not text are counted, and left out."""
    lines = {number: line for number, line in enumerate(typed, 1) if isinstance(line, str)}
    texts = {number: _trimmed(line) for number, line in lines.items()}
    underlined = {number - 1 for number, text in texts.items() if re.fullmatch("={3,}", text)}
    titles = {number for number in underlined if number - 1 not in texts or not texts[number - 1]}
    styles = {_style(text) for text in texts.values() if _mark_length(text)} - {None}
    found = []
    for number, line in lines.items():
        text = unlisted(line, is_in_list=_style(texts[number]) in styles)
        is_title = number in titles and text == texts[number] and not text.endswith(QUESTION_ENDS)
        if text and not is_title:
            found.append(Line(number, line, text))
    return found


def unlisted(line: str, is_in_list: bool = False) -> str:
    """The line without its mark, or nothing if it is Markdown's. A backslash before either keeps it."""
    text = _trimmed(line)
    if text.startswith("\\") and looks_marked(text[1:]):
        return text[1:]
    heading = HEADING.match(text)
    if FENCE_OR_RULE.fullmatch(text) or (heading and not text.rstrip("*").endswith(QUESTION_ENDS)):
        return ""
    text = _not_bold(text[heading.end() :] if heading else text)
    text = text[_mark_length(text, is_in_list) :]
    checkbox = CHECKBOX.match(text)
    return _not_bold(text[checkbox.end() :] if checkbox else text)


def looks_marked(text: str) -> bool:
    is_markdown = FENCE_OR_RULE.fullmatch(text) or BOLD.fullmatch(text)
    return bool(is_markdown or any(mark.match(text) for mark in (HEADING, SURE_MARK, DOUBTFUL_MARK, CHECKBOX)))


def is_escaped_in_heading(text: str) -> bool:
    return bool(COMMON_MARK.match(text) or CHECKBOX.match(text))


def heading_text(heading: str) -> str:
    """A table's heading without the backslash that it has before a mark."""
    text = _trimmed(heading)
    return text[1:] if text.startswith("\\") and is_escaped_in_heading(text[1:]) else text


def _trimmed(line: str) -> str:
    return line.replace("\xa0", " ").strip().strip(INVISIBLE).strip()


def _not_bold(text: str) -> str:
    bold = BOLD.fullmatch(text)
    return bold[1] if bold else text


def _mark_length(text: str, is_in_list: bool = False) -> int:
    mark = SURE_MARK.match(text)
    if not mark and (is_in_list or _is_number_before_number(text)):
        mark = DOUBTFUL_MARK.match(text)
    return mark.end() if mark else 0


def _is_number_before_number(text: str) -> bool:
    """Whether the line opens with a mark such as "7、", and its question with another number."""
    if not re.match(r"\d{1,3}、\d", text):
        return False
    several = SEVERAL_NUMBERS.match(text[:20])
    if several is None:
        return True
    first, second = int(several[1]), int(several[2])
    return not (second == first + 1 or (several["counted"] and second > first))


def _style(text: str) -> str | None:
    """How the line is numbered, if it is: "A." for "E. coli", and "1、" for "7、5G"."""
    mark = DOUBTFUL_MARK.match(text)
    return mark and re.sub("[A-Z]", "A", re.sub(r"\d+", "1", mark[0].strip()))
