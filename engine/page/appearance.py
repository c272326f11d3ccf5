"""The page's theme, styles, scripts and words."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gradio as gr

from ..media.folders import APPLE_COPIES, NOT_THEIRS
from ..model import missing_abilities
from ..protocol import Message, limits
from ..render.html import STYLE, render
from ..render.language import CHINESE, ENGLISH, translate
from ..render.words import MAP_CAUTION, VIDEO_MAP
from ..server.browser.form import Form
from ..server.browser.jobs.opened import Opened
from ..server.examples import Example
from ..server.service import Service
from .language import labels

ASSETS = Path(__file__).with_name("assets")
FILES = {path.name: path for path in (STYLE, ASSETS / "page.css", *sorted(ASSETS.glob("*.js")))}  # served as they are
LIVE_FRAMES = 3  # at a time, where each is one of a visitor's few GPU calls
# What the scripts say. They fill the names in braces.
WORDS = {
    "away": Message("The server cannot be reached. Nothing is lost, and the page keeps trying."),
    "failed": Message("The server answered with the status {status}.", "{status}"),
    "tooLarge": Message("{name} is larger than the limit of {limit} MB.", "{name}", "{limit}"),
    "proxyRefused": Message(
        "A proxy in front of the server refused {name} as too large. Raise its limit: in nginx, client_max_body_size.",
        "{name}",
    ),
    "proxyCut": Message(
        "The connection was cut each time that {name} was sent. If a proxy stands in front of the server, raise its "
        "limit on size: in nginx, client_max_body_size.",
        "{name}",
    ),
    "request": Message("this request"),
    "tooMany": Message("That makes {count} files; the limit is {limit}.", "{count}", "{limit}"),
    "onlyOne": Message("This takes one file, and {count} were given.", "{count}"),
    "unreadable": Message("The browser cannot read {name}.", "{name}"),
    "interrupted": Message("An upload was cut short, so {count} did not arrive. Add them again.", "{count}"),
    "uploading": Message("Uploading {done} of {count}…", "{done}", "{count}"),
    "afterUpload": Message("It starts when the files have arrived…"),
    "teaching": Message("Learning from the labels…"),
    "exporting": Message("Exporting…"),
    "asking": Message("Looking…"),
    "stale": Message(
        "Out of date. Changed since these answers: {changes}. Ask again to bring them up to date.", "{changes}"
    ),
    "staleJob": Message("These results are for other files or settings than those above."),
    **{name: shown.name for name, shown in Form.shown().items()},
    "folded": Message("Folded away, and in use: {fields}.", "{fields}"),
    "stateCleared": Message("The state that came with the other pictures was set aside. Undo brings it back."),
    "sharing": Message("Making the link…"),
    "longLink": Message("The task and the questions are too long for a link. Share a result with them instead."),
    "emptyLink": Message("Type a task or a question first."),
    "onlyQuestions": Message("It holds only the task and the questions, and not your state or other settings."),
    "questionLink": Message("Link to these questions"),
    "seenBefore": Message("These are the pictures of the answers above. Ask again to see the present ones."),
    "seenLive": Message("The camera's frames are not kept, so they cannot be shown here."),
    "onlyAddress": Message(
        "Only the picture's address arrived. Copy the picture and paste it here, or save it and drop the file."
    ),
    "badRegion": Message("A region is four whole numbers: x, y, width and height."),
    "regionNumbers": Message("x, y, width, height"),
    "mapNote": MAP_CAUTION,
    "videoMap": VIDEO_MAP,
    "addedAgain": Message("{name} is now there twice. Give each its own region or page.", "{name}"),
    "taskCleared": Message(
        "The example's task was emptied, since this is another picture. Its questions are still there."
    ),
    "converting": Message("This browser cannot play the file as it is, so the server makes a copy…"),
    "converted": Message("This is a small copy without sound. The model reads the original."),
    "unplayable": Message("This browser cannot play the video. The model can still read it."),
    "noMap": Message("The pictures have changed. Ask again to see where the model looked."),
    "model": Message("the model"),
    "comma": Message(", "),
    "copied": Message("Copied"),
    "deleteLink": Message("Delete this link? It will stop working for everyone."),
    "wrongKey": Message("The key in this private link is wrong or cut short, so it cannot delete the link."),
    "deleteJob": Message(
        "Delete this job, with its results and those of its files that no box shows? Your labels and lessons stay."
    ),
    "deleteLabels": Message("Erase all of this browser's labels and lessons? This cannot be undone."),
    "cameraInsecure": Message("Browsers allow the camera only at an address with https or localhost."),
    "cameraRefused": Message("The camera needs your permission. Allow it in the browser's settings for this site."),
    "cameraMissing": Message("No camera was found. Connect one, and try again."),
    "cameraBusy": Message("The camera did not start. Another program may be using it."),
}


def appearance() -> dict[str, Any]:
    """Arguments for Gradio's `launch`. The fonts are the system's own: most themes load theirs from Google."""
    text = [gr.themes.Font("system-ui"), gr.themes.Font("sans-serif")]
    code = [gr.themes.Font("ui-monospace"), gr.themes.Font("monospace")]
    return {
        "theme": gr.themes.Base(primary_hue="teal", neutral_hue="slate", font=text, font_mono=code),
        "i18n": labels(),
        "favicon_path": ASSETS / "icon.svg",
    }


def head(service: Service, opened: Opened | None, examples: Sequence[Example]) -> str:
    """What the scripts are given, as HTML."""
    given = {
        "blank": Form(debias=service.options.debias > 1).model_dump(),
        "folds": {name: shown.fold for name, shown in Form.shown().items() if shown.fold},
        "keepDays": service.options.keep_days,
        "notTheirs": NOT_THEIRS.pattern,
        "appleCopies": APPLE_COPIES,
        "limits": {"bytes": limits.UPLOAD_BYTES, "pictures": limits.MEDIA_ITEMS, "files": limits.PAGE_FILES},
        "opened": opened and {"name": opened.name},
        "en": _in_language(service, opened, examples, ENGLISH),
        "zh": _in_language(service, opened, examples, CHINESE),
    }
    return render("page.head", ENGLISH, given, [name for name in FILES if name.endswith(".js")])


def _in_language(service: Service, opened: Opened | None, examples: Sequence[Example], language: str) -> dict[str, Any]:
    options = service.options
    parts = {
        "header": render("page.header", language, options.title, options.locked),
        "footer": render("page.footer", language, options.keep_days, options.disk_is_temporary, bool(opened)),
        "examples": render("page.examples", language, examples),
        "waiting": render("ask.waiting", language, service.model.warnings, missing_abilities(service.model)),
        "login": render("login.form", language, options.title, not options.auth, True),
        "hint": render("page.hint", language, service.model.name, service.model.device, service.model.dtype),
    }
    for name in ("tray_buttons", "sharing", "undo", "ask_your_own", "back_to_link", "reset", "copy", "labels_hint"):
        parts[name] = render(f"page.{name}", language)
    parts["cleared"] = render("page.undo", language, True)
    parts["camera"] = render("page.camera", language, LIVE_FRAMES if service.model.abilities.on_zero_gpu else None)
    parts["search"] = render("search.form", language) if opened else ""
    parts["export"] = render("search.export_form", language) if opened else ""
    parts["opened"] = render("batch.opened", language, opened.name) if opened else ""
    boxes = {name: render("files.box", language, name) for name in ("files", "video", "labels")}
    parts |= {"empty_tray": render("files.tray", language, []), "delete_link": render("links.delete_button", language)}
    parts["private_link"] = render("links.private_button", language)
    return {"parts": parts, "boxes": boxes, "words": {key: translate(word, language) for key, word in WORDS.items()}}
