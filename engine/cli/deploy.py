"""`jevlens deploy`"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from ..runtime.settings import Settings
from ..server.options import ServerOptions
from .options import with_settings


@with_settings
def deploy(
    settings: Settings,
    space: Annotated[str, typer.Argument(metavar="USER/SPACE", help="The Space to create or update.")],
    dry_run: Annotated[Path | None, typer.Option(metavar="DIR", help="Only write the Space's files there.")] = None,
    hardware: Annotated[str, typer.Option(help="For a new Space, such as cpu-basic or t4-small.")] = "zero-a10g",
    private: Annotated[bool, typer.Option("--private", help="Make a new Space private.")] = False,
    title: Annotated[str | None, typer.Option(help="The page's name.")] = None,
    examples: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Your own examples, which are published with the Space.")
    ] = None,
) -> None:
    """Publish the page and the API as a Hugging Face Space. The model's options become its defaults."""

    from ..server.examples import examples_in
    from .space import check_name, publish, write_bundle

    check_name(space)
    chosen = asdict(settings).items() - asdict(Settings()).items()
    defaults = {f"JEVLENS_{name.upper()}": str(value) for name, value in sorted(chosen)}
    if title is not None:
        defaults["JEVLENS_TITLE"] = ServerOptions(title=title).title
    files = [file for example in examples_in(examples) for file in example.files] if examples else []
    if dry_run:
        write_bundle(dry_run, defaults, files)
        print(f"The files of {space} are in {dry_run}. Nothing was uploaded.")
    else:
        print(f"Published at {publish(space, defaults, files, hardware, private)}. It takes some minutes to build.")
