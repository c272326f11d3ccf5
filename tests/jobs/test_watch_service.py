"""A watch that is left alone: its config file, its ids, its outages, and labels that reach it while it runs."""

import base64
import io
import json
import re
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import pytest
from PIL import Image

from engine import InputError
from engine.api.lens import Lens
from engine.exports.alerts import Receiver
from engine.exports.camera_record import CameraRecord
from engine.exports.device_ids import device_id, id_of
from engine.exports.home_assistant import HomeAssistant, broker_at
from engine.exports.reporting import ReportedCamera, run_cameras
from engine.jobs.watch.camera import Camera
from engine.jobs.watch.config import Checks, read_config
from engine.jobs.watch.corrections import LabelsOnceThere
from engine.jobs.watch.watch import watch
from engine.media.cameras.shots import Shot
from engine.media.cameras.sources import Source
from engine.protocol import Answer, Asked, ModelUnavailable, View
from engine.protocol.compose import read_questions
from engine.store import cameras
from engine.store.database import Database
from tests.support.cameras import DOOR, WITHOUT_A_MODEL, SeesRed, Yard, receiver
from tests.support.clips import clip
from tests.support.places import ROOT, SAMPLES, unavailable
from tests.support.searches import answered_by

CONFIG = """\
for: 2s
cameras:
  Garage:
    source: ${GARAGE}
    questions:
      - question: The door is open
        notify: ["${ALERTS}"]
      - question: The door is open
        region: [0, 30, 60, 60]
        for: 0
      - {question: It is surely open, above: 0.99}
  后院:
    source: back.mp4
    task: Watch the yard
    questions:
      - Which? [red | None]
"""


@pytest.fixture(autouse=True)
def elsewhere(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    answered_by(SeesRed, monkeypatch)


def live(frames, region=None, task=""):
    """Return a live camera that gives these pictures, one a second."""
    source = Source("yard", "yard", True, lambda: (Shot(frame, second) for second, frame in enumerate(frames)))
    return Camera.asking(source, Asked(task, read_questions(DOOR), view=View.of(region)))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_file_watches_many_cameras_each_question_in_its_own_way(jevlens, monkeypatch, encoding):
    yard = Yard((5, 12), size=(160, 90), thing=(70, 50, 16))
    Path("home").mkdir()
    for name in ("garage.mp4", "home/back.mp4"):
        Path(name).write_bytes(clip(times=range(12), draw=yard, preset="ultrafast"))
    Path("home/cameras.yaml").write_text(CONFIG, encoding, newline="\r\n")
    with receiver() as (address, taken, _):
        monkeypatch.setenv("GARAGE", "garage.mp4")
        monkeypatch.setenv("ALERTS", address)
        done = jevlens("watch", "--config", "home/cameras.yaml")
    assert done.code == 0, done.err
    lines = {
        (line["name"], line["question"], line["second"], line["state"])
        for line in map(json.loads, done.out.splitlines())
    }
    assert lines == {
        ("Garage", DOOR, 0, "no"),
        ("Garage", DOOR, 7, "yes"),
        ("Garage", "It is surely open", 0, "no"),
        ("后院", "Which?", 2, "None"),
        ("后院", "Which?", 7, "red"),
    }
    assert [(alert["title"], alert["message"].split(",")[0]) for alert in taken] == [("Garage", f"{DOOR}: yes")]


@pytest.mark.parametrize(
    ("old", "new", "line", "said"),
    [
        ("for: 2s", "for: soon", 1, "for takes a time"),
        ("${GARAGE}", "${UNSET}", 4, "UNSET is not set"),
        ("${GARAGE}", "rtsp://me:secret@", 4, "is not an address"),
        ("source: back.mp4", "sauce: back.mp4", 13, '"sauce" is none of'),
        ("    source: back.mp4\n", "", 13, '"source" is missing'),
        ("后院", "Garage", 12, "there twice"),
        ('"${ALERTS}"', "nothing://secret@127.0.0.1", 7, "not one that Apprise knows"),
        ("[0, 30, 60, 60]", "[0, 30]", 9, "A region is"),
        ("above: 0.99", "above: 99", 11, "between 0 and 1"),
        ("above: 0.99", "above: high", 11, "between 0 and 1"),
        ("- Which? [red | None]", "- Status: open", 16, "put it in quotes"),
        ("- Which? [red | None]", "- {question: 'Which? [a | b]', above: 0.5}", 16, "Only a statement"),
        ("    task: Watch", "\ttask: Watch", 14, "not valid YAML"),
        ("for: 2s", "mqtt: me:secret@127.0.0.1", 1, "The broker is not an address"),
    ],
)
def test_a_slip_in_the_file_names_its_line_and_no_password(monkeypatch, old, new, line, said):
    monkeypatch.setenv("GARAGE", "rtsp://127.0.0.1:9/")
    monkeypatch.setenv("ALERTS", "json://127.0.0.1:9/")
    Path("back.mp4").touch()
    Path("cameras.yaml").write_text(CONFIG.replace(old, new), "utf-8")
    with pytest.raises(InputError) as refusal:
        read_config(Path("cameras.yaml"), {}, 1, Checks(Receiver, broker_at))
    message = str(refusal.value)
    assert re.search(rf"[Ll]ine {line}\b", message) and said in message and "secret" not in message


def test_a_camera_that_hangs_or_fails_delays_no_other():
    def hanging():
        others_are_done.wait(30)
        yield from ()

    def failing():
        raise InputError("It is damaged.")

    others_are_done, record, lines = threading.Event(), CameraRecord(Database()), []
    good = live(map(Yard((1, 2)), range(3)))
    stuck, broken = (replace(good, source=replace(good.source, shots=shots)) for shots in (hanging, failing))

    def show(line):
        lines.append(line["state"])
        if len(lines) == 3:
            others_are_done.set()

    with pytest.raises(InputError, match="damaged"):
        run_cameras(SeesRed(), [ReportedCamera(SeesRed(), one, record) for one in (stuck, broken, good)], show)
    assert others_are_done.is_set() and lines == ["no", "yes", "no"]


def test_a_small_frame_a_refused_request_and_a_server_that_is_not_up_are_unknown_for_a_while():
    class Flaky(SeesRed):
        def identity(self):
            raise ModelUnavailable("It does not answer.")

        def decide(self, request):
            if fault := faults.pop(0):
                raise fault
            return super().decide(request)

    faults = [ModelUnavailable("It does not answer."), None, None, None, InputError("It answered 422."), None]
    yard = Yard((6, 99))
    frames = [*map(yard, (0, 1)), yard(2).reduce(4), yard(3), yard(4).reduce(2), *map(yard, (5, 6, 7))]
    job = watch(Flaky(), live(frames, "100,60,150,100"))
    job.start()
    model, view = "The model does not answer", "The view is lost or frozen"
    assert [change.to_dict().get("cause", change.state) for change in job.changes()] == [
        *(model, "no", view, "no", view, "no", model, "yes")
    ]


def ids_of(*addresses, at_once=False):
    record, found = CameraRecord(), []
    with ExitStack() as running:
        for address in addresses:
            found.append(device_id(Camera(Source.of(address, 1), []), record, running))
            if not at_once:
                running.close()
    return found


def test_channels_get_ids_of_their_own_and_a_new_password_or_token_changes_none():
    recorder = "rtsp://127.0.0.1:9/user=me_password={}_channel={}_stream=0.sdp".format
    first, second, first_again, second_again = ids_of(*(recorder(*one) for one in ("a2", "a1", "b2", "b1")))
    assert first == first_again == id_of("127.0.0.1", "rtsp://127.0.0.1:9/user=me_")  # as it was released
    assert second == second_again != first
    assert len(set(ids_of("http://127.0.0.1:9/a?token=1", "http://127.0.0.1:9/a?token=2"))) == 1
    profiles = "rtsp://127.0.0.1:9/b?token=profile1", "rtsp://127.0.0.1:9/b?token=profile2"
    together = ids_of(*profiles, at_once=True)
    assert len(set(together)) == 2 and ids_of(*reversed(profiles)) == together[::-1]


def test_an_option_called_none_is_a_value_in_home_assistant():
    camera = Camera.asking(live([Yard()(0)]).source, Asked("", read_questions("Who? [Cat | None]")))
    job, sent = watch(SeesRed(), camera), {}
    broker = HomeAssistant("mqtt://127.0.0.1:9", "yard", "yard", job.sensors)
    broker._send = sent.__setitem__
    broker.tell(next(job.changes()))
    (sensor,) = broker._discovery()["cmps"].values()
    assert (sensor["options"], sent[sensor["state_topic"]]) == (["Cat", "(None)"], "(None)")


class SeesAnything(SeesRed):
    """It says yes to a shadow too."""

    def decide(self, request):
        result = super().decide(request)
        return result.model_copy(update={"answers": {"q1": Answer.of(request.questions["q1"], (0.9, 0.1))}})


@pytest.mark.parametrize("region", [None, "100,0,200,150"])
@pytest.mark.parametrize("which", ["kept", "sent", "sent and compressed"])
def test_one_label_on_an_alerts_picture_silences_frames_like_it_and_never_the_event(
    jevlens, monkeypatch, region, which
):
    yard = Yard((4000, 4003), thing=(150, 100, 8), dusk=0.00002)
    answered_by(SeesAnything, monkeypatch)
    Path("yard.mp4").write_bytes(clip(times=range(2), draw=yard, crf="18"))
    with receiver() as (address, taken, _):
        flags = (
            "-t",
            "Mind the yard",
            "--pictures",
            "kept",
            "--notify",
            address,
            *(["--region", region] if region else []),
        )
        picture = json.loads(jevlens("watch", "yard.mp4", "-q", DOOR, *flags).out)["picture"]
    if which != "kept":
        jpeg, picture = base64.b64decode(taken[0]["attachments"][0]["base64"]), "from my phone.jpg"
        Path(picture).write_bytes(jpeg)
        if "compressed" in which:
            Image.open(io.BytesIO(jpeg)).save(picture, quality=70)

    def frames():
        yield yard(0)
        assert jevlens("label", picture, *(["-q", DOOR.lower()] if region else []), "--as", "no").code == 0
        yield from map(yard, range(3990, 4008))

    with closing(
        watch(SeesAnything(), live(frames(), region, "Mind the yard"), LabelsOnceThere()).changes()
    ) as changes:
        assert [(change.second, change.state) for change in changes] == [(0, "yes"), (1, "no"), (11, "yes"), (14, "no")]


def test_python_obeys_labels_and_a_picture_that_no_watch_made_needs_its_question(jevlens):
    Path("yard.mp4").write_bytes(clip(times=range(2), draw=Yard(), crf="18"))
    Yard()(0).save("frame.png")
    assert "Give the question" in jevlens("label", "frame.png", "--as", "no").err
    lens = Lens(SeesAnything())
    lens.label("frame.png", DOOR, "no")
    assert [(line["state"], line["by_label"]) for line in lens.watch("yard.mp4", DOOR)] == [("no", True)]


def test_the_docs_unit_is_one_that_systemd_takes():
    if not shutil.which("systemd-analyze"):
        unavailable("systemd is not installed")
    (unit,) = re.findall(r"```ini\n(.*?)```", (ROOT / "docs/watch.md").read_text(), re.S)
    Path("jevlens-watch.service").write_text(re.sub(r"ExecStart=\S+", f"ExecStart={sys.executable}", unit))
    done = subprocess.run(["systemd-analyze", "verify", "./jevlens-watch.service"], capture_output=True, text=True)
    assert done.returncode == 0 and "jevlens-watch" not in done.stderr


def test_a_stored_record_of_cameras_opens():
    shutil.copy(SAMPLES / "cameras-v1.jevlens", "labels.jevlens")
    record = CameraRecord(Database(Path("labels.jevlens")))
    (frame,) = cameras.frames_like(record.work, "a" * 32)
    assert (frame.path, record.work.meaning_of(frame.asked)[:2]) == (Path("/kept/1.jpg"), ["A task", "1,2,3,4"])
    one = ReportedCamera(SeesRed(), replace(live([]), questions=[replace(live([]).questions[0], notify=["a"])]), record)
    one.add_receiver("a", Receiver("json://127.0.0.1:9/"))
    (sensor,) = one.watch.sensors
    assert sensor._before_loss == 0 and one.listeners[0]._outbox.saved(sensor)["missed"] == [["then", "yes"]]


def test_a_label_goes_to_the_right_one_of_two_zones_that_kept_the_same_frame_and_its_picture_stays(
    jevlens, monkeypatch
):
    def watched(*flags):
        return json.loads(jevlens("watch", "yard.mp4", "-q", DOOR, "--pictures", "kept", *flags).out)

    answered_by(SeesAnything, monkeypatch)
    Path("yard.mp4").write_bytes(clip(times=range(2), draw=Yard(), crf="18"))
    zone = "--region", "100,50,100,100"
    whole, _ = watched(), watched(*zone)
    assert f'asked "{DOOR}".' in jevlens("label", whole["picture"], "--as", "no").err
    assert (watched()["state"], watched(*zone, "--keep-mb", 0)["state"]) == ("no", "yes")
    assert Path(whole["picture"]).exists() and len(list(Path("kept").iterdir())) == 3  # of four; two are that picture


def test_a_slow_receiver_is_waited_for_and_not_sent_the_alert_again():
    (service,) = Receiver("json://127.0.0.1:9/")._service
    (impatient,) = Receiver("json://127.0.0.1:9/?rto=1")._service
    assert (service.request_timeout[1], impatient.request_timeout[1]) == (120, 1)


def test_sigterm_ends_the_process_while_a_receiver_holds_an_alert():
    Path("inbox").mkdir()
    Yard((0, 1))(0).save("inbox/1.jpg")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(60)
        flags = ["-q", DOOR, "--notify", f"json://127.0.0.1:{silent.getsockname()[1]}/?rto=3600"]
        command = [sys.executable, "-c", WITHOUT_A_MODEL, "watch", Path("inbox").resolve(), *flags]
        process = subprocess.Popen(command, cwd=ROOT)
        try:
            with silent.accept()[0]:
                process.terminate()
                assert process.wait(30) == 1
        finally:
            process.kill()
            process.wait()


def test_a_label_is_taken_back_on_any_frame_that_it_decided_and_on_no_other(jevlens, monkeypatch):
    def watched(name):
        return json.loads(jevlens("watch", name, "-q", DOOR, "--pictures", "kept").out)

    answered_by(SeesAnything, monkeypatch)
    for name, yard, crf in ("a.mp4", Yard(), "18"), ("alike.mp4", Yard(), "20"), ("event.mp4", Yard((0, 9)), "18"):
        Path(name).write_bytes(clip(times=range(2), draw=yard, crf=crf))
    jevlens("label", watched("a.mp4")["picture"], "-q", DOOR.lower(), "--as", "no")
    alike, event = watched("alike.mp4"), watched("event.mp4")
    assert "no such label" in jevlens("label", event["picture"], "--as", "").err
    assert watched("a.mp4")["by_label"] and alike["by_label"]
    assert "taken back: 1" in jevlens("label", alike["picture"], "--as", "").err
    assert watched("a.mp4")["state"] == "yes"
