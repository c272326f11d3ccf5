"""`jevlens serve`"""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from ..protocol import limits
from ..runtime.settings import Settings, gpu_is_rationed
from ..server.options import DATA_MB, ServerOptions, default_data_dir
from .options import Debias, open_model, with_settings


def _option(name: str, text: str, *flags: str, **more: Any) -> Any:
    return typer.Option(*flags, envvar=f"JEVLENS_{name}", help=text, **more)


@with_settings
def serve(
    settings: Settings,
    host: Annotated[str, _option("HOST", "The address to listen on.")] = "127.0.0.1",
    port: Annotated[int | None, _option("PORT", "Default: the first free one from 7860.", min=1, max=65535)] = None,
    share: Annotated[bool, _option("SHARE", "Also serve through a public Gradio link.")] = False,
    ui: Annotated[bool, _option("UI", "--no-ui serves the API alone.")] = True,
    api_key: Annotated[str | None, _option("API_KEY", "Guards the API, and is the page's password.")] = None,
    auth: Annotated[
        str | None, _option("AUTH", "user:password for the page. Closes the API to those without a key.")
    ] = None,
    media_root: Annotated[Path | None, _option("MEDIA_ROOT", "The only folder whose paths requests may name.")] = None,
    allow_url_host: Annotated[
        list[str] | None, _option("ALLOW_URL_HOST", "Repeatable: a host to fetch media from.")
    ] = None,
    allow_host: Annotated[
        list[str] | None, _option("ALLOW_HOST", "Repeatable: a name that a proxy gives this server.")
    ] = None,
    name: Annotated[str | None, _option("NAME", "The model's name in results.")] = None,
    max_branch_tokens: Annotated[
        int, _option("MAX_BRANCH_TOKENS", "For the state and one question.", min=1)
    ] = limits.PROMPT_TOKENS,
    max_request_tokens: Annotated[
        int, _option("MAX_REQUEST_TOKENS", "For a whole request.", min=1)
    ] = limits.REQUEST_TOKENS,
    data_dir: Annotated[
        Path | None, _option("DATA_DIR", "Where shared links are kept. Default: your user data folder.")
    ] = None,
    max_data_mb: Annotated[int, _option("MAX_DATA_MB", "Sharing is refused past this size.", min=0)] = DATA_MB,
    debias: Debias = 1,
    work_ahead: Annotated[bool, _option("WORK_AHEAD", "Read a picture on the page before Ask is pressed.")] = True,
) -> None:
    """Serve the page and the API on one port."""
    options = ServerOptions(
        host=host,
        port=port,
        share=share,
        ui=ui,
        api_key=api_key,
        auth=auth,
        media_root=media_root,
        url_hosts=tuple(allow_url_host or ()),
        host_names=tuple(allow_host or ()),
        debias=debias,
        work_ahead=work_ahead and not gpu_is_rationed(),
        data_dir=(data_dir or default_data_dir()).expanduser().absolute(),
        data_mb=max_data_mb,
    )
    if gpu_is_rationed():
        from ..page.zerogpu import on_zero_gpu  # before the model loads
    token_limits: dict[str, Any] = {"max_branch_tokens": max_branch_tokens, "max_request_tokens": max_request_tokens}
    engine: Any = open_model(replace(settings, name=name, **token_limits))
    if gpu_is_rationed():
        engine.compute_through(on_zero_gpu)

    from ..page.launch import running
    from ..page.public_link import announcement

    with suppress(KeyboardInterrupt), running(engine, options) as server:
        if share:
            print(announcement(server.share_url))
        print(f"JevLens is at {server.url} (Ctrl+C stops it)", flush=True)
        server.service.serve()
