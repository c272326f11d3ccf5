"""`jevlens watch` on a recording, and the rules by which a state changes and someone is told."""

import base64
import io
import json
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from engine.exports import alerts
from engine.jobs.watch.sensors import Change, Sensor
from engine.media.cameras.addresses import Address
from engine.protocol import Answer, InputError
from engine.protocol.syntax import parse_line
from tests.support.cameras import DOOR, SeesRed, Yard
from tests.support.clips import clip
from tests.support.loopback import Quiet, listening
from tests.support.recordings import clock_restarts
from tests.support.searches import answered_by
from tests.support.servers import until

SMALL = dict(size=(160, 90), thing=(70, 50, 16))
QUESTION = parse_line(DOOR, 1)


@pytest.fixture
def watch(jevlens, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    answered_by(SeesRed, monkeypatch)

    def run(video, *flags):
        Path("yard.mp4").write_bytes(video)
        done = jevlens("watch", "yard.mp4", "-q", DOOR, *flags)
        assert done.code == 0, done.err
        return [json.loads(line) for line in done.out.splitlines()], done.err

    return run


def states(lines):
    return [(line["second"], line["state"]) for line in lines]


@contextmanager
def receiver():
    """Yields its Apprise address, what it has taken, and a list whose first item is the status that it answers."""
    taken, status = [], [200]

    class Handler(Quiet):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if status[0] == 200:
                taken.append(body)
            status.append(status[0])
            self.send_json({}, status[-1])

    with listening(Handler) as host:
        yield f"json://me:secret@{host}/", taken, status


def test_one_alert_with_its_picture_for_one_event_and_none_for_a_short_one(watch):
    video = clip(times=range(90), draw=Yard((10, 14), (30, 45), (47, 60), **SMALL), preset="ultrafast")
    with receiver() as (address, taken, _):
        lines, said = watch(video, "--for", "8s", "--notify", address, "--pictures", "kept", "--name", "<Garage>")
    assert states(lines) == [(0, "no"), (38, "yes"), (68, "no")]
    assert list(lines[1]) == ["time", "second", "name", "question", "state", "p", "picture"]
    assert (lines[1]["name"], lines[1]["question"], round(lines[1]["p"], 2)) == ("<Garage>", DOOR, 0.95)
    assert datetime.fromisoformat(lines[1]["time"]) - datetime.fromisoformat(lines[0]["time"]) == timedelta(seconds=38)
    (alert,) = taken
    assert (
        alert["title"] == "<Garage>"
        and f"{DOOR}: yes, at 38 s of the recording" in alert["message"]
        and "of 90 frames" in said
    )
    sent = io.BytesIO(base64.b64decode(alert["attachments"][0]["base64"]))
    reds = [Image.open(one).getpixel((78, 58))[0] > 180 for one in (sent, *(line["picture"] for line in lines))]
    assert reds == [True, False, True, False]


@pytest.mark.parametrize("service", ["form://{}/", "apprise://{}/token", "json://{}/"])
def test_an_alert_has_its_own_picture_and_of_that_only_the_region(watch, service):
    bodies = []

    class Handler(Quiet):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_json({})

    Path("picture.jpg").write_bytes(b"Unrelated")
    with listening(Handler) as host:
        video = clip(times=range(4), draw=Yard((2, 4), **SMALL), preset="ultrafast")
        watch(video, "--notify", service.format(host), "--region", "60,40,50,30")
    (body,) = bodies
    jpeg = base64.b64decode(json.loads(body)["attachments"][0]["base64"]) if service.startswith("json") else body
    assert b"Unrelated" not in body and Image.open(io.BytesIO(jpeg[jpeg.index(b"\xff\xd8") :])).size == (50, 30)


def test_a_receiver_that_is_down_stops_nothing_and_no_password_is_shown(watch):
    with receiver() as (address, _, status):
        status[0] = 500
        lines, said = watch(clip(), "--notify", address)
    assert states(lines) == [(0, "no"), (2, "yes")] and "answered 500" in said and "secret" not in said


def change(sensor, second, option):
    return Change(datetime.now(), second, "Garage", sensor, option, None if option is None else 0.9, None)


def test_a_receiver_that_is_back_is_told_the_present_state_and_a_long_loss_is_an_alert(monkeypatch):
    monkeypatch.setattr(alerts, "FIRST_PAUSE", 0.01)
    sensor = Sensor("q1", QUESTION, 0)
    with receiver() as (address, taken, status):
        status[0], told = 500, alerts.Alerts(address, 1)
        told.start()
        told.tell(change(sensor, 0, 0))
        until(lambda: told._is_down)
        for second, option in enumerate([1, 0, 1], 1):
            told.tell(change(sensor, second, option))
        tries = len(status)
        until(lambda: len(status) > tries + 1)
        status[0] = 200
        until(lambda: taken and not told._is_down)  # until the reply is read, only the present would be kept
        for second, option in enumerate([0, None, 0], 4):  # a short loss within one event
            told.tell(change(sensor, second, option))
        monkeypatch.setattr(alerts, "LOST_SECONDS", 0)
        told.tell(change(sensor, 7, None))
        until(lambda: len(taken) == 3)
        told.tell(change(sensor, 8, 1))
        told.close()
    assert [alert["message"].split(",")[0] for alert in taken] == [
        f"{DOOR}: {s}" for s in ("no", "yes", "unknown", "no")
    ]
    assert "it was yes, which could not be sent" in taken[0]["message"]


@given(st.floats(0, 1), st.lists(st.floats(0.36, 0.64), max_size=50))
def test_an_answer_that_hovers_never_changes_the_state(first, later):
    sensor = Sensor("q1", QUESTION, 0)
    changes = [sensor.see(Answer.of(QUESTION, (p, 1 - p)), second) for second, p in enumerate([first, *later])]
    assert changes == [True] + [False] * len(later)


def test_time_in_which_the_view_was_lost_does_not_count_towards_an_alarm():
    sensor, yes = Sensor("q1", QUESTION, 10), Answer.of(QUESTION, (0.9, 0.1))
    assert (sensor.see(yes, 0), sensor.lose(), sensor.lose()) == (False, True, False)
    assert [sensor.see(yes, second) for second in (20, 29, 30)] == [False, False, True]
    assert (sensor.lose(), sensor.see(yes, 40)) == (True, True)


def test_a_view_that_freezes_is_unknown_and_one_that_never_had_noise_is_not(watch):
    yard, lossless = Yard((0, 99), **SMALL), dict(times=range(80), preset="ultrafast", qp="0")
    frozen = clip(draw=lambda second: yard(20 if 20 <= second < 70 else second), **lossless)
    assert states(watch(frozen)[0]) == [(0, "yes"), (50, "unknown"), (70, "yes")]
    assert states(watch(frozen, "--frozen-after", "0")[0]) == [(0, "yes")]
    drawn = Yard((0, 99), size=(640, 360), noise=0, clock=False)(0)  # its encoder goes on refining it for a while
    assert states(watch(clip(times=range(80), draw=lambda _: drawn, preset="veryfast", bf="0"))[0]) == [(0, "yes")]


def test_a_recording_whose_clock_restarts_is_watched_to_its_end(watch):
    assert states(watch(clock_restarts((600, 0)))[0]) == [(0, "yes"), (3, "no")]


def test_a_region_is_all_that_is_watched(watch):
    video = clip(times=range(20), draw=Yard((10, 14), **SMALL), preset="ultrafast")
    lines, said = watch(video, "--region", "0,30,60,60")
    assert states(lines) == [(0, "no")] and "about 1 of 20 frames" in said


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["rtsp://me:secret@"], "is not an address"),
        (["ftp://me:secret@127.0.0.1/"], "is not an address"),
        (["me:secret@127.0.0.1/stream"], "is no file or folder"),
        (["127.0.0.1/snap?password=secret"], "is no file or folder"),
        (["clip.mp4", "--notify", "nothing://secret@127.0.0.1"], "address 1 is not one that Apprise knows"),
        (["clip.mp4", "--mqtt", "me:secret@127.0.0.1"], "The broker is not an address"),
        (["clip.mp4", "--notify", "json://me:a@127.0.0.1:9/secret@127.0.0.1:9/"], "could name two hosts"),
        (["clip.mp4", "--notify", "json://127.0.0.1:9/secret@127.0.0.1:9/"], "could name two hosts"),
        (["rtsp://127.0.0.1:9/secret@127.0.0.1:9/"], "could name two hosts"),
        (["clip.mp4", "rtsp://me:secret@127.0.0.1:9/"], "takes one source"),
        (["clip.mp4", "--for", "two"], "--for takes a time"),
        (["clip.mp4", "--every", "0"], "0.01 seconds or more"),
        (["clip.mp4", "--region", "500,0,9,9"], "lies outside"),
        (["clip.mp4", "--pictures", "clip.mp4"], "Cannot write into"),
        (["gone.mp4"], '"gone.mp4" is no file or folder'),
    ],
)
def test_a_slip_is_named_before_the_model_loads_and_without_a_password(jevlens, tmp_path, monkeypatch, flags, said):
    monkeypatch.chdir(tmp_path)
    Path("clip.mp4").write_bytes(clip(times=[0, 1]))
    done = jevlens("watch", *flags, "-q", DOOR)
    assert (done.code, said in done.err, "Loading" in done.err, "secret" in done.err) == (2, True, False, False)


@given(st.text("ab@:/?#&=+ é", min_size=1))
def test_a_password_that_is_pasted_as_it_is_never_leads_to_another_host(password):
    try:
        address = Address.parse(f"rtsp://admin:{password}@127.0.0.1:554/main?a=1", "It", ("rtsp",))
    except InputError as error:
        assert "two hosts" in str(error) and "@" in password and set("/?") & set(password)
        return
    assert (address.shown, address.password, address.rest) == ("rtsp://127.0.0.1:554", password, "/main?a=1")
    assert Address.parse(address.whole, "It", ("rtsp",)) == address
