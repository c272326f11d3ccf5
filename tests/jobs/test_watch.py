"""`jevlens watch` on a recording, and the rules by which a state changes and someone is told."""

import base64
import io
import json
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from engine.exports.outbox import Outbox
from engine.jobs.watch.camera import Watched
from engine.jobs.watch.sensors import NO_MODEL, Change, Sensor
from engine.media.cameras.addresses import Address
from engine.protocol import Answer, InputError
from engine.protocol.syntax import parse_line
from tests.support.cameras import DOOR, SeesRed, Yard, receiver
from tests.support.clips import clip
from tests.support.loopback import Quiet, listening
from tests.support.recordings import clock_restarts
from tests.support.searches import answered_by

SMALL = dict(size=(160, 90), thing=(70, 50, 16))
QUESTION = parse_line(DOOR, 1)


@pytest.fixture
def watch(jevlens, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    answered_by(SeesRed, monkeypatch)

    def run(video, *flags, code=0):
        Path("yard.mp4").write_bytes(video)
        done = jevlens("watch", "yard.mp4", "-q", DOOR, *flags)
        assert done.code == code, done.err
        return [json.loads(line) for line in done.out.splitlines()], done.err

    return run


def states(lines):
    return [(line["second"], line["state"]) for line in lines]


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
        lines, said = watch(clip(), "--notify", address, code=1)
    assert states(lines) == [(0, "no"), (2, "yes")] and "answered 500" in said and "secret" not in said
    assert "The last alerts could not be sent to --notify address 1." in said


def sensor_for(hold=0, above=None):
    return Sensor(Watched("q1", QUESTION, hold, above=above))


def change(sensor, second, option):
    return Change(datetime.now(), second, "Garage", sensor, option, None if option is None else 0.9, None)


def texts(outbox, now):
    """Sends all that is due."""
    found = []
    while alert := outbox.next(now):
        found.append(alert.text())
        outbox.sent(alert)
    return found


def test_a_receiver_that_is_back_is_told_the_present_state_and_a_long_loss_is_an_alert():
    outbox = Outbox([sensor := sensor_for()])
    outbox.tell(change(sensor, 0, 0), 0)
    outbox.failed()
    for second, option in enumerate([1, 0, 1], 1):
        outbox.tell(change(sensor, second, option), second)
    (text,) = texts(outbox, 4)
    assert text.startswith(f"{DOOR}: no") and text.count("it was yes, which could not be sent") == 2
    for second, option in enumerate([0, None, 0], 4):  # a short loss within one event
        outbox.tell(change(sensor, second, option), second)
    assert len(texts(outbox, 7)) == 1
    outbox.tell(replace(change(sensor, 7, None), cause=NO_MODEL), 7)
    assert texts(outbox, 306) == [] and "The model does not answer" in texts(outbox, 307)[0]
    outbox.tell(change(sensor, 400, 1), 400)
    assert "watched again" in texts(outbox, 400)[0]


def test_a_slow_receiver_gets_the_present_state_and_no_backlog():
    outbox, sent = Outbox([sensor := sensor_for()]), []
    for second in range(1000):
        outbox.tell(change(sensor, second, second % 2), second)
        if second % 40 == 39:
            sent.append(outbox.next(second))
            outbox.sent(sent[-1])
    assert [alert.change.second for alert in sent] == list(range(39, 1000, 40)) and not outbox.is_owing
    assert sum(len(alert.events) + alert.unlisted for alert in sent) == 500


def test_a_statement_with_its_own_bound_turns_there():
    sensor, seen = sensor_for(above=0.9), []
    for second, p in enumerate([0.8, 0.91, 0.7, 0.55, 0.89]):
        sensor.see(Answer.of(QUESTION, (p, 1 - p)), second)
        seen.append(sensor.option)
    assert seen == [1, 0, 0, 1, 1]


@given(st.floats(0, 1), st.lists(st.floats(0.36, 0.64), max_size=50))
def test_an_answer_that_hovers_never_changes_the_state(first, later):
    sensor = sensor_for()
    changes = [sensor.see(Answer.of(QUESTION, (p, 1 - p)), second) for second, p in enumerate([first, *later])]
    assert changes == [True] + [False] * len(later)


def test_time_in_which_the_view_was_lost_does_not_count_towards_an_alarm():
    sensor, yes = sensor_for(10), Answer.of(QUESTION, (0.9, 0.1))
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


def test_joined_recordings_are_watched_whole_and_a_jump_of_the_clock_holds_no_frame(watch):
    assert states(watch(clock_restarts(container="mp4"))[0]) == [(0, "yes"), (3, "no")]
    lines, said = watch(clock_restarts((0, 600)))
    assert states(lines) == [(0, "yes"), (3, "no")] and "of 6 frames" in said


def test_pictures_are_bounded_and_only_our_own_unchanged_ones_go(watch):
    video = clip(times=range(40), draw=Yard(*((at, at + 2) for at in range(2, 40, 4)), **SMALL), preset="ultrafast")
    lines, _ = watch(video, "--pictures", "kept")
    edited, size = Path(lines[0]["picture"]), Path(lines[1]["picture"]).stat().st_size
    edited.write_bytes(b"Edited")
    Path("kept/20200101-000000-yard-mine.jpg").write_bytes(bytes(size))
    lines, _ = watch(video, "--pictures", "kept", "--keep-mb", 3.5 * size / 2**20)
    last = {Path(line["picture"]) for line in lines[-3:]}
    assert set(Path("kept").iterdir()) == {edited, Path("kept/20200101-000000-yard-mine.jpg"), *last}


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
