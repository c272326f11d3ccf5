"""`jevlens serve`"""

from typing import Annotated

import typer

from .options import Device, Dtype, MaxImageTokens, Model


def serve(
    host: Annotated[str, typer.Option(envvar="JEVLENS_HOST", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[
        int | None, typer.Option(envvar="JEVLENS_PORT", min=1, max=65535, help="Default: the first free one from 7860.")
    ] = None,
    model: Model = "auto",
    device: Device = "auto",
    dtype: Dtype = "auto",
    max_image_tokens: MaxImageTokens = None,
) -> None:
    """Serve the page."""
    from ..core.engine import Engine
    from ..web.server import launch

    page = launch(Engine.load(model, device, dtype, max_image_tokens), host, port)
    print(f"JevLens is at {page.local_url} (Ctrl+C stops it)", flush=True)
    page.block_thread()
