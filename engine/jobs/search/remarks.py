"""What a search says of itself: how much the model saw, and how far its matches can be trusted."""

from ...media.folders import cloud_note
from ...protocol import Message, joined
from .run import Search


def summary(search: Search) -> Message:
    in_cloud = search.pictures.undownloaded
    return joined([_counts(search), cloud_note(in_cloud)]) if in_cloud else _counts(search)


def _counts(search: Search) -> Message:
    if search.unseen:
        return Message(
            "Matches: {matches:,}. The model saw {seen:,} of {files:,} pictures and did not see {unseen:,}, "
            "among which there may be more. It can also be wrong.",
            search.match_count,
            search.seen,
            search.pictures.count,
            search.unseen,
        )
    return Message(
        "Matches: {matches:,}. The model saw {seen:,} of {files:,} pictures. It can be wrong either way.",
        search.match_count,
        search.seen,
        search.pictures.count,
    )


def doubts(search: Search) -> list[Message]:
    order, found = search.order, []
    if order and order.is_no_help and search.unseen:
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
    if order and order.many_match_at_random:
        found.append(
            Message(
                "The model said yes to {matched} of {random} pictures picked at random. Unless that many really match, "
                "it says yes too readily. To teach it, label some matches on the page that jevlens open serves.",
                order.at_random.matched,
                order.at_random.asked,
            )
        )
    return found
