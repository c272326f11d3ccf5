"""What a chat shows of a link that is pasted into it. Its fetcher runs no script and has no browser's key."""

from collections.abc import Collection
from urllib.parse import urlsplit

from fastapi import APIRouter, Request, Response

from ...media.decoders import decodes
from ...media.reading import preview
from ...protocol import InputError, Message
from ...protocol.addresses import is_loopback
from ...render import card
from ...render.html import render
from ...render.language import ENGLISH
from ...render.words import title
from ..failures import Refusal
from ..links import NO_LINK, Links
from .calls import PageRoute, host_of, language_of
from .saved import SharedFrom, read_saved
from .shared_copies import Shared, read_link
from .uploads import Upload

CARDS_BYTES = 16 * 2**20

router = APIRouter(route_class=PageRoute)


@router.get("/previews/{link_id}.jpg")
def picture(call: Request, link_id: str) -> Response:
    links: Links = call.app.state.links
    if not links.has(link_id):
        raise Refusal(404, NO_LINK)
    jpeg = call.app.state.cards.get(link_id, lambda: _card(read_link(links, link_id)))
    return Response(jpeg, media_type="image/jpeg")


@decodes
def _card(link: Shared) -> bytes:
    saved, files, paths = link
    first = Upload(files[0].name, paths[0], "") if files else None
    shown = preview(first.item, card.SIZE[0]).picture if first else None
    return card.card(saved.result, shown, saved.shared_from.language if saved.shared_from else ENGLISH)


def tags(call: Request, links: Links, root: str, host_names: Collection[str]) -> str:
    """Return a link's preview tags for the page's head.

    `root` is the path that a proxy serves us under, if that was given.
    """
    link_id = call.query_params.get("link", "")
    try:
        saved, _ = read_saved(links.get(link_id)[0], Message("The link"))
    except InputError:
        return render("links.no_preview", language_of(call))
    address, result = _address(call, saved.shared_from, root, host_names), saved.result
    language = saved.shared_from.language if saved.shared_from else ENGLISH
    heading = saved.form.task.strip() or title(*next(iter(result.answers.items())))
    return render("links.preview", language, heading, card.summary(result, language), address, link_id, card.SIZE)


def _address(call: Request, shared_from: SharedFrom | None, root: str, host_names: Collection[str]) -> str:
    """Return the page's address.

    Behind a proxy only a browser knows the page's address, so the maker's counts for whoever comes the same way.
    """
    host = host_of(call)
    if shared_from and shared_from.host == host:
        made = urlsplit(shared_from.address)
        names = {urlsplit(f"//{name}").hostname for name in (host, *host_names)}
        if made.scheme in ("http", "https") and (made.hostname in names or is_loopback(made.hostname or "")):
            return shared_from.address
    is_secure = call.headers.get("x-forwarded-proto", call.url.scheme).startswith("https")
    return f"{'https' if is_secure else 'http'}://{host}{root}/"
