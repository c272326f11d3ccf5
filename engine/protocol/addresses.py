"""Servers' addresses, as people type them."""

import ipaddress
import re

import httpx

from .errors import InputError
from .messages import quote


def server_address(url: str) -> httpx.URL:
    """The scheme may be left out, and a route or a query may be left in."""
    text = str(url).strip()
    try:
        address = httpx.URL(text if "://" in text else f"http://{text}")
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


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
