"""What a search says of itself: how much the model saw, and how far its matches can be trusted."""

import re
from collections.abc import Sequence

from ...media.folders import cloud_note
from ...protocol import Message, as_entry, joined, quote
from ...store import labels
from ...store.facts import Column
from ...store.store import Store
from .order import Order


def summary(matches: int, unsure: int, seen: int, files: int, unseen: int, undownloaded: int) -> Message:
    if unseen:
        counts = Message(
            "Matches: {matches:,}. The model saw {seen:,} of {files:,} pictures and did not see {unseen:,}, "
            "among which there may be more. It can also be wrong.",
            matches,
            seen,
            files,
            unseen,
        )
    else:
        counts = Message(
            "Matches: {matches:,}. The model saw {seen:,} of {files:,} pictures. It can be wrong either way.",
            matches,
            seen,
            files,
        )
    apart = Message("Unsure: {count:,}. The model said yes to those, and the evidence does not bear it out.", unsure)
    return joined([counts, apart if unsure else "", cloud_note(undownloaded) if undownloaded else ""])


def doubts(order: Order, unseen: int, is_corrected: bool) -> list[Message]:
    """`is_corrected` says that the evidence or labels already keep the model's false yeses out."""
    found = []
    if order.is_no_help and unseen:
        found.append(
            Message(
                "The index is no help here: {matched} of its {chosen} choices matched, and {lucky} of {random} "
                "pictures picked at random. It cannot see counts, small print or the like, "
                "so the pictures that were not asked about probably hold matches too.",
                order.chosen.matched,
                order.chosen.asked,
                order.at_random.matched,
                order.at_random.asked,
            )
        )
    if order.many_match_at_random and not is_corrected:
        found.append(
            Message(
                "The model said yes to {matched} of {random} pictures picked at random. Unless that many really match, "
                "it says yes too readily. To correct it, label some matches: jevlens label, or jevlens open.",
                order.at_random.matched,
                order.at_random.asked,
            )
        )
    return found


def about_labels(store: Store, columns: Sequence[Column], labelled: int) -> tuple[list[Message], list[Message]]:
    """Return notes on the labels and lessons that count, and warnings of labels that nearly do."""
    notes = [Message("Your labels that count: {count:,}.", labelled)] if labelled else []
    if any(column.lesson for column in columns):
        notes.append(Message("What was taught for this is used too."))
    asked = {as_entry(column.question.instructions) for column in columns}
    others = {as_entry(question.get("instructions")) for _, question in labels.labelled_questions(store.work)}
    others = {text for text in others if _folded(text) not in map(_folded, asked)}
    nearly = sorted(text for text in others if _letters(text) in map(_letters, asked))
    return notes, [
        Message("Your labels for {text} count only for exactly that wording.", quote(text, 200)) for text in nearly
    ]


def _letters(text: str) -> str:
    return re.sub(r"\W", "", text.casefold())


def _folded(text: str) -> list[str]:
    return text.casefold().split()
