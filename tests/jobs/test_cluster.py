"""A batch on a real Ray cluster."""

import inspect
import pkgutil
import shutil
from contextlib import contextmanager

import psutil
import torch

from engine import Engine
from engine.cluster.ray_model import DASHBOARD, RayModel, connected
from engine.media.sources import media_item
from engine.protocol import Asked
from engine.protocol.compose import read_questions
from engine.runtime.settings import Settings
from tests.support.batches import QUESTIONS, pictures


def comparable(rows):
    return [(name, str(row) if isinstance(row, Exception) else row.to_dict()["answers"]) for name, row in rows]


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

    def vanishing(entries):
        """A file is gone as soon as it has been handed over."""
        for name, build in entries:
            yield name, build
            (tmp_path / name).unlink()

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
        for row in cluster.answer_each(vanishing(entries)):
            rows.append(row)
            if len(rows) == 3:
                workers[0].kill()
    assert comparable(rows) == expected


def test_the_private_method_that_starts_the_dashboard_is_where_we_patch_it():
    node = pkgutil.resolve_name(DASHBOARD.rpartition(".")[0])
    assert "self.start_api_server(" in inspect.getsource(node.start_head_processes)
