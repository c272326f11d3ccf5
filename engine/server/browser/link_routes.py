"""A result as a link or a file, and a file as a result again."""

from contextlib import suppress
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from fastapi import APIRouter, Body, Request, Response

from ...media.decoders import copies
from ...protocol import InputError, Message
from ...protocol.addresses import is_loopback
from ..links import Link, Maker, cause_of, not_shared
from . import downloads
from .ask_routes import shown
from .browser import OF_A_LINK, Browser
from .calls import CurrentBrowser, PageRoute, host_of
from .form import UploadRef
from .saved import SavedResult, SharedFrom, read_saved
from .shared_copies import shared_copies

FORMATS = {"html": downloads.as_html, "csv": downloads.as_csv, "json": downloads.as_json}
Text = Annotated[str, Body()]
Key = Annotated[str, Body(pattern="^[0-9a-f]{32}$")]

router = APIRouter(route_class=PageRoute)


@router.post("/links/add")
def share(
    call: Request,
    browser: CurrentBrowser,
    result: Text,
    key: Key,
    address: Annotated[str, Body(max_length=2000)],
    looking: Annotated[str | None, Body()] = None,
) -> dict[str, Any]:
    """Make a link to a result.

    The browser makes the key, and the key names the link. So a second press, or a retry, gives the same link.
    """
    saved, opened = browser.result(result), OF_A_LINK.fullmatch(result)
    if looking in (saved.result.jevlens.looked or {}):
        saved = saved._replace(looking=looking)
    link = Link(opened[1], "") if opened else Link.of(key)
    if not opened and not browser.links.has(link.id):
        origin = SharedFrom(address=address, host=host_of(call)[:2000], language=browser.language)  # type: ignore[arg-type]
        try:
            _store_link(browser, saved, key, origin)
        except OSError as error:
            raise not_shared(cause_of(error)) from error
    return _offered(browser, link, address)


@router.post("/links/find")
def find(browser: CurrentBrowser, key: Key, address: Text) -> dict[str, Any]:
    link = Link.of(key)
    return _offered(browser, link, address) if browser.links.has(link.id) else {}


@router.post("/links/check-key")
def check_key(browser: CurrentBrowser, link: Text, key: Text) -> dict[str, Any]:
    return {"isRight": browser.links.has(link) and browser.links.is_key_right(Link(link, key))}


@router.post("/links/list")
def listed(browser: CurrentBrowser, ids: Annotated[list[str], Body(max_length=10_000)]) -> dict[str, Any]:
    rows = []
    for link_id in ids:
        with suppress(InputError):  # deleted from another browser
            saved, files = read_saved(browser.links.get(link_id)[0], Message("The link"))
            rows.append((browser.links.created(link_id), link_id, saved, files))
    return {"html": browser.render("links.listed", sorted(rows, key=lambda row: row[0], reverse=True))}


@router.post("/links/delete")
def delete(browser: CurrentBrowser, link: Text, key: Text) -> dict[str, Any]:
    if browser.links.has(link):
        browser.links.delete(Link(link, key))
    return {"html": browser.render("links.deleted")}


@router.get("/results/{result_id}/{kind}")
def download(browser: CurrentBrowser, result_id: str, kind: Literal["html", "csv", "json"]) -> Response:
    try:
        return FORMATS[kind](browser, browser.result(result_id))
    except OSError as error:
        raise InputError("The file cannot be made: {cause}.", cause_of(error)) from error


@router.post("/open")
def open_file(browser: CurrentBrowser, file: UploadRef) -> dict[str, Any]:
    saved = downloads.open_json(browser, *browser.uploads([file]))
    return shown(browser, browser.keep(saved), saved)


@copies
def _store_link(browser: Browser, saved: SavedResult, key: str, origin: SharedFrom) -> None:
    if browser.links.has(Link.of(key).id):  # the call was sent again while it waited for its turn
        return
    maker = Maker(browser.own.root.name, browser.own.visitor, browser.service.options.is_reached_by_others)
    with shared_copies(saved, browser.pictures(saved.form), browser.service.model.abilities.largest_input) as shared:
        browser.links.add(shared.saved.to_json(shared.files, origin), shared.paths, key, maker)


def _offered(browser: Browser, link: Link, address: str) -> dict[str, Any]:
    is_local, is_temporary = is_loopback(urlsplit(address).hostname or ""), browser.service.options.disk_is_temporary
    return {
        "id": link.id,
        "key": link.key,
        "html": browser.render("links.offer", link, address, is_temporary, is_local),
    }
