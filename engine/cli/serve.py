"""`jevlens serve`"""

from typing import Annotated

import typer

from ..core.settings import Settings, gpu_is_rationed
from .options import with_settings


@with_settings
def serve(
    settings: Settings,
    host: Annotated[str, typer.Option(envvar="JEVLENS_HOST", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[
        int | None, typer.Option(envvar="JEVLENS_PORT", min=1, max=65535, help="Default: the first free one from 7860.")
    ] = None,
    work_ahead: Annotated[
        bool, typer.Option(envvar="JEVLENS_WORK_AHEAD", help="Read a picture on the page before Ask is pressed.")
    ] = True,
) -> None:
    """Serve the page."""
    from ..web.server import launch

    page = launch(settings.load(), host, port, work_ahead and not gpu_is_rationed())
    print(f"JevLens is at {page.local_url} (Ctrl+C stops it)", flush=True)
    page.block_thread()
