"""The `jevlens` fixture. pytest imports this in every run, so the rest of JevLens is imported only on first use."""

import secrets
import shutil
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from .testing.suite import SuiteLens

RECORDS = pytest.StashKey[Path]()  # a folder for the run's checks, which the first of them makes
LENS = pytest.StashKey["SuiteLens"]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--jevlens-pictures", metavar="DIR", help="Keep the pictures of failed JevLens checks there.")
    parser.addoption("--jevlens-keep-passing", action="store_true", help="Keep those of checks that pass too.")
    parser.addoption("--jevlens-audit", action="store_true", help="Name the yes statements that cannot fail.")


def pytest_configure(config: pytest.Config) -> None:
    given = getattr(config, "workerinput", {}).get("jevlens records")
    config.stash[RECORDS] = Path(given or Path(tempfile.gettempdir(), f"jevlens-checks-{secrets.token_hex(8)}"))


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    node.workerinput["jevlens records"] = str(node.config.stash[RECORDS])


@pytest.fixture(scope="session")
def jevlens(pytestconfig: pytest.Config, tmp_path_factory: pytest.TempPathFactory) -> "SuiteLens":
    """`check`, `ask` and `decide`: on the server that JEVLENS_SERVER names, or else on one model for the whole run."""
    chosen = pytestconfig.getoption("--jevlens-pictures")
    folder = Path(pytestconfig.invocation_params.dir, chosen) if chosen else tmp_path_factory.getbasetemp() / "jevlens"
    return _lens(pytestconfig, folder)


def pytest_terminal_summary(terminalreporter: Any, exitstatus: int, config: pytest.Config) -> None:
    records, wants_audit = config.stash[RECORDS], config.getoption("--jevlens-audit")
    if hasattr(config, "workerinput") or not (records.exists() or wants_audit):
        return
    from .testing.summary import summary_lines

    auditor = _lens(config, records) if wants_audit and exitstatus != pytest.ExitCode.INTERRUPTED else None
    lines = list(summary_lines(records, auditor))
    if LENS in config.stash and config.getoption("--jevlens-keep-passing") and config.stash[LENS].kept:
        lines.append(f"The pictures that were judged are in {config.stash[LENS].folder}")
    if lines:
        terminalreporter.section("JevLens")
        terminalreporter.write_line("\n".join(lines))


def pytest_unconfigure(config: pytest.Config) -> None:
    if LENS in config.stash:
        config.stash[LENS].close()
    if RECORDS in config.stash and not hasattr(config, "workerinput"):
        shutil.rmtree(config.stash[RECORDS], ignore_errors=True)


def _lens(config: pytest.Config, folder: Path) -> "SuiteLens":
    """One for the run, so that the audit uses the model that the tests have loaded."""
    from .testing.suite import SuiteLens

    if LENS not in config.stash:
        config.stash[LENS] = SuiteLens(
            folder,
            config.stash[RECORDS],
            is_one_of_several=hasattr(config, "workerinput"),
            keeps_passing=config.getoption("--jevlens-keep-passing"),
            is_audited=config.getoption("--jevlens-audit"),
        )
    return config.stash[LENS]
