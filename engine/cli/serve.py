"""`jevlens serve`"""

import secrets
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from typer import Option

from ..client.connection import Connection
from ..client.server_model import ServerModel
from ..model import Model, missing_abilities
from ..protocol import InputError
from ..runtime.lazy_model import load_quickly
from ..runtime.settings import Settings, gpu_is_rationed
from ..server.options import ServerOptions
from ..server.preflight import check_can_serve
from .options import MODEL_OPTIONS, check_no_local_flags, typed_flags, with_options
from .output import print_warnings

ENGINE_OPTIONS = MODEL_OPTIONS | {
    "name": Option(help="The model's name in results."),
    "max_branch_tokens": Option(help="For the state and one question.", min=1),
    "max_request_tokens": Option(help="For a whole request.", min=1),
}
OPTIONS = {
    "host": Option(help="The address to listen on."),
    "port": Option(help="Default: the first free one from 7860.", min=1, max=65535),
    "share": Option(help="Also serve through a public Gradio link."),
    "ui": Option(help="--no-ui serves the API alone."),
    "title": Option(help="The page's name."),
    "examples": Option(metavar="FOLDER", help="Your own: pictures, each with a question file of the same stem."),
    "api_key": Option(help="Guards the API, and is the page's password."),
    "auth": Option(help="user:password for the page. Closes the API to those without a key."),
    "media_root": Option(help="The only folder whose paths requests may name."),
    "allow_url_host": Option(help="Repeatable: a host to fetch media from."),
    "allow_host": Option(help="Repeatable: a name that a proxy gives this server."),
    "root_path": Option(help="Such as /lens: the path under which a proxy serves this, and which it strips."),
    "data_dir": Option(help="Where links, uploads and jobs are kept. Default: your user data folder."),
    "max_data_mb": Option(help="Sharing is refused past this size.", min=0),
    "max_work_mb": Option(help="Uploads and jobs are refused past this size.", min=0),
    "keep_days": Option(help="Uploads, answers and jobs are removed this long after their last use."),
    "debias": Option(help="The rotations of each question's options, for requests that give none.", min=1),
    "work_ahead": Option(help="Read a picture on the page before Ask is pressed."),
}


ELSEWHERE_OPTIONS = {
    "server": Option(metavar="URL", help="Load no model, and use the System One server at this address."),
    "server_key": Option(help="That server's key."),
}


@dataclass
class ElsewhereFlags:
    server: str | None = None
    server_key: str | None = None


def _checked(context: Any, given: dict[str, Any]) -> dict[str, Any]:
    if given["server"]:
        check_no_local_flags(context, ENGINE_OPTIONS)
    elif "server_key" in typed_flags(context):
        raise InputError("--server-key goes with --server.")
    return given


with_server_options = with_options(
    OPTIONS | ELSEWHERE_OPTIONS | ENGINE_OPTIONS,
    _checked,
    Settings,
    ServerOptions,
    ElsewhereFlags,
    typed_only=["server"],  # JEVLENS_SERVER usually names this very server, for the other commands
)


@with_server_options
def serve(given: dict[str, Any]) -> None:
    """Serve the page and the API on one port."""
    run_server(given, None)


def run_server(given: dict[str, Any], table_or_folder: Path | None) -> None:
    from ..server.browser.jobs.opened import open_for_page
    from ..sheets.spec import other_dtype_warning

    given["work_ahead"] &= not gpu_is_rationed()
    options = ServerOptions(**{name: given[name] for name in OPTIONS})
    if table_or_folder and not options.ui:
        raise InputError("open serves the page, so leave out --no-ui.")
    made_key = secrets.token_hex(12) if table_or_folder and options.open_to_others else None
    if made_key:
        options = replace(options, api_key=made_key)
    check_can_serve(options)
    opened = open_for_page(table_or_folder, options.data_folder) if table_or_folder else None
    began_in = opened.view.table.first_dtype if opened else ""
    model = _model_elsewhere(given) if given["server"] else _model_here(given, began_in)
    if model.dtype:
        print_warnings(other_dtype_warning(began_in, model.dtype))
    if options.ui and (left_out := missing_abilities(model)):
        print(left_out, file=sys.stderr)
    from ..page.launch import announcement, running

    with suppress(KeyboardInterrupt), running(model, options, opened) as server:
        if options.share:
            print(announcement(server.share_url))
        if made_key:
            print(f"Others can reach these files, so the page is locked. Its password is {made_key}")
            print("That is also the API key. To keep one from start to start, give --api-key.")
        print(f"JevLens is at {server.url} (Ctrl+C stops it)", flush=True)
        server.service.serve()


def _model_elsewhere(given: dict[str, Any]) -> Model:
    """Return the model of another server, which must stay the same one for as long as this server runs."""
    model = ServerModel(Connection(given["server"], given["server_key"], is_behind_page=True)).pinned()
    model.identity()
    return model


def _model_here(given: dict[str, Any], preferred_dtype: str) -> Model:
    settings = Settings(**{name: given[name] for name in ENGINE_OPTIONS}).preferring_dtype(preferred_dtype)
    if not gpu_is_rationed():
        return load_quickly(settings)
    from ..page.zerogpu import as_gpu_function  # before the model loads

    loaded: Any = load_quickly(settings)
    from ..runtime.zero_gpu import ZeroGpuModel

    return ZeroGpuModel(loaded, as_gpu_function)
