"""Large replies, which wait on disk and not in memory while a slow connection takes them."""

import asyncio
import os
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from starlette.responses import StreamingResponse
from starlette.types import Message, Receive, Scope, Send

CHUNK_BYTES = 2**18
STALL_SECONDS = 60  # after which a reader who takes nothing is cut off


class Download(StreamingResponse):
    """Its file has no name, so not even a kill leaves it behind. It is never shown as a page of ours."""

    def __init__(self, parts: Iterable[bytes], media_type: str = "application/octet-stream") -> None:
        self._file = tempfile.SpooledTemporaryFile(CHUNK_BYTES)  # noqa: SIM115 (it is closed once it has been sent)
        for part in parts:
            self._file.write(part)
        headers = {"Content-Disposition": "attachment", "Content-Length": str(self._file.seek(0, os.SEEK_END))}
        self._file.seek(0)
        super().__init__(iter(partial(self._file.read, CHUNK_BYTES), b""), headers=headers, media_type=media_type)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_in_time(message: Message) -> None:
            async with asyncio.timeout(STALL_SECONDS):
                await send(message)

        with self._file, suppress(TimeoutError):
            await super().__call__(scope, receive, send_in_time)
