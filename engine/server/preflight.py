"""What would stop a server from serving, found out before its model loads."""

import errno
import socket
import tempfile
from pathlib import Path

from ..protocol import InputError, quote
from ..protocol.files import system_reason
from ..protocol.proxies import use_proxy_settings
from .options import ServerOptions

OWN_FOLDERS = ("", "browsers", "links")  # of the data folder


def check_can_serve(options: ServerOptions) -> None:
    use_proxy_settings(options.host)  # Gradio calls its own address as it starts
    check_address(options.host, options.port)
    for name in OWN_FOLDERS if options.ui else ():
        _check_writable(options.data_folder / name)
    if options.ui and options.examples:
        from .examples import examples_in  # here, since every command imports this module

        examples_in(options.examples)


def check_address(host: str, port: int | None) -> None:
    """Gradio would try a hundred ports for 5 s each, and then call any failure a taken port."""
    where = host if port is None else f"{host}:{port}"
    try:
        _bind(host.strip("[]") or "127.0.0.1", port or 0)
    except (OSError, UnicodeError) as error:
        code = getattr(error, "errno", None)
        if code == errno.EADDRINUSE:
            raise InputError(
                "Cannot listen on {where}: the port is taken. Stop what uses it, or give another --port.", where
            ) from None
        if code == errno.EACCES:
            raise InputError(
                "Cannot listen on {where}: the system reserves that port. Give another --port, such as 7860.", where
            ) from None
        raise InputError(
            "Cannot listen on {where}: the host is not this machine ({in_english}). Give --host 127.0.0.1, or "
            "0.0.0.0 for all of its addresses.",
            where,
            system_reason(error),
        ) from None


def _bind(host: str, port: int) -> None:
    """Raises unless one of the host's addresses takes the port."""
    failure = OSError()
    for family, *_, address in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM):
        try:
            return socket.create_server(address, family=family).close()
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                raise
            failure = error
    raise failure


def _check_writable(folder: Path) -> None:
    """It creates nothing. A full disk passes, since links can still be read and deleted on one."""
    try:
        nearest = next(place for place in (folder, *folder.parents) if place.exists())
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise InputError(
                "Cannot write to the data folder {folder}: {in_english}. Uploads and links are kept there, so make "
                "it writable, or name another with --data-dir.",
                quote(folder, 200),
                system_reason(error),
            ) from None
