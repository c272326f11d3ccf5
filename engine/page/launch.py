"""The page and the API on one port, with nothing fetched from or sent to the internet."""

import io
import logging
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import urlsplit

import gradio as gr
import segno
from starlette.middleware import Middleware

from ..jobs.batch.opened import OpenedBatch
from ..protocol import InputError
from ..runtime.engine import Engine
from ..server.browser.app import create_page_api, take_up_stored_work
from ..server.options import ServerOptions
from ..server.service import Service
from .appearance import appearance
from .gate import Gate
from .gradio_internals import serve_own_script
from .gradio_server import start_server
from .layout import build_page

OPEN_WARNING = (
    "Anyone with the address can use this model. Lock it with --api-key KEY, which guards the API and is the page's "
    "password, or with --auth user:password."
)

log = logging.getLogger("jevlens")


@dataclass(frozen=True)
class Running:
    """Some thread should then call `service.serve`."""

    service: Service
    url: str
    share_url: str | None


@contextmanager
def running(engine: Engine, options: ServerOptions, opened: OpenedBatch | None = None) -> Iterator[Running]:
    if opened:
        opened.begin(engine.identity(), engine.lessons(), options.debias)
    service = Service(engine, options, opened)
    if options.open_to_others:
        log.warning(OPEN_WARNING)
    page, page_api = build_page(options), create_page_api(service)

    def host_names() -> set[str]:
        """Asked each time: in a notebook, Gradio waits for its public link to answer before it tells us of it."""
        public = [urlsplit(page.share_url).netloc] if page.share_url else []
        return {name.lower() for name in (*(options.allow_host or ()), *public)}

    _launch(page, options, Middleware(Gate, service=service, page_api=page_api, host_names=host_names))
    try:
        serve_own_script(page)
        if options.ui:
            take_up_stored_work(page_api)
        yield Running(service, page.local_url, page.share_url)
    finally:
        service.stop()
        page.close(verbose=False)
        if opened:
            opened.sync(quiet_for=0)


def _launch(page: gr.Blocks, options: ServerOptions, gate: Middleware) -> None:
    """With no port, the first free one from 7860 is taken."""
    try:
        _check_host(options.host)
        start_server(
            page,
            server_name=options.host,
            server_port=options.port,
            share=options.share,
            app_kwargs={"middleware": [gate]},
            inline=options.inline,
            height=900,
            prevent_thread_lock=True,
            quiet=True,
            ssr_mode=False,  # its Node server would stand in front of the API
            mcp_server=False,
            footer_links=[],
            run_history=False,
            enable_monitoring=False,
            **appearance(),
        )
    except (OSError, UnicodeError) as error:
        where = options.host if options.port is None else f"{options.host}:{options.port}"
        raise InputError(
            "Cannot listen on {where}: the port is taken, or the host is not this machine.", where
        ) from error


def _check_host(host: str) -> None:
    """Gradio would try a hundred ports of a host that is not this machine, for 5 s each."""
    failure = OSError()
    for family, kind, _, _, address in socket.getaddrinfo(host.strip("[]") or "127.0.0.1", 0, type=socket.SOCK_STREAM):
        try:
            with socket.socket(family, kind) as probe:
                return probe.bind(address)
        except OSError as error:
            failure = error
    raise failure


def announcement(url: str | None) -> str:
    """What the terminal or the notebook says about the public link."""
    if url is None:
        return "The public link could not be made. The local page still serves."
    code = io.StringIO()
    segno.make(url, micro=False).terminal(code, compact=True)
    # The blocks are the code's light parts, so the colours are set, for terminals with a light background.
    start, end = ("\x1b[97;40m", "\x1b[0m") if sys.stdout.isatty() else ("", "")
    lines = [start + line + end for line in code.getvalue().splitlines()]
    return "\n".join([*lines, f"Public link: {url}", "It lasts while this process runs, and for a week at most."])
