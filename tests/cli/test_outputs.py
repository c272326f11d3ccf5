"""What the commands do with a file that is already where they would write."""

import errno
import os
from pathlib import Path

from tests.support.batches import rows_of
from tests.support.clips import clip
from tests.support.engines import noise


def test_no_command_destroys_a_file_that_it_did_not_write(jevlens, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "clip.mp4").write_bytes(clip())
    noise(64, 64).save("a.png")
    Path("labels.csv").write_text("file,A\na.png,yes")
    jevlens("batch", "a.png", "-qA", "-o", "theirs.csv")
    theirs = Path("theirs.csv").read_bytes()
    commands = [
        *(["timeline", "clip.mp4", "-qA", "--from", "0:01.5", "--to", 3, flag] for flag in ("-o", "--report")),
        *(["eval", "labels.csv", flag] for flag in ("--report", "--fit", "--export-training")),
        *(["check", "a.png", "--yes", "A", "--min", 1, flag] for flag in ("--report", "--junit")),
        ["ask", "a.png", "-qA", "--explain"],
        ["learn", "labels.csv", "-o"],
    ]
    for number, command in enumerate(commands):
        Path(f"own{number}").touch()
        assert {jevlens(*command, f"own{number}").code for _ in range(2)} <= {0, 4}, command
        for other in ("theirs.csv", *([f"own{number - 1}"] if number else [])):
            assert "is not this command's own" in jevlens(*command, other).err
    assert Path("theirs.csv").read_bytes() == theirs
    assert [row["second"] for row in rows_of("own0")] == ["1.5", "2.5"]

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    report = Path("own1").read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    assert "no space left" in jevlens("timeline", "clip.mp4", "-qB", "--report", "own1").err
    assert (Path("own1").read_bytes(), list(tmp_path.glob(".own*"))) == (report, [])
