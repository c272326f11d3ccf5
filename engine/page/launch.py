"""The page and the API on one port, with nothing fetched from or sent to the internet."""

import io
import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from urllib.parse import urlsplit

import gradio as gr
import segno
from starlette.middleware import Middleware

from ..media.decoders import bounded_decoding
from ..model import Model
from ..protocol import InputError, limits
from ..server.browser.app import create_page_api, take_up_stored_work
from ..server.browser.jobs.opened import Opened
from ..server.options import ServerOptions
from ..server.preflight import check_address, check_can_serve
from ..server.service import Service, decoder_count
from .appearance import appearance
from .gate import Gate
from .gradio_calls import Uploads
from .gradio_internals import serve_own_script
from .gradio_server import can_serve_mcp, own_temporary_folder, start_server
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
def running(model: Model, options: ServerOptions, opened: Opened | None = None) -> Iterator[Running]:
    check_can_serve(options)
    if opened:
        opened.begin(model, options.debias)
    service = Service(model, options)
    if options.open_to_others:
        log.warning(OPEN_WARNING)
    page_api = create_page_api(service, opened)

    def host_names() -> set[str]:
        """Asked each time: in a notebook, Gradio waits for its public link to answer before it tells us of it."""
        public = [urlsplit(page.share_url).netloc] if page.share_url else []
        return {name.lower() for name in (*(options.allow_host or ()), *public)}

    with ExitStack() as decoding:
        decoding.enter_context(bounded_decoding(decoder_count()))
        with own_temporary_folder():
            page = build_page(service, Uploads(page_api.state.storage))
            _launch(page, options, Middleware(Gate, service=service, page_api=page_api, host_names=host_names))
        try:
            serve_own_script(page)
            if options.ui:
                take_up_stored_work(page_api)
            yield Running(service, page.local_url, page.share_url)
        finally:
            service.stop()
            decoding.close()  # so that those who wait for a decoder are answered before the port closes
            page.close(verbose=False)
            if opened:
                opened.sync(quiet_for=0)


def _launch(page: gr.Blocks, options: ServerOptions, gate: Middleware) -> None:
    """With no port, the first free one from 7860 is taken."""
    try:
        start_server(
            page,
            server_name=f"[{options.host.strip('[]')}]" if ":" in options.host else options.host,
            server_port=options.port,
            share=options.share,
            app_kwargs={"middleware": [gate]},
            inline=options.inline,
            height=900,
            prevent_thread_lock=True,
            quiet=True,
            ssr_mode=False,  # its Node server would stand in front of the API
            mcp_server=options.ui and can_serve_mcp(),
            footer_links=["api"] if options.ui else [],
            max_threads=2 * limits.WAITING,  # so that our own limits decide who waits
            state_session_capacity=limits.WAITING,
            run_history=False,
            enable_monitoring=False,
            **appearance(),
        )
    except OSError as error:
        check_address(options.host, options.port)  # another program may have taken the port meanwhile
        raise InputError("The server could not start: {error}", error) from error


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
