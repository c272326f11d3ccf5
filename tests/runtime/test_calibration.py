import pytest

from engine import Engine, InputError
from engine.learning.calibration import Calibration


def test_the_temperature_is_looked_up_by_kind_and_count_then_kind_then_is_one(variant, tiny):
    questions = {"A? [a | b | c]": 0.5, "A? [a | b]": 3, "A": 1.7, "A? [a < b < c]": 1}
    folder = variant({"calibration.json": '{"temperatures": {"choice:3": 0.5, "choice": 3, "noul": 1.7}}'})
    calibrated = Engine.load(folder, "cpu", "float32").ask(questions=list(questions)).answers.values()
    raw = tiny.ask(questions=list(questions)).answers.values()
    for temperature, after, before in zip(questions.values(), calibrated, raw, strict=True):
        powers = [p ** (1 / temperature) for p in before.distribution]
        assert after.distribution == pytest.approx([power / sum(powers) for power in powers], abs=1e-6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "not valid JSON at line 1"),
        ('{"noul": 2}', "must look like"),
        *((f'{{"temperatures": {{"noul": {t}}}}}', 'gives "noul"') for t in ("0", "-1", "NaN", '"warm"', "true")),
    ],
)
def test_a_bad_file_is_named(tmp_path, text, message):
    (tmp_path / "calibration.json").write_text(text)
    with pytest.raises(InputError, match=f"calibration.json .*{message}"):
        Calibration.beside(tmp_path)


def test_a_named_file_replaces_the_one_beside_the_weights(jevlens, tmp_path):
    (tmp_path / "flat.json").write_text('{"temperatures": {"noul": 1e9}}')
    assert '"noul": 0.5\n' in jevlens("ask", "-q", "Fine", "--json", "--calibration", tmp_path / "flat.json").out
