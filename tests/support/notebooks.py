"""The notebook as its user gets it, run in a real kernel."""

import os
import re
import shutil
import sysconfig
import venv
from contextlib import contextmanager
from pathlib import Path

import nbformat
from nbclient import NotebookClient

from .places import ROOT

# Colab's upload dialog, in which the user chooses the file that CHOSEN names.
COLABS_FILES = """
import os, shutil

def upload():
    shutil.copy(os.environ["CHOSEN"], ".")
    return {os.path.basename(os.environ["CHOSEN"]): b""}
"""


def copy_checkout(folder):
    ignored = shutil.ignore_patterns(".*", "__pycache__", "build", "*.egg-info", "node_modules")
    return shutil.copytree(ROOT, folder, ignore=ignored)


def repository_zip(folder):
    """As GitHub packs it, in a folder named after the branch."""
    copy_checkout(folder / "jevlens-main")
    return shutil.make_archive(str(folder / "jevlens-main"), "zip", folder, "jevlens-main")


def environment(folder):
    """A new one that borrows this one's dependencies, but not JevLens. Returns its site-packages."""
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/*/site-packages")
    (folder / "borrowed").mkdir()
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if "jevlens" not in entry.name:
            (folder / "borrowed" / entry.name).symlink_to(entry)
    (packages / "borrowed.pth").write_text(str(folder / "borrowed"))
    return packages


def add_colabs_module(packages):
    (packages / "google" / "colab").mkdir(parents=True)
    (packages / "google" / "colab" / "__init__.py").touch()
    (packages / "google" / "colab" / "files.py").write_text(COLABS_FILES)


def code_cells():
    book = nbformat.read(ROOT / "notebooks" / "jevlens.ipynb", 4)
    return [cell.source for cell in book.cells if cell.cell_type == "code"]


@contextmanager
def kernel(python, folder, **variables):
    """Yields a function that runs a cell, and returns what the cell shows."""
    client = NotebookClient(nbformat.v4.new_notebook(), timeout=900, resources={"metadata": {"path": folder}})
    client.create_kernel_manager().kernel_spec.argv[0] = str(python)

    def run(source):
        client.nb.cells.append(cell := nbformat.v4.new_code_cell(source))
        client.execute_cell(cell, len(client.nb.cells) - 1)
        return "".join(one.get("text") or one.get("data", {}).get("text/html", "") for one in cell.outputs)

    with client.setup_kernel(env=os.environ | {name: str(value) for name, value in variables.items()}):
        yield run


def frame_in(shown):
    (address,) = re.findall('<iframe src="(.*?)"', shown)
    return address
