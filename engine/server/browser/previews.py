"""A link where no script runs and no browser has a key: pasted into a chat, or in another page's frame."""

import math
import re
from collections.abc import Collection
from urllib.parse import urlsplit

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse

from ...media.decoders import decodes
from ...media.reading import preview
from ...protocol import InputError, Message, message_of
from ...protocol.addresses import is_loopback
from ...protocol.views import parse_region
from ...render import card
from ...render.html import render
from ...render.language import ENGLISH
from ...render.words import title
from ..failures import Refusal
from ..links import NO_LINK, Links
from ..options import ServerOptions
from ..service import Service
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
    jpeg = call.app.state.cards.get(link_id, lambda: _card(read_link(links, link_id), call.app.state.service))
    return Response(jpeg, media_type="image/jpeg")


@decodes
def _card(link: Shared, service: Service) -> bytes:
    side = card.SIZE[0] // math.isqrt(len(link.files) or 1)
    pictures = [preview(one.item, side, one.frames_seen).picture for one in _pictures(link, service)]
    return card.card(
        link.saved.results, pictures, link.saved.shared_from.language if link.saved.shared_from else ENGLISH
    )


def _pictures(link: Shared, service: Service) -> list[Upload]:
    frames = service.model.abilities.largest_input.within(link.saved.form.budget).frames
    return [
        Upload(file.name, path, "", cut_from=parse_region(file.cut_from), frames_seen=frames)
        for file, path in zip(link.files, link.paths, strict=True)
    ]


def link_in(call: Request) -> str:
    """Return the id in the address, without the full stop or bracket that a sentence may have left after it."""
    found = re.match(r"[0-9A-Za-z]*", call.query_params.get("link", ""))
    return found[0] if found else ""


def embedded(call: Request, links: Links, service: Service) -> Response:
    """Return a link's result alone, as a page without scripts."""
    link_id, language = link_in(call), language_of(call)
    headers = {"Cache-Control": "no-store"}
    try:
        link = read_link(links, link_id)
        pictures = [(one.caption, one.preview().uri) for one in _pictures(link, service)]
    except InputError as error:
        return HTMLResponse(
            render("document.refusal", language, service.options.title, message_of(error)), 404, headers
        )
    page = render("document.embedded", language, service.options.title, link_id, link.saved, pictures)
    return HTMLResponse(page, headers=headers)


def tags(call: Request, links: Links, options: ServerOptions, host_names: Collection[str]) -> str:
    """Return a link's preview tags for the page's head."""
    link_id = link_in(call)
    try:
        saved, _ = read_saved(links.get(link_id)[0], Message("The link"))
    except InputError:
        return render("links.no_preview", language_of(call), options.title)
    address, result = _address(call, saved.shared_from, options.root, host_names), saved.result
    language = saved.shared_from.language if saved.shared_from else ENGLISH
    heading = saved.form.used_task or title(*next(iter(result.answers.items())))
    description = card.summary(saved.results, language)
    return render("links.preview", language, options.title, heading, description, address, link_id, card.SIZE)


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
