"""A table that a real spreadsheet has opened and saved."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.batches import rows_of
from tests.support.places import unavailable
from tests.support.tables import answers_in, found_in, labels_in, picture, run, save

RED, AGE, HOW = QUESTIONS = "It is red", "Age? [1-2 | 3-5 | 6/7]", "How? [low < mid < high]"
NAMES = ["狗狗.png", "猫猫.png", "Zürich.png", "007", "3-5", "=1+1.png", "a, b; c.png", "1e5"]
LANGUAGES = {"en-US": 1033, "de-DE": 1031}
UTF_8, ANSI = 76, 1
SETTINGS = """<oor:items xmlns:oor="http://openoffice.org/2001/registry"><item oor:path="/org.openoffice.Setup/L10N">
<prop oor:name="ooSetupSystemLocale"><value>{}</value></prop></item></oor:items>"""


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    """Opens out.csv, finding dates and numbers as Excel does, and saves it as it is shown."""
    if not shutil.which("soffice"):
        unavailable("LibreOffice is not installed")
    profiles = tmp_path_factory.mktemp("office")

    def open_and_save(language, separator, encoding):
        (user := profiles / language / "user").mkdir(parents=True, exist_ok=True)
        (user / "registrymodifications.xcu").write_text(SETTINGS.format(language))
        reading = f"--infilter=CSV:44,34,{UTF_8},1,,{LANGUAGES[language]},false,true"
        writing = f"csv:Text - txt - csv (StarCalc):{ord(separator)},34,{encoding},1,,0,false,true,true"
        profile = f"-env:UserInstallation={user.parent.as_uri()}"
        command = ["soffice", profile, "--headless", reading, "--convert-to", writing, "--outdir", "saved", "out.csv"]
        subprocess.run(command, check=True, capture_output=True, timeout=120, env=os.environ | {"LC_ALL": "C.UTF-8"})
        Path("saved/out.csv").replace("out.csv")

    return open_and_save


@pytest.mark.parametrize(
    ("language", "separator", "encoding", "damage"),
    [("en-US", ",", UTF_8, b"\n7,"), ("de-DE", ";", UTF_8, b"\n7;"), ("de-DE", ";", ANSI, b"\n??.png;")],
)
def test_it_comes_back_with_its_answers_and_exactly_the_typed_labels(
    office, tmp_path, monkeypatch, language, separator, encoding, damage
):
    monkeypatch.chdir(tmp_path)
    for number, name in enumerate(NAMES):
        Path(name).write_bytes(picture(number))
    run(QUESTIONS, given=NAMES)
    rows = [row | {"my notes": ""} for row in rows_of("out.csv")]
    other = next(option for option in ("3-5", "1-2") if option != rows[1][AGE])
    typed = [{RED: "1", "my notes": "keep"}, {RED: "no", AGE: other}, {"checked": "x"}, {HOW: "high"}]
    save([row | cells for row, cells in zip(rows, typed + [{}] * 4, strict=True)])
    clean = shutil.copytree(tmp_path, tmp_path / "clean")
    office(language, separator, encoding)
    assert damage in Path("out.csv").read_bytes()

    confirmed = {
        "q1": "yes" if float(rows[2][RED]) > 0.5 else "no",
        "q2": rows[2][AGE],
        "q3": rows[2][f"{HOW} (level)"],
    }
    labels = {"狗狗": {"q1": "yes"}, "猫猫": {"q1": "no", "q2": other}, "Zürich": confirmed, "007": {"q3": "high"}}
    assert labels_in("out.csv") == labels
    found = found_in("out.csv", RED)
    assert run(QUESTIONS, given=NAMES) == []
    monkeypatch.chdir(clean)
    assert found_in("out.csv", RED) == found
    run(QUESTIONS, given=NAMES)
    assert answers_in(tmp_path / "out.csv") == answers_in("out.csv")
