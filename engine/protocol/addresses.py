"""Servers' addresses, as people type them."""

import ipaddress
import re

import httpx

from .errors import InputError
from .messages import quote

SPACE_HOST = re.compile(r"[a-z0-9-]+\.hf\.space")


def server_address(url: str) -> httpx.URL:
    """The scheme may be left out, and a route or a query may be left in."""
    text = str(url).strip()
    try:
        address = httpx.URL(text if "://" in text else f"http://{text}")
        if "://" not in text and SPACE_HOST.fullmatch(address.host):
            address = httpx.URL(f"https://{text}")
        if (
            address.scheme in ("http", "https")
            and re.fullmatch(r"[\w.:-]+", address.host)
            and (address.port or 0) < 2**16
        ):
            return address.copy_with(
                path=re.sub(r"(/v1(/systemone)?)?/*$", "", address.path), query=None, fragment=None
            )
    except (httpx.InvalidURL, ValueError):
        pass
    raise InputError("{url} is not an address such as http://127.0.0.1:7860.", quote(url))


def is_space(address: httpx.URL) -> bool:
    """Whether it is a Hugging Face Space's own HTTPS address, where the Hub's proxy answers."""
    return address.scheme == "https" and address.port in (None, 443) and bool(SPACE_HOST.fullmatch(address.host))


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
