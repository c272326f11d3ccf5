"""A batch on a real Ray cluster."""

import inspect
import pkgutil
import shutil
from contextlib import contextmanager

import psutil
import pytest
import torch

from engine import Engine
from engine.cluster.ray_model import DASHBOARD, RayModel, connected
from engine.media.sources import media_item
from engine.protocol import Asked
from engine.protocol.compose import read_questions
from engine.runtime.settings import Settings
from tests.support.batches import QUESTIONS, pictures
from tests.support.engines import probabilities


def comparable(rows):
    """A worker's two requests may share a pass, which changes the last digits."""
    return [(name, str(row) if isinstance(row, Exception) else probabilities(row)) for name, row in rows]


@contextmanager
def threads(count):
    """A sum's last digit depends on how many threads share it, and each worker gets its share of the cores."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def test_two_workers_give_the_single_process_rows_without_a_shared_disk_though_one_is_killed(light_folder, tmp_path):
    alone = Engine.load(light_folder, "cpu", "float32")
    pictures(tmp_path / "in", 16)
    (tmp_path / "in" / "bad.png").touch()
    asked = Asked("Sort", read_questions(QUESTIONS))
    entries = [(path, lambda path=path: asked.about(media_item(path))) for path in sorted((tmp_path / "in").iterdir())]
    model = shutil.copytree(light_folder, tmp_path / "light")

    def plan_and_vanish(request):
        """A file is gone as soon as it has been read."""
        plan = RayModel.plan(cluster, request)
        for item in request.items.values():
            item.source.unlink()
        return plan

    with connected("local") as ray:
        with threads(max(1, int(ray.cluster_resources()["CPU"]) // 2)):
            expected = comparable(alone.local.answer_each(entries))
        cluster = RayModel(ray, Settings(str(model), "cpu", "float32"), 2, send_files=True)
        assert cluster.identity() == alone.local.identity()
        shutil.rmtree(model)
        processes = {process: " ".join(process.cmdline()) for process in psutil.Process().children(recursive=True)}
        assert not [line for line in processes.values() if "dashboard.py" in line]
        workers = [process for process, line in processes.items() if line.startswith("ray::Worker")]
        assert len(workers) == 2
        rows = []
        cluster.plan = plan_and_vanish
        for row in cluster.answer_each(entries):
            rows.append(row)
            if len(rows) == 3:
                workers[0].kill()
    assert comparable(rows) == [(name, pytest.approx(row, abs=5e-6)) for name, row in expected]


def test_the_private_method_that_starts_the_dashboard_is_where_we_patch_it():
    node = pkgutil.resolve_name(DASHBOARD.rpartition(".")[0])
    assert "self.start_api_server(" in inspect.getsource(node.start_head_processes)
