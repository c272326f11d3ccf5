"""`jevlens links`"""

import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from ..protocol import InputError, Message, quote
from ..server.links import Links, StoredLink
from ..server.options import ServerOptions

DataDir = Annotated[
    Path | None, typer.Option(envvar="JEVLENS_DATA_DIR", help="The server's. Default: your user data folder.")
]
Unwanted = Annotated[
    list[str] | None,
    typer.Option(metavar="LINK_OR_VISITOR", help="Repeatable: a link's address or id, or a visitor for all of theirs."),
]


def links(data_dir: DataDir = None, delete: Unwanted = None) -> None:
    """List the links that visitors have shared on this machine, or delete some. The server may be running."""
    folder = ServerOptions(data_dir=data_dir).data_folder
    if data_dir and not folder.is_dir():
        raise InputError("--data-dir {data_dir} is not a folder.", quote(folder, 200))
    store = Links(folder, 0)
    stored = store.all()
    if not delete:
        return _show(store, stored, folder)
    unwanted = {link for name in delete for link in _named(name, stored)}
    for link in unwanted:
        store.remove(link.id)
    print(f"Links deleted: {len(unwanted):,}, with {_megabytes(sum(link.nbytes for link in unwanted))} MB.")


def _named(name: str, stored: list[StoredLink]) -> list[StoredLink]:
    in_address = re.search(r"[?&]link=(\w+)", name)
    wanted = in_address[1] if in_address else name.strip()
    found = [link for link in stored if wanted and wanted in (link.id, link.visitor)]
    if not found:
        raise InputError("There is no link or visitor {name}, so nothing was deleted.", quote(name, 200))
    return found


def _show(store: Links, stored: list[StoredLink], folder: Path) -> None:
    from ..server.browser.saved import read_saved

    if stored:
        print(f"{'Link':32}  {'Made (UTC)':19}  {'Visitor':8}  {'Size':>9}  About", file=sys.stderr)
    for link in stored:
        saved, _ = read_saved(store.get(link.id)[0], Message("The link"))
        about = saved.form.task.strip() or saved.form.questions.strip().partition("\n")[0]
        print(
            f"{link.id}  {link.created}  {link.visitor or '-':8}  {_megabytes(link.nbytes):>6} MB  {quote(about, 40)}"
        )
    total = _megabytes(sum(link.nbytes for link in stored))
    print(f"Links in {folder}: {len(stored):,}, with {total} MB.", file=sys.stderr)


def _megabytes(nbytes: int) -> str:
    return f"{nbytes / 2**20:,.1f}"
