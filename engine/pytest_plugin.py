"""The `jevlens` fixture. pytest imports this in every run, so the rest of JevLens is imported only on first use."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from .lens import Lens


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--jevlens-pictures", metavar="DIR", help="Keep the pictures of failed JevLens checks there.")


@pytest.fixture(scope="session")
def jevlens(pytestconfig: pytest.Config, tmp_path_factory: pytest.TempPathFactory) -> Iterator["Lens"]:
    """`check`, `ask` and `decide`: on the server that JEVLENS_SERVER names, or else on one model for the whole run."""
    from .testing import SuiteLens

    chosen = pytestconfig.getoption("--jevlens-pictures")
    folder = Path(pytestconfig.invocation_params.dir, chosen) if chosen else tmp_path_factory.getbasetemp() / "jevlens"
    lens = SuiteLens(folder, is_one_of_several=hasattr(pytestconfig, "workerinput"))
    yield lens
    lens.close()
