"""A request's body: received, decompressed and parsed, each within a bound."""

import asyncio
import gzip
import io
import sys
import zlib
from collections.abc import Mapping
from typing import Any

from python_multipart.multipart import MultipartParser, parse_options_header
from starlette.requests import ClientDisconnect, Request

from ..protocol import limits
from ..protocol.errors import InputError, quote
from ..protocol.files import parse_json
from .service import Refusal

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# A body must arrive within this grace, plus a second for each of these bytes that it has brought.
GRACE_SECONDS, SLOWEST_BYTES_A_SECOND = 10.0, 32 * 1024
OPENERS: dict[str, Any] = {"gzip": gzip.open, "x-gzip": gzip.open, "zstd": zstd.open}
MOST_PARTS = 2 * limits.MEDIA_ITEMS


async def receive_body(request: Request, limit: int = limits.BODY_BYTES) -> bytes:
    declared = request.headers.get("content-length", "")
    _check_size(int(declared) if declared.isdecimal() else 0, limit, "The body")
    body, clock = io.BytesIO(), asyncio.get_running_loop().time
    start = clock()
    try:
        async with asyncio.timeout(GRACE_SECONDS) as deadline:
            async for chunk in request.stream():
                _check_size(body.tell() + len(chunk), limit, "The body")
                body.write(chunk)
                deadline.reschedule(min(clock(), start + body.tell() / SLOWEST_BYTES_A_SECOND) + GRACE_SECONDS)
    except TimeoutError:
        raise Refusal(408, f"The body stopped coming, or came too slowly, after {body.tell():,} bytes.") from None
    except ClientDisconnect:
        raise Refusal(499, "The caller left.") from None
    return body.getvalue()


def parse_body(body: bytes, headers: Mapping[str, str]) -> tuple[Any, dict[str, bytes]]:
    """The JSON, and the other parts if the body is multipart."""
    body = _decompressed(body, headers.get("content-encoding", "").strip().lower())
    kind, parameters = parse_options_header(headers.get("content-type", ""))
    if kind.lower() != b"multipart/form-data":
        return json_of(body), {}
    parts = _parts(body, parameters.get(b"boundary", b""))
    if "request" not in parts:
        raise InputError('A multipart body needs a part named "request" that holds the JSON.')
    return json_of(parts.pop("request")), parts


def json_of(data: bytes) -> Any:
    # 64 MB of "[]," would take gigabytes as Python objects. Text within its own limit cannot have this many marks.
    if sum(map(data.count, (b",", b"[", b"{"))) > limits.TEXT_BYTES + 10**5:
        raise InputError(f"The body takes the request's text over the limit of {limits.TEXT_BYTES // 2**20} MB.")
    try:
        return parse_json(data.decode("utf-8-sig"), "The body")
    except UnicodeDecodeError as error:
        raise InputError(f"The body is not UTF-8 at byte {error.start:,}.") from None


def _decompressed(body: bytes, encoding: str) -> bytes:
    if encoding in ("", "identity"):
        return body
    if encoding not in OPENERS:
        raise Refusal(415, f"The Content-Encoding {quote(encoding)} is not supported. Use zstd, gzip or none.")
    try:
        with OPENERS[encoding](io.BytesIO(body)) as stream:
            body = stream.read(limits.BODY_BYTES + 1)
    except (OSError, EOFError, zlib.error, zstd.ZstdError):
        raise InputError(f"The body is not valid {encoding}, or is cut short.") from None
    _check_size(len(body), limits.BODY_BYTES, "The decompressed body")
    return body


def _parts(body: bytes, boundary: bytes) -> dict[str, bytes]:
    """Starlette's own parser would decode a part that has no file name as text."""
    parts: dict[str, bytes] = {}
    field, value, content = bytearray(), bytearray(), bytearray()
    names: list[str] = []
    ended: list[bool] = []

    def end_header() -> None:
        if field.lower() == b"content-disposition":
            names.append(parse_options_header(bytes(value))[1].get(b"name", b"").decode(errors="replace"))
        field.clear()
        value.clear()

    def end_part() -> None:
        name = names.pop() if names else ""
        if name in parts:
            raise InputError(f"The multipart body has the part {quote(name)} twice.")
        parts[name] = bytes(content)
        content.clear()
        limits.check_count(len(parts), MOST_PARTS, "The multipart body", "or more parts")

    callbacks: Any = {
        "on_header_field": lambda data, start, end: field.extend(data[start:end]),
        "on_header_value": lambda data, start, end: value.extend(data[start:end]),
        "on_part_data": lambda data, start, end: content.extend(data[start:end]),
        "on_header_end": end_header,
        "on_part_end": end_part,
        "on_end": lambda: ended.append(True),
    }
    try:
        if boundary:
            MultipartParser(boundary, callbacks).write(body)
    except InputError:
        raise
    except ValueError:
        ended.clear()
    if not ended:
        raise InputError("The multipart body is malformed, is cut short, or has no boundary in its Content-Type.")
    return parts


def _check_size(size: int, limit: int, name: str) -> None:
    if size > limit:
        raise Refusal(413, f"{name} is larger than the limit of {limit // 2**20} MB.")
