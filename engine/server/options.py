"""How a server is set up, and who gets in."""

import os
import re
import secrets
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import platformdirs

from ..protocol.addresses import is_loopback
from ..protocol.errors import InputError
from ..protocol.messages import quote
from .failures import Refusal

DATA_MB = 2048
HOSTED = ("COLAB_RELEASE_TAG", "KAGGLE_KERNEL_RUN_TYPE", "SPACE_ID")  # variables that those platforms set
LASTING_MOUNTS = ("/data", "/content/drive")  # a Space's storage, and Google Drive


def default_data_dir() -> Path:
    return platformdirs.user_data_path("jevlens", appauthor=False)


@dataclass(frozen=True)
class ServerOptions:
    host: str = "127.0.0.1"
    port: int | None = None
    share: bool = False
    ui: bool = True
    api_key: str | None = field(default=None, repr=False)
    auth: str | None = field(default=None, repr=False)
    media_root: Path | None = None
    url_hosts: tuple[str, ...] = ()
    host_names: tuple[str, ...] = ()
    debias: int = 1
    work_ahead: bool = True
    data_dir: Path = field(default_factory=default_data_dir)
    data_mb: int = DATA_MB
    inline: bool = False  # under a notebook's cell
    private_proxy: bool = False  # the only way in is a proxy that signs its user in, under names that we cannot know

    def __post_init__(self) -> None:
        if self.api_key is not None and not self.api_key.strip():
            raise InputError("--api-key is empty, which would lock nothing.")
        if self.auth is not None and not all(self.auth.partition(":")):
            raise InputError("--auth takes user:password, with neither empty.")
        if self.media_root and not self.media_root.is_dir():
            raise InputError("--media-root {media_root} is not a folder.", media_root=quote(self.media_root, 200))
        if self.data_dir.exists() and not self.data_dir.is_dir():
            raise InputError("--data-dir {data_dir} is not a folder.", data_dir=quote(self.data_dir, 200))
        for name in (*self.url_hosts, *self.host_names):
            if not name or "/" in name:
                raise InputError(
                    "{name} is not a host. Give a name such as example.com or example.com:8443.", name=quote(name)
                )

    @property
    def locked(self) -> bool:
        """An open page is an open model, so either lock closes both doors."""
        return bool(self.api_key or self.auth)

    @property
    def open_to_others(self) -> bool:
        return not self.locked and (self.share or bool(self.host_names) or not is_loopback(self.host))

    @property
    def disk_is_temporary(self) -> bool:
        lasting = any(self.data_dir.is_relative_to(mount) and os.path.ismount(mount) for mount in LASTING_MOUNTS)
        return any(name in os.environ for name in HOSTED) and not lasting

    def admits_key(self, key: str) -> bool:
        return not self.locked or _same(key, self.api_key)

    def admits_login(self, user: str, password: str) -> bool:
        return _same(password, self.api_key) | _same(f"{user}:{password}", self.auth)


def check_origin(headers: Mapping[str, str], listening_on: str, names: Collection[str]) -> None:
    """`names` are those, other than loopback's, by which visitors may come."""
    host, origin = headers.get("host", "").lower(), headers.get("origin")
    name = re.sub(r":\d+$", "", host)
    # Another site can point its own name at 127.0.0.1, and its page is then of the same origin as this server.
    if is_loopback(listening_on) and not (is_loopback(name) or name in names or host in names):
        raise Refusal(403, "This server does not go by that name. Behind a proxy, give the name with --allow-host.")
    # Sec-Fetch-Site, which no script can set, is for proxies that rewrite the Host.
    if origin is not None and headers.get("sec-fetch-site") != "same-origin":
        source = origin.lower().partition("://")[2]
        if source != host and source not in names:
            raise Refusal(403, "Pages of other sites may not use this server.")


def _same(given: str, secret: str | None) -> bool:
    return secret is not None and secrets.compare_digest(*(t.encode(errors="surrogatepass") for t in (given, secret)))
