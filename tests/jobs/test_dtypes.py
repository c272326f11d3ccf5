"""A table goes on in the dtype that it began with."""

import json
from pathlib import Path

import pytest

from tests.support.tables import photos


@pytest.fixture
def batch(jevlens, monkeypatch, tmp_path, light_folder):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JEVLENS_MODEL", str(light_folder))
    monkeypatch.setattr("engine.runtime.hardware.bfloat16_pays", lambda: False)

    def run(dtype, *questions):
        done = jevlens("batch", "in", "-o", "out.jsonl", "--dtype", dtype, *(f"-q{one}" for one in questions))
        assert done.code == 0, done.err
        rows = map(json.loads, Path("out.jsonl").read_text().splitlines())
        return [row["jevlens"]["dtype"] for row in rows], "This table began in bfloat16" in done.err

    return run


def test_auto_goes_on_as_the_table_began_and_another_dtype_gets_a_warning(batch):
    photos(1)
    assert batch("bfloat16", "It is red") == (["bfloat16"], False)
    photos(2)
    assert batch("auto", "It is red") == (["bfloat16"] * 2, False)
    assert batch("float32", "It is red", "It is blue") == (["float32"] * 2, True)
    photos(3)
    assert batch("auto", "It is red", "It is blue") == (["float32", "float32", "bfloat16"], False)
