"""Running the DataFrame example as its reader would."""

import os
import re
import signal
import subprocess

import pandas as pd

from .places import ROOT
from .servers import served


def check_the_dataframe_example(python, engine, folder, monkeypatch, **variables):
    """It is interrupted at its tenth row, and run twice more."""
    asked, processes, answer = [], [], engine.local.answer_all

    def counted(plan, caller):
        asked.append(plan)
        if len(asked) == 10:
            processes[0].send_signal(signal.SIGINT)
            processes[0].wait(60)
        return answer(plan, caller)

    def run():
        command = [python, ROOT / "examples" / "products" / "add_columns.py"]
        given = os.environ | variables | {"JEVLENS_SERVER": server.url}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        processes.append(subprocess.Popen(command, cwd=folder, env=given, **pipes))
        return processes[-1].communicate()[0]

    monkeypatch.setattr(engine.local, "answer_all", counted)
    monkeypatch.setattr(engine.local.runner, "batch_tokens", 128)  # so that two requests are in flight
    with served(engine, ui=False) as (server, _):
        assert "KeyboardInterrupt" in run()
        resumed, repeated = run(), run()
    assert re.search("about 3[12] of 40 rows", resumed) and "Lesson kept." in resumed, resumed
    assert "about 0 of 40 rows" in repeated and 41 <= len(asked) <= 42
    rows = pd.read_csv(folder / "products.csv")
    assert list(rows)[3:] == ["fits_title", "fits_title_label", "used", "used_label", "error"]
    assert rows["used_label"].notna().sum() == 24 and rows["error"].isna().all()
    assert list(rows["used"][24:] > 0.5) == list(rows["known_as_used"][24:])
