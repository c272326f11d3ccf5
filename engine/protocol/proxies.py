"""The machine's proxy settings, rewritten so that every HTTP client in the process can read them."""

import ipaddress
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from urllib.request import getproxies, proxy_bypass

import httpx

from .errors import InputError

SCHEMES = ("http", "https", "all")
LOOPBACK = ("localhost", "127.0.0.1", "::1")


def use_proxy_settings(*own_hosts: str) -> None:
    """Exempt loopback and `own_hosts` from the proxy, and respell what httpx would refuse. Call before making a client.

    Gradio and the Hub's client read only the environment, so that is what changes. A Mac's or Windows's own
    settings are copied into it, since any proxy variable hides them."""
    given = getproxies()
    exempt = list(filter(None, map(_exemption, re.split(r"[,;\s]+", given.get("no", "")))))
    proxies = {scheme: _respelled(given[scheme]) for scheme in SCHEMES if given.get(scheme)}
    if proxies or given.get("no"):
        own = filter(None, map(_exemption, own_hosts))
        _set_variables(proxies | {"no": "*" if "*" in exempt else _listed([*exempt, *LOOPBACK, *own])})
    for scheme, address in proxies.items() if "*" not in exempt else ():
        _check(f"{scheme}_proxy", address)


def proxy_for(url: str) -> httpx.URL | None:
    """The proxy through which this address is reached, without its password."""
    address, proxies = httpx.URL(url), getproxies()
    proxy = proxies.get(address.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(address.host):
        return None
    return httpx.URL(_respelled(proxy)).copy_with(userinfo=b"")


def _respelled(address: str) -> str:
    """GNOME writes socks:// for SOCKS 5, and people leave the scheme out."""
    address = re.sub("(?i)^socks://", "socks5://", address.strip())
    return address if "://" in address else f"http://{address}"


def _exemption(entry: str) -> str | None:
    """An entry of `no_proxy` as httpx reads it. None for one that it cannot follow, such as a range of IPv6."""
    with suppress(ValueError):
        return str(ipaddress.IPv6Address(re.sub(r"^\[|\](:\d+)?$|/128$", "", entry)))
    is_readable = re.fullmatch(r"(\w+://)?[\w.*-]+(:\d{1,5})?(/\d+)?", entry, re.ASCII)
    return re.sub(r"^\*\.", ".", entry) if is_readable else None


def _listed(hosts: Iterable[str]) -> str:
    return ",".join(dict.fromkeys(hosts))


def _set_variables(values: dict[str, str]) -> None:
    for scheme, value in values.items():
        os.environ[f"{scheme}_proxy"] = value
        if f"{scheme.upper()}_PROXY" in os.environ:
            os.environ[f"{scheme.upper()}_PROXY"] = value


def _check(variable: str, address: str) -> None:
    """The message leaves the address out, since it may hold a password."""
    with suppress(ValueError, httpx.InvalidURL):
        url = httpx.Proxy(address).url
        if url.host and (url.port or 0) < 2**16:
            return
    raise InputError(
        "The variable {variable} names no HTTP or SOCKS 5 proxy. Unset it, or set it as in "
        "http://127.0.0.1:7890 or socks5://127.0.0.1:7891.",
        variable,
    )
