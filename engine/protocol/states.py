"""Where a request's pictures go. OneJev was trained on pictures inside the state, once each."""

import re
import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from .attachments import MediaItem
from .errors import InputError
from .messages import Message
from .questions import Question, as_text, parse_question

NUMBERED = re.compile(r"<(?:image|video):\d+>")
SDK_PLACEHOLDER = re.compile(r"<image:[0-9a-f]{32}>")


@dataclass(frozen=True)
class State:
    """What the model reads, and the questions about it. `media` maps placeholders to items, in the order cited."""

    content: Any
    media: Mapping[str, MediaItem]
    questions: Mapping[str, Question]

    def split(self, text: str) -> list[str | int]:
        """Cut a rendering of the content at its placeholders. An int is an index into `media`."""
        if not self.media:
            return [text]
        order = {placeholder: index for index, placeholder in enumerate(self.media)}
        pieces = re.split(f"({'|'.join(map(re.escape, order))})", text)
        return [order.get(piece, piece) for piece in pieces if piece]

    def numbered_content(self, clean: Callable[[str], str] = str) -> Any:
        """Return the content with its media cited as `<image:1>`, `<video:2>`, ... `clean` gets all other text."""
        numbers = list(numbered(list(self.media.values())))

        def renumbered(text: str) -> str:
            return "".join(numbers[piece] if isinstance(piece, int) else clean(piece) for piece in self.split(text))

        return substituted(self.content, re.compile(".+", re.DOTALL), renumbered)

    def with_parts(self, parts: Mapping[str, int]) -> "State":
        """With each of these placeholders cited as so many pictures in a row: a list, where it is a whole value."""
        marks = {mark: [new_placeholder(self.media[mark]) for _ in range(count)] for mark, count in parts.items()}
        within_text = re.compile("|".join(map(re.escape, marks)))

        def visit(value: Any) -> Any:
            if isinstance(value, dict):
                return {in_text(key): visit(child) for key, child in value.items()}
            if isinstance(value, list | tuple):
                return [part for child in value for part in (visit(child) if is_cut(child) else [visit(child)])]
            return marks[value] if is_cut(value) else in_text(value)

        def is_cut(value: Any) -> bool:
            return isinstance(value, str) and value in marks

        def in_text(value: Any) -> Any:
            return substituted(value, within_text, lambda mark: " ".join(marks[mark]))

        media = {part: item for mark, item in self.media.items() for part in marks.get(mark, [mark])}
        return State(visit(self.content), media, self.questions)

    def with_media(self, items: Sequence[MediaItem], ahead: bool) -> "State":
        """With these added at one end, each under its name."""
        if not items:
            return self
        media = {new_placeholder(item): item for item in items}
        entries = {str(item.name): placeholder for placeholder, item in media.items()}
        content: Any
        if isinstance(self.content, dict) and not self.content.keys() & entries.keys():
            content = entries | self.content if ahead else self.content | entries
        else:
            lines = [f"{name}: {placeholder}" for name, placeholder in entries.items()]
            lines.insert(len(lines) if ahead else 0, as_text(self.content))
            content = "\n".join(filter(None, lines))
        return State(content, {**media, **self.media} if ahead else {**self.media, **media}, self.questions)


def new_placeholder(item: MediaItem) -> str:
    """One that nobody can type by chance, so that an `<image:1>` in a user's text stays text."""
    return f"<{item.kind}:{secrets.token_hex(16)}>"


def numbered(items: Sequence[MediaItem]) -> dict[str, MediaItem]:
    return {f"<{item.kind}:{number}>": item for number, item in enumerate(items, 1)}


def cite_numbered(content: Any, items: Sequence[MediaItem]) -> dict[str, MediaItem]:
    """Pair the state's `<image:N>` and `<video:N>` placeholders with the items that they count."""
    known = numbered(items)
    cited: dict[str, MediaItem] = {}
    for found in NUMBERED.findall(as_text(content)):
        if found in cited:
            raise InputError("The state cites {found} twice. Cite each media item once.", found)
        if found not in known:
            raise InputError(
                "The state cites {found}, but the request has no such item. It has {known}.",
                found[:40],
                ", ".join(known) or Message("no media"),
            )
        cited[found] = known[found]
    for mark, item in known.items():
        if mark not in cited:
            raise InputError("The state never cites {name}. Write {mark} where it belongs.", item.name, mark)
    return cited


def cite_assets(state: State, assets: Mapping[str, MediaItem], literal: bool) -> tuple[list[State], list[Message]]:
    """An asset goes where the state first cites it, and is a name in words wherever else.

    One that only a question cites goes at the end of that question's state, so there may be several states.
    Unless the text is `literal`, what looks like a placeholder of the SDK's must be one.
    """
    aliases = [re.escape(alias) for alias in sorted(assets, key=len, reverse=True)]
    citation = re.compile("|".join([*aliases, "(?!)" if literal else SDK_PLACEHOLDER.pattern]))
    words: dict[str, str] = {}  # for each alias that has been cited
    media = dict(state.media)

    def in_words(alias: str) -> str:
        if alias not in assets:
            raise InputError("The request cites {alias}, but has no such asset.", alias)
        return words.setdefault(alias, f"{assets[alias].kind} {len(words) + 1}")

    def in_state(alias: str) -> str:
        if alias in words:
            return words[alias]
        in_words(alias)
        placeholder = new_placeholder(assets[alias])
        media[placeholder] = assets[alias]
        return placeholder

    content = substituted(state.content, citation, in_state)
    media = {placeholder: media[placeholder] for placeholder in sorted(media, key=as_text(content).find)}
    shared = set(words)
    groups: dict[tuple[str, ...], dict[str, Question]] = {}  # by the aliases that only these questions cite
    for name, question in state.questions.items():
        cited = _citations(question, citation)
        if cited:
            question = _reworded(question, citation, in_words)
        groups.setdefault(tuple(alias for alias in cited if alias not in shared), {})[name] = question
    states = []
    for own, questions in (groups or {(): {}}).items():
        items = [replace(assets[alias], name=name) for alias, name in zip(own, map(in_words, own), strict=True)]
        states.append(State(content, media, questions).with_media(items, ahead=False))
    unused = [item for alias, item in assets.items() if alias not in words]
    return states, [Message("Nothing cites {name}, so it was left out.", item.name) for item in unused]


def substituted(value: Any, citation: re.Pattern[str], replacement: Callable[[str], str]) -> Any:
    """JSON data with every match in its strings and keys replaced, in reading order."""
    if isinstance(value, str):
        return citation.sub(lambda match: replacement(match[0]), value)
    if isinstance(value, dict):
        return dict(substituted(list(value.items()), citation, replacement))
    if isinstance(value, list | tuple):
        return [substituted(item, citation, replacement) for item in value]
    return value


def _citations(question: Question, citation: re.Pattern[str]) -> list[str]:
    found: dict[str, str] = {}
    substituted(question.texts(), citation, lambda alias: found.setdefault(alias, alias))
    return list(found)


def _reworded(question: Question, citation: re.Pattern[str], in_words: Callable[[str], str]) -> Question:
    """An option's name is how the answer comes back, so it is left alone."""
    instructions = substituted(question.instructions, citation, in_words)
    criteria = question.to_dict().get("criteria")
    if isinstance(criteria, dict):
        criteria = {name: substituted(text, citation, in_words) for name, text in criteria.items()}
    else:
        criteria = substituted(criteria, citation, in_words)
    return parse_question({"type": question.type, "instructions": instructions, "criteria": criteria}, "")
