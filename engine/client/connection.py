"""Calls to a server, and their failures in words."""

import logging
import math
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import httpx

from ..model import ANYONE, Caller
from ..protocol import InputError, Message, ModelError, ModelUnavailable, quote
from ..protocol.addresses import is_loopback, is_space, server_address
from ..protocol.proxies import use_proxy_settings
from . import hub, watching

CONNECT_SECONDS = 10.0
PATIENCE_SECONDS = 120.0  # in all, for a server that says that it is busy
LARGE_BYTES = 2**16  # a smaller body is sent whole before a proxy could cut it

log = logging.getLogger("jevlens")


class NoSuchRoute(ModelUnavailable):
    """The server answers, but does not know the path."""


class Connection:
    def __init__(
        self, url: str, api_key: str | None, hf_token: hub.HubToken = None, is_behind_page: bool = False
    ) -> None:
        """`is_behind_page` says that our own server's visitors read the errors, so these leave out the address."""
        address = server_address(url)
        hub.check(address, hf_token)
        self.address = str(address.copy_with(userinfo=b"")).rstrip("/")
        self.name = (
            Message("The model's server") if is_behind_page else Message("The server at {address}", self.address)
        )
        self.is_jevlens = True  # until its model has found otherwise
        self.is_behind_page = is_behind_page
        self._key, self._hf_token, self._is_space = (api_key or "").strip(), hf_token, is_space(address)
        if not self._key.isprintable():
            raise InputError("The key has a line break or another character that cannot be sent.")
        if not is_loopback(address.host):
            use_proxy_settings()
        self._http = httpx.Client(
            base_url=address,
            headers={b"Authorization": f"Bearer {self._key}".encode()} if self._key else {},
            timeout=httpx.Timeout(None, connect=CONNECT_SECONDS),  # on a CPU, an answer may take any time
            limits=httpx.Limits(max_keepalive_connections=0),  # a server may close an idle one just as it is used
            trust_env=not is_loopback(address.host),  # a proxy's loopback is not ours
            follow_redirects=False,  # the Hub's token would go along to the other host
        )

    def call(self, method: str, path: str, caller: Caller = ANYONE, **options: Any) -> dict[str, Any]:
        waited = 0.0
        while True:
            response = self._send(method, path, caller, **options)
            delay = _retry_after(response)
            if delay is None or waited + delay > PATIENCE_SECONDS:
                break
            if not waited:
                log.info("%s is busy. Waiting for it.", self.name)
            _wait(delay, caller)
            waited += delay
        try:
            content = response.json()
        except ValueError:
            content = None
        if response.status_code == 200 and isinstance(content, dict):
            return content
        raise self._failure(response, content.get("detail") if isinstance(content, dict) else None)

    def close(self) -> None:
        self._http.close()

    def stranger(self, status: int) -> ModelUnavailable:
        """Return the error for a reply that no System One server would give."""
        kind = NoSuchRoute if status in (404, 405) else ModelUnavailable
        return kind(
            Message(
                "{server} answered {status}, but not as a System One server does: check the address.", self.name, status
            )
        )

    def _send(self, method: str, path: str, caller: Caller, **options: Any) -> httpx.Response:
        if self._http.is_closed:
            raise ModelUnavailable("This client was closed. Connect again.")
        headers = hub.headers(self._hf_token) if self._is_space else {}
        request = self._http.build_request(method, path, headers=headers | options.pop("headers", {}), **options)

        def is_alive(seconds: float) -> bool:
            """Any reply will do, but for a proxy's word that it cannot reach the server."""
            timeout = httpx.Timeout(seconds, connect=min(seconds, CONNECT_SECONDS))
            try:
                return not self._http.get("health", headers=headers, timeout=timeout).is_server_error
            except httpx.ReadTimeout:  # upstream's server answers nothing while its model works
                return not self.is_jevlens
            except (httpx.HTTPError, RuntimeError):  # the latter once another thread has closed this client
                return False

        try:
            return watching.send_while_alive(self._http, request, is_alive, caller.check_is_there)
        except watching.Silent:
            raise ModelUnavailable(
                "{server} has stopped answering: even /health has been silent for {seconds:g} s.",
                self.name,
                watching.SILENCE_SECONDS,
            ) from None
        except (httpx.ConnectError, httpx.TimeoutException) as error:
            cause = str(error).rpartition("] ")[2].lower().rstrip(".") or type(error).__name__
            if self.is_behind_page or not self.is_jevlens:
                raise ModelUnavailable("{server} does not answer ({cause}).", self.name, cause) from None
            raise ModelUnavailable(
                "{server} does not answer ({cause}): start it with `jevlens serve`, or check the address.",
                self.name,
                cause,
            ) from None
        except watching.UploadCut:
            if int(request.headers.get("content-length", 0)) > LARGE_BYTES and is_alive(CONNECT_SECONDS):
                raise InputError(
                    "{server} is up, but the connection was cut while {size} MB were being sent. If a proxy stands in "
                    "front of it, raise its limit on size: in nginx, client_max_body_size.",
                    self.name,
                    _megabytes(request),
                ) from None
        except httpx.HTTPError:
            pass
        raise ModelUnavailable("{server} went away before it answered.", self.name)

    def _failure(self, response: httpx.Response, detail: Any) -> Exception:
        """The engine's own error where the server passed one on. Any other would meet the next request too."""
        status, server = response.status_code, self.name
        if status == 422:
            with suppress(LookupError, TypeError):
                return InputError(Message(detail[0]["msg"]))
        if not isinstance(detail, str) and (from_proxy := self._proxys_failure(response)):
            return from_proxy
        if status == 413:
            return InputError("{server} takes no request of this size. Send smaller files.", server)
        if status == 401 and "--auth" not in str(detail):
            if self._key:
                return ModelUnavailable("{server} refused the key: give the one that it was started with.", server)
            if self.is_behind_page:
                return ModelUnavailable("{server} needs its key: give it as --server-key.", server)
            return ModelUnavailable("{server} needs its key: give it as api_key, --api-key or JEVLENS_API_KEY.", server)
        if response.has_redirect_location:
            moved = quote(response.headers["location"].partition("/v1/")[0], 200)
            return ModelUnavailable("{server} has moved to {address}.", server, moved)
        if status == 500 and not self.is_jevlens:
            return ModelError("{server} failed on this request. Its log may say why.", server)
        if not isinstance(detail, str) or status in (404, 405):
            return self.stranger(status)
        if status == 500:
            return ModelError(Message(detail))
        return ModelUnavailable("{server} answered {status}: {detail}", server, status, detail)

    def _proxys_failure(self, response: httpx.Response) -> Exception | None:
        """For a reply that has none of the server's words."""
        status = response.status_code
        if status == 413:
            return InputError(
                "{server} is behind a proxy that refused this request of {size} MB as too large. Raise its limit: in "
                "nginx, client_max_body_size.",
                self.name,
                _megabytes(response.request),
            )
        if self._is_space and status in (401, 403, 404):
            return hub.refusal(self.name, response.request)
        if status in (502, 503, 504):
            return ModelUnavailable(
                "{server} is behind a proxy that answered {status}: the server is down or starting, or the proxy "
                "stopped waiting for it.",
                self.name,
                status,
            )
        return None


def _wait(seconds: float, caller: Caller) -> None:
    """Sleep, but raise `Cancelled` as soon as the caller has left. A job's sender is a thread that Ctrl+C misses."""
    naps = math.ceil(seconds / watching.POLL_SECONDS)
    for _ in range(naps):
        time.sleep(seconds / naps)
        caller.check_is_there()


def _megabytes(request: httpx.Request) -> str:
    return f"{int(request.headers.get('content-length', 0)) / 2**20:.1f}"


def _retry_after(response: httpx.Response) -> float | None:
    """In seconds, whether the header gives those or a date."""
    value = response.headers.get("retry-after", "").strip()
    if response.status_code not in (429, 503) or not value:
        return None
    with suppress(ValueError):
        return max(0.1, float(value))
    with suppress(ValueError):
        return max(0.1, parsedate_to_datetime(value).timestamp() - time.time())
    return None
