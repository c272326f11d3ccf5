"""How a server is set up, and who gets in."""

import os
import re
import secrets
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ..protocol import InputError, quote
from ..protocol.addresses import is_loopback
from ..store import machine
from .failures import Refusal

HOSTED = ("COLAB_RELEASE_TAG", "KAGGLE_KERNEL_RUN_TYPE", "SPACE_ID")  # variables that those platforms set
COLAB_PROXIES = (".codatalab-user-runtimes.internal", ".colab-user-runtimes.internal")
LASTING_MOUNTS = ("/data", "/content/drive")  # a Space's storage, and Google Drive


@dataclass(frozen=True)
class ServerOptions:
    host: str = "127.0.0.1"
    port: int | None = None
    share: bool = False
    ui: bool = True
    title: str = "JevLens"
    examples: Path | None = None
    api_key: str | None = field(default=None, repr=False)
    auth: str | None = field(default=None, repr=False)
    media_root: Path | None = None
    allow_url_host: list[str] | None = None
    allow_host: list[str] | None = None
    debias: int = 1
    work_ahead: bool = True
    data_dir: Path | None = None
    max_data_mb: int = 2048
    max_work_mb: int = 8192
    keep_days: float = 7
    root_path: str = ""
    inline: bool = False  # under a notebook's cell
    private_proxy: bool = False  # the only way in is a proxy that signs its user in, under names that we cannot know

    def __post_init__(self) -> None:
        if self.api_key is not None and not self.api_key.strip():
            raise InputError("--api-key is empty, which would lock nothing.")
        if not self.title.strip():
            raise InputError("--title is empty. Give the page a name, or leave it out.")
        if self.auth is not None and not all(self.auth.partition(":")):
            raise InputError("--auth takes user:password, with neither empty.")
        if self.media_root and not self.media_root.is_dir():
            raise InputError("--media-root {media_root} is not a folder.", quote(self.media_root, 200))
        if self.data_folder.exists() and not self.data_folder.is_dir():
            raise InputError("--data-dir {data_dir} is not a folder.", quote(self.data_folder, 200))
        if not re.fullmatch(r"(/[\w.~-]+)*", self.root):
            raise InputError("--root-path takes a path such as /lens, not {path}.", quote(self.root_path))
        if not self.keep_days > 0:
            raise InputError("--keep-days must be more than 0.")
        for name in (*(self.allow_url_host or ()), *(self.allow_host or ())):
            if not name or "/" in name:
                raise InputError(
                    "{name} is not a host. Give a name such as example.com or example.com:8443.", quote(name)
                )

    @property
    def data_folder(self) -> Path:
        return machine.data_folder(self.data_dir)

    @property
    def root(self) -> str:
        """Such as "/lens", or empty."""
        return f"/{self.root_path.strip('/')}".rstrip("/")

    @property
    def locked(self) -> bool:
        """An open page is an open model, so either lock closes both doors."""
        return bool(self.api_key or self.auth)

    @property
    def open_to_others(self) -> bool:
        return not self.locked and self.is_reached_by_others

    @property
    def is_reached_by_others(self) -> bool:
        return self.share or bool(self.allow_host) or not is_loopback(self.host)

    @property
    def disk_is_temporary(self) -> bool:
        lasting = any(self.data_folder.is_relative_to(mount) and os.path.ismount(mount) for mount in LASTING_MOUNTS)
        return any(name in os.environ for name in HOSTED) and not lasting

    def admits_key(self, key: str) -> bool:
        return not self.locked or _same(key, self.api_key)

    def admits_login(self, user: str, password: str) -> bool:
        return _same(password, self.api_key) | _same(f"{user}:{password}", self.auth)


def check_origin(headers: Mapping[str, str], listening_on: str, names: Collection[str]) -> None:
    """`names` are those, other than loopback's, by which visitors may come."""
    host, origin = headers.get("host", "").lower(), headers.get("origin")
    name = _without_port(host)
    is_colabs = "COLAB_RELEASE_TAG" in os.environ and name.endswith(COLAB_PROXIES)
    # Another site can point its own name at 127.0.0.1, and its page is then of the same origin as this server.
    if is_loopback(listening_on) and not (is_loopback(name) or name in names or host in names or is_colabs):
        # nginx's $host leaves the port out, so it stands for the name as that was given.
        host = next((given for given in names if _without_port(given) == host), "")
        if not host:
            raise Refusal(403, "This server does not go by that name. Behind a proxy, give the name with --allow-host.")
    # Sec-Fetch-Site, which no script can set, is for proxies that rewrite the Host.
    if origin is not None and headers.get("sec-fetch-site") != "same-origin":
        source = origin.lower().partition("://")[2]
        if source != host and source not in names and _without_port(source) not in names:
            raise Refusal(
                403,
                "Pages of other sites may not use this server. If {site} is a proxy for it, give that name with "
                "--allow-host.",
                quote(source or origin),
            )


def _without_port(host: str) -> str:
    return re.sub(r":\d+$", "", host)


def _same(given: str, secret: str | None) -> bool:
    return secret is not None and secrets.compare_digest(*(t.encode(errors="surrogatepass") for t in (given, secret)))
