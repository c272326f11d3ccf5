"""Sending, listing, fetching and removing a browser's files."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse

from ...media.player import playable
from ...protocol import InputError, Message, limits
from ..body import arriving, declared_size
from .calls import CurrentBrowser, PageRoute
from .form import UploadRef
from .sending import Download
from .uploads import incoming

router = APIRouter(route_class=PageRoute)


@router.post("/hello")
def hello() -> dict[str, Any]:
    """Do nothing. A page that opens learns from it whether its calls are let through."""
    return {}


@router.get("/room")
def room(browser: CurrentBrowser, nbytes: int) -> dict[str, Any]:
    """Check that an upload will fit.

    A browser hears an upload's refusal only once it has sent it all, so it asks first.
    """
    browser.storage.check_room(browser.own, nbytes)
    return {}


@router.post("/upload")
async def upload(call: Request, browser: CurrentBrowser, name: str, for_tray: bool = False) -> UploadRef:
    """The body is the file. One for the tray has to be a picture or a video; a job gives any other its error."""
    await run_in_threadpool(browser.storage.check_room, browser.own, declared_size(call))
    with incoming(browser.storage, browser.own, name) as file:
        async for chunk in arriving(call):
            await run_in_threadpool(file.write, chunk)
        stored = await run_in_threadpool(file.finish)
    reference = UploadRef(id=stored.id, name=stored.name)
    if for_tray:
        try:
            await run_in_threadpool(lambda: browser.uploads([reference])[0].preview())
        except InputError:
            browser.storage.remove(browser.own, [browser.own.folder("uploads", stored.id)])
            raise
    return reference


@router.post("/files/{shown_as}")
def files(
    browser: CurrentBrowser, shown_as: Literal["tray", "list"], files: list[UploadRef], budget: int | None = None
) -> dict[str, Any]:
    if shown_as == "tray":
        limits.check_media_count(len(files))
    limits.check_count(len(files), 10 * limits.PAGE_FILES, Message("The job"), Message("files"))
    return {"html": browser.render(f"files.{shown_as}", browser.look_up(files, budget))}


@router.get("/uploads/{upload_id}")
def original(browser: CurrentBrowser, upload_id: str, name: str = "") -> FileResponse:
    (found,) = browser.uploads([UploadRef(id=upload_id, name=name)])
    return FileResponse(found.path, media_type="application/octet-stream", filename=name or found.path.name)


@router.get("/uploads/{upload_id}/playable")
def copy_to_play(browser: CurrentBrowser, upload_id: str) -> Response:
    (found,) = browser.uploads([UploadRef(id=upload_id, name="")])
    return Download([playable(found.item)], "video/mp4")


@router.post("/forget")
def forget(browser: CurrentBrowser, ids: Annotated[list[str], Body()]) -> dict[str, Any]:
    """Delete these uploads and results."""
    folders = [browser.own.folder(kind, entry) for kind in ("uploads", "results") for entry in ids]
    browser.storage.remove(browser.own, folders)
    return {}


@router.post("/release")
def release(browser: CurrentBrowser, ids: Annotated[list[str], Body()]) -> dict[str, Any]:
    """Release uploads that would be forgotten, had another tab not held them when it was last heard of."""
    browser.storage.release(browser.own, ids)
    return {}
