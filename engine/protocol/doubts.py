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
    r"\s*(?:[-=]?>=?|[＞≥→])\s*|\s(?<!\\)[<＜≤]=?\s",
    r"(?:[;；，、]|,(?!\d{3}\b))(?:\s*or\s)?|\sor\s|还是",
    r"(?<![\d:/])[/／](?!/)|(?<=\d)[/／](?![\d/])",
]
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
    for head, listed in _possible_lists(line):
        options = _options(listed)
        if options:
            return Doubt(line, f"{head.strip()} [{' | '.join(options)}]".strip())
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


def _possible_lists(line: str) -> list[tuple[str, str]]:
    """Each is what would be the question, and what would be its options."""
    found, bare = [], line.rstrip(" ?？.。")
    for opening, closing in BRACKETS.items():
        head, opened, listed = bare.removesuffix(closing).rpartition(opening)
        if opened and bare.endswith(closing) and not head.endswith("\\"):
            found.append((head + line[len(bare) :].strip(" .。"), listed))
    after_mark = re.fullmatch(r"(.*[?？])\s*(.+)", bare)
    if after_mark and not found:
        found.append((after_mark[1], after_mark[2]))
    first, *others = re.split(SEPARATORS[0], bare)
    if others and not found:
        head, colon, option = first.rpartition(":")
        if not colon:  # the first option has as many words as the last
            words, count = first.split(), max(1, len(others[-1].split()))
            head, option = " ".join(words[:-count]), " ".join(words[-count:])
        found.append((head + colon + line[len(bare) :].strip(" .。"), "|".join([option, *others])))
    return found


def _options(listed: str) -> list[str]:
    if "://" not in listed:
        for separator in SEPARATORS:
            options = list(dict.fromkeys(filter(None, (part.strip() for part in re.split(separator, listed)))))
            if len(options) > 1:
                return [re.sub(r"(?<!\\)([\[\]<])", r"\\\1", option) for option in options]
    return []
