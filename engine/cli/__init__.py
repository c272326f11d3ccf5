"""The command line. A command imports torch or Gradio only when it runs, so that `--help` is instant."""

import io
import logging
import signal
import sys
from contextlib import suppress
from typing import Annotated, Any

import typer

from .. import __version__
from ..protocol import InputError, ModelError
from ..protocol.proxies import use_proxy_settings
from ..runtime.startup import collect_less_often, quiet_libraries
from .ask import ask
from .batch import batch
from .bench import bench
from .check import check
from .deploy import deploy
from .evaluate import evaluate
from .find import find
from .flag_order import InOrder
from .label import label
from .learn import learn
from .links import links
from .mcp import mcp
from .open import open_page
from .serve import serve
from .timeline import timeline
from .verify import verify
from .watch import watch

app = typer.Typer(
    help="Ask many questions about one picture and get a probability for each. With no command, serves the page.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
SPECIAL: dict[Any, dict[str, Any]] = {
    check: {"cls": InOrder},
    find: {"cls": InOrder},
    open_page: {"name": "open"},
    watch: {"context_settings": {"allow_extra_args": True}},  # the parser's refusal would repeat a password
    evaluate: {"name": "eval"},
}
for command in (
    serve,
    ask,
    check,
    batch,
    find,
    label,
    open_page,
    timeline,
    watch,
    evaluate,
    learn,
    links,
    mcp,
    verify,
    bench,
    deploy,
):
    app.command(**SPECIAL.get(command, {}))(command)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"JevLens {__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


def main() -> None:
    collect_less_often()
    arguments = sys.argv[1:]
    if not arguments or (arguments[0].startswith("-") and arguments[0] not in ("-h", "--help", "--version")):
        arguments = ["serve", *arguments]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # on Windows, a pipe would get a code page that lacks most scripts
    quiet_libraries()
    with suppress(InputError):  # a command that needs the network reports it
        use_proxy_settings()
    log = logging.getLogger("jevlens")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it cleans up as Ctrl+C does
    try:
        app(arguments)
    except (InputError, ModelError) as error:
        print(error, file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
