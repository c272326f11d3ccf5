"""`jevlens mcp`"""

from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from ..model import Model
from ..protocol import InputError, quote
from .options import with_model


@with_model
def mcp(
    model: Model,
    media_root: Annotated[
        Path, typer.Option(envvar="JEVLENS_MEDIA_ROOT", help="The only folder whose files an agent may ask about.")
    ] = Path(),
) -> None:
    """Serve the tools `ask`, `check`, `find` and `timeline` to an agent, on standard input and output."""
    root = media_root.expanduser().resolve()
    if not root.is_dir():
        raise InputError("--media-root {media_root} is not a folder.", quote(media_root, 200))
    if not find_spec("mcp") or not find_spec("mcp.server.mcpserver"):
        raise InputError('This needs the MCP SDK. Install it with: pip install "mcp>=2,<3"')
    model.check()
    from ..agent.server import create_server

    with suppress(KeyboardInterrupt):
        create_server(model, root).run()
