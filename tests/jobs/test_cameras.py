"""Live sources and a broker, all real and on loopback."""

import _thread
import json
import re
import shutil
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from fractions import Fraction
from itertools import takewhile

import av
import paho.mqtt.client as mqtt
import pytest

from engine import ModelError
from engine.jobs.watch.watch import watch
from engine.media.cameras import live
from engine.media.cameras.sources import Source
from engine.protocol import Asked
from engine.protocol.compose import read_questions
from tests.support.cameras import DOOR, SeesRed, Yard
from tests.support.loopback import Quiet, free_port, listening
from tests.support.pictures import saved
from tests.support.places import unavailable
from tests.support.searches import answered_by
from tests.support.servers import until

CLOSED, OPEN = (Yard(*events, size=(160, 90), thing=(70, 50, 16)) for events in ([], [(0, 10**9)]))
PASSWORD = "se@cret#1"
MEDIAMTX = """
logLevel: error
rtspAddress: 127.0.0.1:{port}
rtspTransports: [tcp]
rtmp: no
hls: no
webrtc: no
srt: no
authInternalUsers:
  - {{user: me, pass: "{password}", permissions: [{{action: read}}]}}
  - {{user: any, permissions: [{{action: publish}}]}}
paths:
  all_others:
"""


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(live, "LOST_SECONDS", 3)
    monkeypatch.setattr(live, "LONGEST_PAUSE", 0.5)


@contextmanager
def program(port, name, *arguments, cwd):
    if not shutil.which(name):
        unavailable(f"{name} is not installed")
    with subprocess.Popen([name, *arguments], cwd=cwd, stderr=subprocess.DEVNULL) as process:
        try:
            until(lambda: is_listening(port))
            yield
        finally:
            process.kill()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def camera(folder, port, scene):
    """mediamtx, and a thread that publishes what the function in the list `scene` draws."""
    (folder / "mediamtx.yml").write_text(MEDIAMTX.format(port=port, password=PASSWORD))
    stopping = threading.Event()

    def publish():
        address, options = f"rtsp://127.0.0.1:{port}/yard", {"rtsp_transport": "tcp"}
        with suppress(av.FFmpegError), av.open(address, "w", "rtsp", options=options) as movie:
            stream = movie.add_stream("libx264", 10, {"preset": "ultrafast", "tune": "zerolatency", "g": "5"})
            encoder = stream.codec_context
            encoder.width, encoder.height, number = 160, 90, 0
            while not stopping.wait(0.1):
                frame = av.VideoFrame.from_image(scene[0](number := number + 1))
                frame.pts, frame.time_base = number, Fraction(1, 10)
                movie.mux(stream.encode(frame))

    with program(port, "mediamtx", "mediamtx.yml", cwd=folder):
        (thread := threading.Thread(target=publish)).start()
        try:
            yield
        finally:
            stopping.set()
            thread.join()


@contextmanager
def broker(folder, port):
    """Yields the last message of each topic, as a subscriber has it, and that subscriber."""
    (folder / "mosquitto.conf").write_text(f"listener {port} 127.0.0.1\nallow_anonymous true\n")
    heard, client = {}, mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
    client.on_message = lambda _, __, message: heard.update({message.topic: message.payload.decode()})
    with program(port, "mosquitto", "-c", "mosquitto.conf", cwd=folder):
        client.connect("127.0.0.1", port)
        client.subscribe("#")
        client.loop_start()
        try:
            yield heard, client
        finally:
            client.disconnect()


def test_home_assistant_is_told_of_a_change_a_lost_camera_and_all_again_after_each_restart(
    jevlens, tmp_path, monkeypatch
):
    answered_by(SeesRed, monkeypatch)
    rtsp, port, scene, found = free_port(), free_port(), [CLOSED], {}
    cameras, brokers = ExitStack(), ExitStack()

    def sensor_says(heard, state):
        until(lambda: any(topic.endswith("/config") for topic in list(heard)))
        (topic,) = (topic for topic in list(heard) if topic.endswith("/config"))
        found.update(json.loads(heard[topic]), topic=topic, heard=heard)
        (sensor,) = found["cmps"].values()
        until(lambda: (heard.get(sensor["state_topic"]), heard.get(found["availability_topic"])) == (state, "online"))
        assert json.loads(heard[sensor["json_attributes_topic"]])["question"] == DOOR

    def play(heard):
        try:
            sensor_says(heard, "OFF")
            scene[0] = OPEN
            sensor_says(heard, "ON")
            cameras.close()
            sensor_says(heard, "None")
            cameras.enter_context(camera(tmp_path, rtsp, scene))
            sensor_says(heard, "ON")
            brokers.close()
            scene[0] = CLOSED
            heard, client = brokers.enter_context(broker(tmp_path, port))
            sensor_says(heard, "OFF")
            heard.clear()
            client.publish("homeassistant/status", "online")
            sensor_says(heard, "OFF")
            found["is played"] = True
        finally:
            _thread.interrupt_main()

    with cameras, brokers:
        cameras.enter_context(camera(tmp_path, rtsp, scene))
        threading.Thread(target=play, args=[brokers.enter_context(broker(tmp_path, port))[0]]).start()
        addresses = f"rtsp://me:{PASSWORD}@127.0.0.1:{rtsp}/yard", "--mqtt", f"mqtt://me:{PASSWORD}@127.0.0.1:{port}"
        done = jevlens("watch", *addresses, "-q", DOOR, "--every", 0.2, "--name", "车库 / #1")
        assert (done.code, found.get("is played")) == (0, True), done.err
        until(lambda: found["heard"][found["availability_topic"]] == "offline")
    states = [json.loads(line)["state"] for line in done.out.splitlines()]
    assert states[-5:] == ["no", "yes", "unknown", "yes", "no"] and states[:-5] in ([], ["unknown"])
    assert re.fullmatch(r"homeassistant/device/[a-zA-Z0-9_-]+/config", found["topic"])
    (sensor,) = found["cmps"].values()
    assert (found["dev"]["name"], found["o"], sensor["p"]) == ("车库 / #1", {"name": "JevLens"}, "binary_sensor")
    assert "cret" not in f"{done.out} {done.err} {found}" and f"rtsp://127.0.0.1:{rtsp} is back" in done.err


@contextmanager
def web_camera(scene):
    """It wants a digest login at /snapshot, and sends Motion JPEG at /video. With no scene it fails."""

    class Handler(Quiet):
        def do_GET(self):
            if self.path == "/snapshot" and not self.headers.get("Authorization", "").startswith(
                'Digest username="me"'
            ):
                return self.send_json({}, 401, {"WWW-Authenticate": 'Digest realm="cam", nonce="1", qop="auth"'})
            if not scene[0]:
                return self.send_json({}, 503)
            self.send_response(200)
            kind = "image/jpeg" if self.path == "/snapshot" else "multipart/x-mixed-replace; boundary=frame"
            self.send_header("Content-Type", kind)
            self.end_headers()
            with suppress(ConnectionError):
                while draw := scene[0]:
                    jpeg = saved(draw(time.time() * 50 % 10_000), "JPEG")
                    if self.path == "/snapshot":
                        return self.wfile.write(jpeg)
                    head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
                    self.wfile.write(head.encode() + jpeg + b"\r\n")
                    time.sleep(0.02)

    with listening(Handler) as host:
        try:
            yield f"http://me:{PASSWORD}@{host}"
        finally:
            scene[0] = None


def changes_of(source, model=None, frozen_seconds=None):
    endless = Source.of(str(source), 0.05)
    ending = replace(endless, shots=lambda: takewhile(lambda shot: getattr(shot, "second", shot) < 40, endless.shots()))
    job = watch(model or SeesRed(), ending, Asked("", read_questions(DOOR)), "Yard", 0, frozen_seconds)
    return closing(job.changes())


def next_state(changes):
    """On a busy machine the first picture may come after the view has counted as lost."""
    return next(change.state for change in changes if change.state != "unknown")


@pytest.mark.parametrize("path", ["/snapshot", "/video"])
def test_a_web_camera_is_judged_by_its_newest_frame_and_reconnects(path):
    scene = [CLOSED]
    with web_camera(scene) as address, changes_of(address + path, model := SeesRed()) as changes:
        assert next_state(changes) == "no"
        for draw in (OPEN, CLOSED, OPEN):  # while the model would be busy
            scene[0] = draw
            time.sleep(0.5)
        assert next_state(changes) == "yes"
        scene[0] = None
        assert next(changes).state == "unknown"
        scene[0], faults = OPEN, [ModelError("The server has gone.")]
        model.decide = lambda request: fail(faults.pop()) if faults else SeesRed.decide(model, request)
        assert (next_state(changes), faults) == ("yes", [])


def fail(error):
    raise error


def test_a_folder_is_judged_by_its_newest_whole_picture_and_is_unknown_when_none_comes(tmp_path):
    CLOSED(0).save(tmp_path / "z.jpg")
    with changes_of(tmp_path, frozen_seconds=2) as changes:
        assert next_state(changes) == "no"
        (tmp_path / "later").mkdir()
        (tmp_path / "later" / "a.jpg").write_bytes(saved(OPEN(1), "JPEG")[:700])
        assert next(changes).state == "unknown"
        OPEN(1).save(tmp_path / "later" / "a.jpg")
        assert next(changes).state == "yes"
