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
AUDIT = pytest.StashKey[list[str]]()
LENS = pytest.StashKey["SuiteLens"]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--jevlens-pictures", metavar="DIR", help="Keep the pictures of failed JevLens checks there.")
    parser.addoption("--jevlens-keep-passing", action="store_true", help="Keep those of checks that pass too.")
    parser.addoption("--jevlens-audit", action="store_true", help="Name the yes statements that cannot fail.")
    parser.addoption("--jevlens-audit-strict", action="store_true", help="Audit, and fail the run if it names any.")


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


def pytest_sessionfinish(session: pytest.Session, exitstatus: int) -> None:
    config = session.config
    if hasattr(config, "workerinput") or not _wants_audit(config) or exitstatus == pytest.ExitCode.INTERRUPTED:
        return
    from .testing.summary import audit_lines

    config.stash[AUDIT], is_sound = audit_lines(config.stash[RECORDS], _lens(config, config.stash[RECORDS]))
    if config.getoption("--jevlens-audit-strict") and not is_sound and exitstatus == pytest.ExitCode.OK:
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
        config.stash[AUDIT].append("So --jevlens-audit-strict fails this run.")


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    records = config.stash[RECORDS]
    if hasattr(config, "workerinput") or not (records.exists() or AUDIT in config.stash):
        return
    from .testing.summary import summary_lines

    lines = [*summary_lines(records), *config.stash.get(AUDIT, [])]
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
            is_audited=_wants_audit(config),
        )
    return config.stash[LENS]


def _wants_audit(config: pytest.Config) -> bool:
    return config.getoption("--jevlens-audit") or config.getoption("--jevlens-audit-strict")
