"""How a server is set up, and who gets in."""

import ipaddress
import os
import secrets
from dataclasses import dataclass, field
from pathlib import Path

import platformdirs

from ..protocol.errors import InputError, quote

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
            raise InputError(f"--media-root {quote(self.media_root, 200)} is not a folder.")
        if self.data_dir.exists() and not self.data_dir.is_dir():
            raise InputError(f"--data-dir {quote(self.data_dir, 200)} is not a folder.")
        for name in (*self.url_hosts, *self.host_names):
            if not name or "/" in name:
                raise InputError(f"{quote(name)} is not a host. Give a name such as example.com or example.com:8443.")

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


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


def _same(given: str, secret: str | None) -> bool:
    return secret is not None and secrets.compare_digest(*(t.encode(errors="surrogatepass") for t in (given, secret)))
