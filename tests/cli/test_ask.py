import json
import os
import re
import shutil
import socket
import subprocess
import sys

import pytest

from tests.support.places import PHOTO, ROOT
from tests.support.processes import run


def test_the_table_has_a_row_for_each_question_and_warnings_go_to_standard_error(jevlens, tiny):
    done = jevlens("ask", PHOTO, "-t", "Sort", "-q", "A cup", "-q", "Which? [tea | coffee]")
    answers = tiny.ask(PHOTO, "Sort", ["A cup", "Which? [tea | coffee]"]).to_dict()["answers"]
    _, _, first, second, summary = done.out.splitlines()
    assert first.startswith("A cup") and f"yes {answers['q1']['noul']:.0%}" in first
    assert second.split()[:2] == ["Which?", answers["q2"]["choice"]]
    assert summary.startswith("tiny · cpu, float32")
    assert "Warning: tiny puts only" in done.err


def test_a_question_file_comes_before_typed_questions(jevlens, tiny, tmp_path):
    (tmp_path / "q.txt").write_text("One\n\n微信? [a < b]\n", encoding="utf-8")
    done = jevlens("ask", "--questions", tmp_path / "q.txt", "-q", "Three", "--json")
    assert json.loads(done.out)["answers"] == tiny.ask(questions=["One", "微信? [a < b]", "Three"]).to_dict()["answers"]


def test_a_request_file_finds_its_pictures_beside_itself(jevlens, tiny, tmp_path):
    shutil.copy(PHOTO, tmp_path / "cup.jpg")
    body = {"state": {"screen": "<image:1>"}, "questions": {"q1": {"type": "noul", "instructions": "A cup"}}}
    (tmp_path / "r.json").write_text(json.dumps(body | {"media": [{"type": "image", "path": "cup.jpg"}]}))
    done = jevlens("ask", "--request", tmp_path / "r.json", "--json")
    assert json.loads(done.out)["answers"] == tiny.ask(PHOTO, "", ["A cup"]).to_dict()["answers"]


def test_show_prompt_prints_the_prompt_and_nothing_else(jevlens, tiny):
    prompt = tiny.ask(PHOTO, "Sort", ["A cup"]).prompt
    assert (
        jevlens("ask", PHOTO, "-t", "Sort", "-q", "A cup", "--show-prompt").out
        == prompt.prefix + prompt.questions["q1"]
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([PHOTO], "There is no question"),
        (["absent.png", "-q", "A"], 'no file "absent.png"'),
        ([ROOT / "LICENSE", "-q", "A"], '"LICENSE"'),
        (["-q", "Which? [a | b"], "Line 1"),
        (["--questions", "absent.txt"], "absent.txt"),
        (["--request", ROOT / "Makefile"], "Makefile"),
        (["--request", "r.json", "-q", "A"], "--request holds the whole request"),
        (["-q", "A", "--dtype", "int3"], "int3"),
    ],
)
def test_bad_input_exits_with_2_and_a_sentence(jevlens, arguments, message):
    done = jevlens("ask", *arguments)
    assert (done.code, done.out) == (2, "")
    assert message in done.err.splitlines()[-1]


def test_a_taken_port_is_a_sentence(jevlens):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = jevlens("--port", taken.getsockname()[1])
    assert done.code == 2
    assert "the port is taken" in done.err


WATCHED = """
import sys
from engine.cli import main
for line in sys.stdin:
    sys.argv[1:] = line.split()
    try:
        main()
    except SystemExit as stop:
        print("exit", stop.code, *{"torch", "gradio", "transformers"} & sys.modules.keys())
"""


def test_help_and_every_slip_that_shows_without_a_model_come_before_torch(tmp_path):
    (tmp_path / "cut.jpg").write_bytes(PHOTO.read_bytes()[:3000])
    slips = [
        "ask cut.jpg -q A",
        "ask -q A --dtype int3",
        "ask -q A --calibration absent.json",
        "ask -q A --model absent --show-prompt",
        f"batch {PHOTO} -q A -o out.csv --device gpu",
        "batch absent -q A -o out.csv",
        "timeline cut.jpg -q A",
        "eval absent.csv",
        "verify --model .",
        "bench --baselines ours",
        "serve --model absent",
        "serve --media-root absent",
    ]
    program = [sys.executable, "-c", WATCHED]
    given = dict(cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(ROOT)}, capture_output=True, text=True)
    done = subprocess.run(program, input="\n".join([*slips, "--help"]), **given)
    assert re.findall("(?m)^exit (.*)", done.stdout) == ["2"] * len(slips) + ["0"]
    assert 'Cannot read "cut.jpg"' in done.stderr and "timeline" in done.stdout


def test_standard_error_has_no_librarys_chatter(smolvlm_folder):
    done = run("ask", "-q", "A", "--model", smolvlm_folder, "--dtype", "float32", "--device", "cpu")
    assert done.stderr == f"Loading {smolvlm_folder.name} on cpu in float32\n"
