"""The official SDK's `assets` and Ollama's `images`, turned into pictures that the state cites once each.

OneJev was trained on pictures inside the state, once each, but an asset may be cited anywhere, and many times.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from . import limits
from .attachments import from_base64
from .errors import InputError, quote
from .types import MediaItem, Option, Question, Request, as_text, new_placeholder, with_entries

SDK_PLACEHOLDER = re.compile(r"<image:[0-9a-f]{32}>")


def add_images(request: Request, images: Any) -> Request:
    """They go ahead of the state."""
    if not isinstance(images, list | tuple) or not all(isinstance(image, str | bytes) for image in images):
        raise InputError('"images" must be a list of pictures in base64.')
    limits.check_count(len(images), limits.MEDIA_ITEMS, "The request", "media items")
    media = {}
    for number, image in enumerate(images, 1):
        item = MediaItem(from_base64(image, f"image {number}") if isinstance(image, str) else image, f"image {number}")
        media[new_placeholder(item)] = item
    entries = {item.name: placeholder for placeholder, item in media.items()}
    return replace(request, state=with_entries(request.state, entries, ahead=True), media={**media, **request.media})


def add_assets(request: Request, assets: Any, parts: Mapping[str, bytes]) -> Request:
    """`parts` are those of a multipart body."""
    if not isinstance(assets, Mapping) or not all(isinstance(alias, str) and alias for alias in assets):
        raise InputError('"assets" must be an object from each placeholder to its picture.')
    limits.check_count(len(assets) + len(request.media), limits.MEDIA_ITEMS, "The request", "media items")
    limits.check_text({"An asset's placeholder": list(assets)})
    items = {alias: _item(asset, f"asset {quote(alias, 50)}", parts) for alias, asset in assets.items()}
    placeholders = {alias: new_placeholder(item) for alias, item in items.items()}
    aliases = [*map(re.escape, sorted(items, key=len, reverse=True)), SDK_PLACEHOLDER.pattern]
    citation = re.compile("|".join(aliases))
    seen: list[str] = []

    def in_words(alias: str) -> str:
        if alias not in items:
            raise InputError(f"The request cites {alias}, but has no such asset.")
        seen.extend([] if alias in seen else [alias])
        return f"{items[alias].kind} {seen.index(alias) + 1}"

    def in_state(alias: str) -> str:
        first, words = alias not in seen, in_words(alias)
        return placeholders[alias] if first else words

    state = substitute(request.state, citation, in_state)
    media = {**request.media, **{placeholders[alias]: items[alias] for alias in seen}}
    in_order = sorted(media, key=as_text(state).find)
    questions, own_media = {}, {}
    for name, question in request.questions.items():
        cited: list[str] = []
        substitute(question.texts(), citation, lambda alias, cited=cited: cited.append(alias) or "")  # type: ignore[misc]
        questions[name] = _reworded(question, citation, in_words)
        if own := [alias for alias in dict.fromkeys(cited) if placeholders[alias] not in media]:
            own_media[name] = {placeholders[alias]: replace(items[alias], name=in_words(alias)) for alias in own}
    unused = [f"Nothing cites {item.name}, so it was left out." for alias, item in items.items() if alias not in seen]
    return Request(state, questions, {p: media[p] for p in in_order}, (*request.warnings, *unused), own_media)


def substitute(value: Any, pattern: re.Pattern[str], replacement: Callable[[str], str]) -> Any:
    """JSON data with every match in its strings and keys replaced, in reading order."""
    if isinstance(value, str):
        return pattern.sub(lambda match: replacement(match[0]), value)
    if isinstance(value, dict):
        return dict(substitute(list(value.items()), pattern, replacement))
    if isinstance(value, list | tuple):
        return [substitute(item, pattern, replacement) for item in value]
    return value


def _reworded(question: Question, citation: re.Pattern[str], in_words: Callable[[str], str]) -> Question:
    """An option's name is how the answer comes back, so it is left alone."""
    instructions = substitute(question.instructions, citation, in_words)
    options = tuple(Option(o.name, substitute(o.description, citation, in_words)) for o in question.options)
    return Question(question.kind, instructions, options)


def _item(asset: Any, name: str, parts: Mapping[str, bytes]) -> MediaItem:
    if not isinstance(asset, Mapping) or asset.get("type") not in ("image", "video"):
        raise InputError(f'The {name} must be an object whose "type" is "image" or "video".')
    if isinstance(data := asset.get("data_base64"), str):
        return MediaItem(from_base64(data, name), name, asset["type"])
    if not isinstance(part := asset.get("part"), str):
        raise InputError(f'The {name} needs "data_base64", or the name of a "part" of a multipart body.')
    if part not in parts:
        raise InputError(f"The {name} is in the part {quote(part)}, which the body does not have.")
    return MediaItem(parts[part], name, asset["type"])
