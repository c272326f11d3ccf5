"""The routes by which Gradio's clients reach `/ask`. Gradio sees no file, path or address in any of them."""

import json
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..protocol import InputError, Message, limits, quote
from ..server.admission import visitor_of
from ..server.body import json_of, multipart_files
from ..server.browser.storage import BrowserFolder, Storage
from ..server.browser.uploads import Upload, find_upload, incoming
from ..server.links import ID

UPLOAD = "/gradio_api/upload"
CALLS = re.compile(r"/gradio_api/(queue/join|call(/v2)?/ask/?|mcp/?|mcp/http/?)")
RESULTS = re.compile(r"/gradio_api/(queue/data|call(/v2)?/ask/\w+|mcp/?|mcp/http/?|mcp/schema)")
ARGUMENTS = ("picture", "task", "questions")
NOT_UPLOADED = Message(
    "This server reads only what you upload, and each upload serves one call. Give handle_file a file on your own "
    "machine, or send a data: URI. A path on the server or an address is never opened."
)


def is_for_ask(method: str, path: str) -> bool:
    if method == "POST":
        return path == UPLOAD or bool(CALLS.fullmatch(path))
    return method == "GET" and bool(RESULTS.fullmatch(path))


class Uploads:
    """Files that wait for their call. They count towards their visitor's share of the disk, as the page's do."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    def add(self, body: bytes, content_type: str, address: str | None) -> list[str]:
        """Store a multipart body's files, and return the random name by which a call may use each."""
        tokens = []
        for name, content in multipart_files(body, content_type):
            token = secrets.token_hex(16)
            with incoming(self._storage, self._folder(token, visitor_of(address)), name) as file:
                file.write(content)
                file.finish(upload_id=token)
            tokens.append(token)
        return tokens

    @contextmanager
    def taken(self, token: str) -> Iterator[Upload]:
        """Yield an upload, and then delete it."""
        own = self._folder(token)
        upload = find_upload(own, token) if ID.fullmatch(token) else None
        if upload is None:
            raise InputError(NOT_UPLOADED)
        try:
            yield upload
        finally:
            self._storage.remove(own, [own.folder("uploads", token)])
            shutil.rmtree(own.root, ignore_errors=True)

    def _folder(self, token: str, visitor: str = "") -> BrowserFolder:
        return self._storage.of_browser(f"gradio {token}", visitor)  # no browser's key has a space


def with_plain_arguments(path: str, body: bytes) -> bytes:
    """Return a call's body with text for each argument, and without the keys that `/ask` has no use for."""
    content = json_of(body)
    if not isinstance(content, dict):
        raise InputError("The body must be a JSON object.")
    if "/mcp" in path:
        parameters = content.get("params")
        if isinstance(parameters, dict) and isinstance(parameters.get("arguments"), dict):
            parameters["arguments"] = _plain(parameters["arguments"])
    elif "/v2/" in path:
        content = _plain(content)
    elif isinstance(content.get("data"), list) and len(content["data"]) == len(ARGUMENTS):
        data = list(_plain(dict(zip(ARGUMENTS, content["data"], strict=True))).values())
        content = {"data": data, "fn_index": 0, "session_hash": content.get("session_hash")}
    else:
        raise InputError('"data" must list the picture, the task and the questions.')
    return json.dumps(content).encode()


def _plain(arguments: dict[str, Any]) -> dict[str, str]:
    if isinstance(file := arguments.get("picture"), dict):
        arguments = arguments | {"picture": file.get("path") or file.get("url") or "a file without a path"}
    for name, value in arguments.items():
        if name not in ARGUMENTS:
            raise InputError("/ask takes picture, task and questions, and not {name}.", quote(name))
        if not isinstance(value, str | None):
            raise InputError("{name} must be text. Give the questions one to a line.", quote(name))
    limits.check_text({name: arguments.get(name) for name in ARGUMENTS[1:]}, limits.TEXT_BYTES)
    return {name: value or "" for name, value in {"picture": "", **arguments}.items()}
