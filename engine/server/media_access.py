"""The files and addresses that a caller's request may name."""

import asyncio
import io
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import httpx

from ..protocol import InputError, limits, quote
from ..protocol.attachments import as_on_disk, is_address
from .body import Charge

FETCH_SECONDS, REDIRECTS = 20.0, 5


def file_under(root: Path, reference: str) -> Path:
    """`root` has its links resolved."""
    with suppress(OSError, ValueError, RuntimeError):
        path = as_on_disk(root / reference).resolve()
        if path.is_relative_to(root) and path.is_file():
            return path
    # One message for all, so that nobody learns what exists outside.
    raise InputError("There is no file {reference} under this server's media root.", quote(reference))


class MediaAccess:
    """For one request: all its downloads share one allowance of bytes and of time."""

    def __init__(self, root: Path | None, hosts: Sequence[str], charge: Charge) -> None:
        self._root, self._hosts = root and root.resolve(), {host.lower() for host in hosts}
        self._charge = charge
        self._bytes_left, self._deadline = limits.BODY_BYTES, time.monotonic() + FETCH_SECONDS

    def __call__(self, reference: str) -> Path | bytes:
        if not is_address(reference):
            return self._file(reference)
        try:
            return asyncio.run(asyncio.wait_for(self._fetch(httpx.URL(reference)), self._deadline - time.monotonic()))
        except TimeoutError:
            raise InputError(
                "Fetching {reference} passed the limit of {limit:g} s.", quote(reference), FETCH_SECONDS
            ) from None
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError, OverflowError) as error:
            raise InputError("Cannot fetch {reference}: {kind}.", quote(reference), type(error).__name__) from None

    def _file(self, reference: str) -> Path:
        if self._root is None:
            raise InputError(
                "{reference} is a path, and this server has no --media-root. Send the file itself.", quote(reference)
            )
        return file_under(self._root, reference)

    async def _fetch(self, url: httpx.URL) -> bytes:
        self._check(url)
        async with httpx.AsyncClient(timeout=None, trust_env=False, headers={"Accept-Encoding": "identity"}) as client:
            for _ in range(REDIRECTS + 1):
                async with client.stream("GET", url) as response:
                    if not response.has_redirect_location:
                        return await self._content(response)
                    url = url.join(response.headers["location"])
                    self._check(url)
        raise InputError("{url} came after more than {redirects} redirects.", quote(url), REDIRECTS)

    def _check(self, url: httpx.URL) -> None:
        """A host that is named without a port is allowed on any."""
        port = url.port or {"http": 80, "https": 443}.get(url.scheme)
        names = {url.host, f"{url.host}:{port}", f"[{url.host}]", f"[{url.host}]:{port}"}
        if url.scheme not in ("http", "https") or not names & self._hosts:
            raise InputError(
                "{url} is not on a host that this server's --allow-url-host names. Send the file itself.", quote(url)
            )

    async def _content(self, response: httpx.Response) -> bytes:
        if response.status_code != 200:
            raise InputError("Cannot fetch {url}: it answered {status}.", quote(response.url), response.status_code)
        content = io.BytesIO()
        async for chunk in response.aiter_raw():  # raw, so that nothing is inflated
            self._charge(len(chunk))
            self._bytes_left -= content.write(chunk)
            if self._bytes_left < 0:
                raise InputError(
                    "{url} takes the downloads over the limit of {limit} MB.",
                    quote(response.url),
                    limits.BODY_BYTES // 2**20,
                )
        return content.getvalue()
