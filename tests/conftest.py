import gc
import os
import signal
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from engine.runtime.startup import collect_less_often

# `make test-fast` does not even import these. The longest are first, so that no worker is left with one at the end.
SLOW_FILES = """
    test_install test_zerogpu test_page test_llamacpp test_both_doors test_generic test_cluster test_cameras
    test_gathering test_sidecars test_bench test_adapter test_gpu_path test_panel test_jobs test_load test_guards
    test_qwen_vl test_download test_verify test_lasting test_belonging test_proxy test_access test_notebook test_serve
    test_upstreams_server test_looking test_labelling test_mcp test_libreoffice test_other_browsers test_recordings
    test_views test_reported test_labels_by_picture test_batch_command test_change test_decisions test_blocked
    test_crowd test_machines test_regions_shared test_mcp_replies
""".split()  # noqa: SIM905
SLOW_FIXTURES = {"browser", "smolvlm_folder"}

collect_less_often()
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it, and tests end on it
if worker := os.environ.get("PYTEST_XDIST_WORKER"):  # each has one core, and ports of its own
    os.environ |= {"OMP_NUM_THREADS": "1", "GRADIO_SERVER_PORT": str(17_000 + 100 * int(worker.removeprefix("gw")))}

os.environ["XDG_DATA_HOME"] = tempfile.mkdtemp(prefix="jevlens-tests-")  # no test may touch real links
os.environ["JEVLENS_CACHE_DIR"] = tempfile.mkdtemp(prefix="jevlens-tests-")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_folders(monkeypatch):
    """Every door shares the user's answers and labels, so each test is another user. The findings stay."""
    shared = Path(os.environ["JEVLENS_CACHE_DIR"])
    own = Path(tempfile.mkdtemp(dir=shared))
    (own / "findings.json").symlink_to(shared / "findings.json")
    monkeypatch.setenv("JEVLENS_CACHE_DIR", str(own))
    monkeypatch.setenv("XDG_DATA_HOME", str(own / "data"))


@pytest.fixture(autouse=True)
def steady_passes(monkeypatch):
    """Which of a job's requests share a pass decides the last digits, so it must not depend on a busy machine."""
    monkeypatch.setattr("engine.read_ahead.PULL_SECONDS", 2)


def pytest_collection(session):
    """Not in `pytest_plugins`, or the process that only starts the workers would import torch before they could."""
    if not session.config.pluginmanager.has_plugin("dsession"):
        for name in ("browser", "command", "libraries", "models"):
            session.config.pluginmanager.import_plugin(f"tests.support.{name}")


def pytest_ignore_collect(collection_path, config):
    if collection_path.stem == "test_colab":
        return config.option.markexpr != "colab"
    return (config.option.markexpr == "not slow" and collection_path.stem in SLOW_FILES) or None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    import torch

    has_gpu = torch.cuda.is_available() or torch.backends.mps.is_available()
    for item in items:
        if item.path.stem in SLOW_FILES or SLOW_FIXTURES & set(item.fixturenames):
            item.add_marker("slow")
        if item.get_closest_marker("gpu") and not has_gpu:
            item.add_marker(pytest.mark.skip(reason="there is no GPU"))
    items.sort(key=lambda item: [*SLOW_FILES, item.path.stem].index(item.path.stem))
    gc.freeze()  # or each collection, as when an engine closes, would search all that the imports made
