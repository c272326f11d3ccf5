"""Lines that are read as yes/no questions, and were probably meant otherwise."""

import re
from collections.abc import Mapping

from .messages import Message, quote
from .questions import Doubt, Question

STAND_INS = "a | b"
LONGEST = 2_000  # characters, beyond which a line is a text and no list
BRACKETS = dict(zip("[({<【［（「『《〈〔", "])}>】］）」』》〉〕", strict=True))
# The strongest first. A comma in 1,200 and a slash in a date or an address divide nothing.
SEPARATORS = [
    r"(?<!\\)[|｜]",
    r"\s*(?:[-=]?>=?|[＞≥→]|》(?=[^、，《]))\s*|\s(?<!\\)[<＜≤]=?\s",
    r"(?:[;；，、]|,(?!\d{3}\b))(?:\s*or\s)?|\sor\s|还是",
    r"(?<![\d:/])[/／](?!/)|(?<=\d)[/／](?![\d/])",
]
YES_AND_NO = [
    set(pair.split("/"))
    for pair in ("yes/no", "y/n", "true/false", "t/f", "是/否", "是/不是", "有/无", "有/没有", "对/错", "真/假")
]
BRACKETED = re.compile("|".join(f"{re.escape(left)}.*?{re.escape(right)}" for left, right in BRACKETS.items()))
ASKING_WORD = r"(?:(?:in|on|at|to|for|of|from)\s+)?(?:what|which|who|whom|whose|where|when|why|how)\b"
HELPING_VERB = r"(?:is|are|was|were|do|does|did|has|have|can|will|should)\b"
OPEN = re.compile(
    rf"""(?:{ASKING_WORD})(?!.*,\s*{HELPING_VERB})(?:.*[?？]$|(?:'s|’s|\s+\w+)?\s+(?:{HELPING_VERB}\s+)(?:the|this|that|it|there|these|they)\b(?!.*\s{HELPING_VERB})|\s+(?:many|much)\s)
      | (?:describe|count|list|name|tell|explain|identify|read|summari[sz]e|rate)\s+(?:the|this|all|me|what|every)\b
      | (?!.*(?:吗|是否|没|无论|不管))(?:.*(?:什么|多少|哪|还是)|.*(?:谁|几|怎|如何).*[?？]$)""",
    re.VERBOSE | re.IGNORECASE,
)


def doubt_of(line: str) -> Doubt | None:
    if len(line) > LONGEST:
        return None
    for head, listed, tail in _possible_lists(line):
        options = _options(listed)
        if {option.lower() for option in options} in YES_AND_NO:
            return None
        if options:
            return Doubt(line, f"{head.strip()} [{' | '.join(options)}]{tail}".strip())
    return Doubt(line, f"{line} [{STAND_INS}]", STAND_INS) if OPEN.match(line) else None


def doubts_about(questions: Mapping[str, Question]) -> list[Message]:
    warnings = []
    for doubt in filter(None, (question.doubt for question in questions.values())):
        line, mended = quote(doubt.line), quote(doubt.mended, 300)
        if doubt.stand_ins:
            warning = Message(
                "{line} was asked as a yes/no question, since the model only chooses. List the answers: {mended}.",
                line,
                mended,
            )
        else:
            warning = Message("{line} was asked as a yes/no question. For a choice, write {mended}.", line, mended)
        warnings.append(warning)
    return warnings


def _possible_lists(line: str) -> list[tuple[str, str, str]]:
    """Each is what would stand before the options, those options, and what would follow them."""
    found, bare = [], line.rstrip(" ?？.。")
    question_mark = line[len(bare) :].strip(" .。")
    for opening, closing in BRACKETS.items():
        head, opened, listed = bare.removesuffix(closing).rpartition(opening)
        if opened and bare.endswith(closing) and not head.endswith("\\"):
            found.append((head.rstrip() + question_mark, listed, ""))
    if found:
        return found
    if after_mark := re.fullmatch(r"(.*[?？])\s*(.+)", bare):
        return [(after_mark[1], after_mark[2], "")]
    for inner in BRACKETED.finditer(bare):
        if re.search(SEPARATORS[0], inner[0]):  # in a statement, it is what the picture shows
            return [(line[: inner.start()], inner[0][1:-1], line[inner.end() :])] if question_mark else []
    first, *others = re.split(SEPARATORS[0], bare)
    if not others:
        return []
    head, colon, option = first.rpartition(":")
    if not colon:  # the first option has as many words as the last
        words, count = first.split(), max(1, len(others[-1].split()))
        head, option = " ".join(words[:-count]), " ".join(words[-count:])
    return [(head + colon + question_mark, "|".join([option, *others]), "")]


def _options(listed: str) -> list[str]:
    if "://" not in listed:
        for separator in SEPARATORS:
            options = list(dict.fromkeys(filter(None, (part.strip() for part in re.split(separator, listed)))))
            if len(options) > 1:
                return [re.sub(r"(?<!\\)([\[\]<])", r"\\\1", option) for option in options]
    return []
