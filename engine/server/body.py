"""A request's body: received, decompressed and parsed, each within a bound."""

import asyncio
import gzip
import io
import sys
import threading
import time
import zlib
from collections.abc import AsyncIterator, Callable, Mapping
from typing import Any

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import Field, FormParser, parse_options_header
from starlette.requests import ClientDisconnect, Request

from ..protocol import Cancelled, InputError, Message, limits, quote
from ..protocol.files import parse_json
from .failures import Refusal

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# A body must arrive within this grace, plus a second for each of these bytes that it has brought.
GRACE_SECONDS, SLOWEST_BYTES_A_SECOND = 10.0, 32 * 1024
OPENERS: dict[str, Any] = {"gzip": gzip.open, "x-gzip": gzip.open, "zstd": zstd.open}
OBJECT_BYTES = 32  # for each mark that opens or divides objects
MOST_PARTS = 2 * limits.MEDIA_ITEMS
BODY = Message("The body")

Charge = Callable[[int], object]  # is told of more bytes that are held, and may refuse them


async def receive_body(request: Request, limit: int, charge: Charge = int) -> bytes:
    expected = declared_size(request)
    _check_size(expected, limit, BODY)
    charge(expected)
    body = io.BytesIO()
    async for chunk in arriving(request):
        _check_size(body.tell() + len(chunk), limit, BODY)
        charge(0 if expected else len(chunk))
        body.write(chunk)
    return body.getvalue()


def declared_size(request: Request) -> int:
    declared = request.headers.get("content-length", "")
    return int(declared) if declared.isdecimal() else 0


async def arriving(request: Request) -> AsyncIterator[bytes]:
    """The body's chunks, unless they stall. The time that the caller spends on each is not held against the sender."""
    chunks, count, waited = request.stream(), 0, 0.0
    while True:
        began, allowed = time.monotonic(), GRACE_SECONDS + min(0, count / SLOWEST_BYTES_A_SECOND - waited)
        try:
            async with asyncio.timeout(allowed):
                chunk = await anext(chunks, None)
        except TimeoutError:
            raise Refusal(408, "The body stopped coming, or came too slowly, after {count:,} bytes.", count) from None
        except ClientDisconnect:
            raise Cancelled from None
        if chunk is None:
            return
        count += len(chunk)
        waited += time.monotonic() - began
        yield chunk


def parsed_size(data: bytes) -> int:
    """About how many more bytes this JSON takes as Python objects. 64 MB of "[]," would take gigabytes."""
    return OBJECT_BYTES * sum(map(data.count, (b",", b"[", b"{")))


def parse_body(body: bytes, headers: Mapping[str, str], charge: Charge) -> tuple[Any, dict[str, bytes]]:
    """The JSON, and the other parts if the body is multipart."""
    encoding = headers.get("content-encoding", "").strip().lower()
    if encoding not in ("", "identity"):
        body = _decompressed(body, encoding)
        charge(len(body))
    kind, parameters = parse_options_header(headers.get("content-type", ""))
    if kind.lower() != b"multipart/form-data":
        return json_of(body), {}
    parts: dict[str, bytes] = {}
    for name, _, content in _parts(body, parameters.get(b"boundary", b"")):
        if name in parts:
            raise InputError("The multipart body has the part {name} twice.", quote(name))
        parts[name] = content
    if "request" not in parts:
        raise InputError('A multipart body needs a part named "request" that holds the JSON.')
    return json_of(parts.pop("request")), parts


def multipart_files(body: bytes, content_type: str) -> list[tuple[str, bytes]]:
    """Return the file name and the content of each part."""
    _, parameters = parse_options_header(content_type)
    return [(file_name, content) for _, file_name, content in _parts(body, parameters.get(b"boundary", b""))]


def json_of(data: bytes) -> Any:
    if parsed_size(data) > OBJECT_BYTES * (limits.TEXT_BYTES + 10**5):  # which text within its own limit cannot
        raise InputError("The body takes the request's text over the limit of {limit} MB.", limits.TEXT_BYTES // 2**20)
    try:
        return parse_json(data.decode("utf-8-sig"), BODY)
    except UnicodeDecodeError as error:
        raise InputError("The body is not UTF-8 at byte {start:,}.", error.start) from None


def _decompressed(body: bytes, encoding: str) -> bytes:
    if encoding not in OPENERS:
        raise Refusal(415, "The Content-Encoding {encoding} is not supported. Use zstd, gzip or none.", quote(encoding))
    try:
        with OPENERS[encoding](io.BytesIO(body)) as stream:
            body = stream.read(limits.BODY_BYTES + 1)
    except (OSError, EOFError, zlib.error, zstd.ZstdError):
        raise InputError("The body is not valid {encoding}, or is cut short.", encoding) from None
    _check_size(len(body), limits.BODY_BYTES, Message("The decompressed body"))
    return body


def _parts(body: bytes, boundary: bytes) -> list[tuple[str, str, bytes]]:
    """Return each part's name, file name and content. Starlette would decode a part with no file name as text."""
    parts: list[tuple[str, str, bytes]] = []
    ended = threading.Event()

    def add(part: Any) -> None:
        name = part.field_name.decode(errors="replace")
        if isinstance(part, Field):
            parts.append((name, "", part.value or b""))
        else:
            parts.append((name, (part.file_name or b"").decode(errors="replace"), part.file_object.getvalue()))
        limits.check_count(len(parts), MOST_PARTS, Message("The multipart body"), Message("or more parts"))

    in_memory = {"MAX_MEMORY_FILE_SIZE": limits.BODY_BYTES, "MAX_FIELD_SIZE": limits.BODY_BYTES}
    try:
        FormParser("multipart/form-data", add, add, ended.set, boundary or None, config=in_memory).write(body)
    except FormParserError:
        ended.clear()
    if not ended.is_set():
        raise InputError("The multipart body is malformed, is cut short, or has no boundary in its Content-Type.")
    return parts


def _check_size(size: int, limit: int, name: str) -> None:
    if size > limit:
        raise Refusal(413, "{name} is larger than the limit of {limit} MB.", name, limit // 2**20)
