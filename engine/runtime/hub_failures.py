"""Why a download failed, and what to do about it."""

import errno
from collections.abc import Iterator

import httpx
from huggingface_hub import constants

from ..protocol import InputError, Message, message_of, quote
from ..protocol.files import system_reason
from ..protocol.proxies import proxy_for


def cause_of(error: BaseException) -> str:
    """The Hub's client wraps what went wrong, and uses another HTTP library in each major release."""
    if isinstance(error, InputError):
        return message_of(error).rstrip(".")
    chain = list(_with_causes(error))
    said = " ".join(f"{type(link).__name__} {link}" for link in chain)
    codes = {getattr(link, "errno", None) for link in chain}
    if codes & {errno.ENOSPC, errno.EDQUOT} or "No space left on device" in said:
        return disk_is_full()
    if "CERTIFICATE_VERIFY_FAILED" in said or "SSLCertVerificationError" in said:
        return Message(
            "the certificate of {host} is not trusted; if your network inspects HTTPS, set SSL_CERT_FILE to its own",
            httpx.URL(constants.ENDPOINT).host,
        )
    for link in chain:
        if isinstance(link, OSError) and link.filename:
            cause = Message("{path} cannot be written: {in_english}", quote(link.filename, 200), system_reason(link))
            return Message("{cause}; set HF_HOME to a folder of your own", cause)
    statuses = (getattr(getattr(link, "response", None), "status_code", None) for link in chain)
    status = next(filter(None, statuses), None)
    is_networks = any(type(link).__module__.startswith(("httpx", "socksio")) for link in chain)
    if (status or is_networks) and (from_proxy := _proxys_part(chain, status)):
        return from_proxy
    if is_mirror() and status != 429 and (status or is_networks or isinstance(error, ValueError)):
        cause = (
            Message("answered {status}", status)
            if status
            else Message("cannot be reached, or does not answer as a Hub")
        )
        address = str(httpx.URL(constants.ENDPOINT).copy_with(userinfo=b""))
        return Message("the mirror at {address} {cause}; check HF_ENDPOINT and the model's name", address, cause)
    if status in (401, 403, 404):
        return Message("the Hub answered {status}: no such model, or no access", status)
    if status == 429:
        return Message("the Hub answered 429: too many requests; wait some minutes, or run `hf auth login`")
    if status:
        return Message("the Hub answered {status}", status)
    if is_networks or isinstance(error, OSError):
        return Message("the Hub cannot be reached; where it is blocked, name a mirror in HF_ENDPOINT")
    return Message("the Hub's client failed with {kind}: {error}", type(error).__name__, error)


def is_mirror() -> bool:
    return httpx.URL(constants.ENDPOINT).host not in ("huggingface.co", "hf.co")


def disk_is_full() -> Message:
    folder = quote(constants.HF_HUB_CACHE, 200)
    return Message("the disk of {folder} is full; free some space, or set HF_HOME to a folder on another", folder)


def _proxys_part(chain: list[BaseException], status: int | None) -> Message | None:
    """None if no proxy is used, or if the answer is surely the Hub's own."""
    proxy = proxy_for(constants.ENDPOINT)
    if proxy is None:
        return None
    refusal = next((str(link) for link in chain if type(link).__name__ == "ProxyError"), None)
    if refusal or status == 407:
        cause = Message("the proxy at {proxy} refused the connection with {answer}", str(proxy), refusal or status)
    elif not status:
        cause = Message("the proxy at {proxy} cannot be reached, or does not answer", str(proxy))
    elif constants.ENDPOINT.startswith("http:") and status in (403, 502, 503, 504):  # a proxy cannot answer in HTTPS
        cause = Message("the proxy at {proxy}, or the Hub behind it, answered {status}", str(proxy), status)
    else:
        return None
    return Message("{cause}; check https_proxy, http_proxy and all_proxy", cause)


def _with_causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__
