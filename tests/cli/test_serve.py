from unittest import mock

import pytest

from engine.web import server


@pytest.mark.parametrize(
    ("arguments", "zero_gpu", "works_ahead"), [([], "", True), (["--no-work-ahead"], "", False), ([], "true", False)]
)
def test_working_ahead_is_off_where_gpu_time_is_rationed(jevlens, monkeypatch, arguments, zero_gpu, works_ahead):
    monkeypatch.setenv("SPACES_ZERO_GPU", zero_gpu)
    monkeypatch.setattr(server, "running", running := mock.MagicMock())
    assert jevlens("serve", *arguments).code == 0
    assert running.call_args.args[1].work_ahead == works_ahead
