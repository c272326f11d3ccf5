"""Live sources and a broker, all real and on loopback."""

import _thread
import io
import json
import os
import re
import shutil
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import cycle, islice, takewhile

import av
import httpx
import paho.mqtt.client as mqtt
import pytest

from engine import ModelError
from engine.jobs.watch.camera import Camera
from engine.jobs.watch.watch import watch
from engine.media.cameras import live, video_feeds
from engine.media.cameras.addresses import Address
from engine.media.cameras.feeds import FeedError
from engine.media.cameras.folder_feed import folder_feed
from engine.media.cameras.sources import Source
from engine.media.cameras.trust import Trust
from engine.media.cameras.video_feeds import stream_feed
from engine.media.cameras.web_feed import WebFeed
from engine.protocol import Asked
from engine.protocol.compose import read_questions
from tests.support.cameras import DOOR, SeesRed, Yard, self_signed
from tests.support.clips import clip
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
def camera(folder, port, scene, more=""):
    """mediamtx, and a thread that publishes what the function in the list `scene` draws."""
    (folder / "mediamtx.yml").write_text(MEDIAMTX.format(port=port, password=PASSWORD) + more)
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

    def shots():
        with closing(endless.shots()) as live_shots:
            yield from takewhile(lambda shot: getattr(shot, "second", shot) < 40, live_shots)

    ending = replace(endless, shots=shots)
    camera = Camera.asking(ending, Asked("", read_questions(DOOR)))
    job = watch(model or SeesRed(), replace(camera, frozen_seconds=frozen_seconds))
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


@pytest.mark.parametrize("offsets", [(-3600, -3600), (3600, 0)], ids=["behind", "ahead"])
def test_a_folder_goes_by_when_a_picture_arrived(tmp_path, offsets):
    def upload(name, picture, offset):
        picture.save(tmp_path / ".arriving", "JPEG")
        os.utime(tmp_path / ".arriving", (time.time() + offset,) * 2)
        (tmp_path / ".arriving").rename(tmp_path / name)

    feed = folder_feed(tmp_path, None, 0.01, threading.Event())
    upload("start.jpg", CLOSED(0), 0)
    next(feed)
    for name, draw, offset in zip("ba", (CLOSED, OPEN), offsets, strict=True):
        upload(f"{name}.jpg", draw(1), offset)
        assert (next(feed).picture.getpixel((78, 58))[0] > 180) == (draw is OPEN)
    (tmp_path / "b.jpg").rename(tmp_path / "archived.jpg")
    assert next(feed) is None


def first_shot(address, fingerprint=None):
    parsed, trust = Address.parse(address, "It", ("http", "https", "rtsps")), Trust(fingerprint)
    feed = partial(stream_feed, parsed, trust) if parsed.scheme == "rtsps" else WebFeed(parsed, 0, trust)
    with closing(feed(threading.Event())) as shots:
        return next(shots).picture.size


class Replies(Quiet):
    """A snapshot, a video, and a Motion JPEG with a thumbnail in each frame and no boundary before the first."""

    def do_GET(self):
        jpeg = saved(OPEN(0), "JPEG", comment=saved(CLOSED(0).reduce(8), "JPEG"))
        kind, body = {
            "/snapshot": ("image/jpeg", jpeg),
            "/video": ("video/mp2t", clip("mpegts", times=[0, 0.1, 0.2], draw=OPEN)),
            "/frames": (
                "multipart/x-mixed-replace;boundary=b",
                b"Content-Type: image/jpeg\r\n\r\n%s\r\n--b\r\n" % jpeg,
            ),
        }[self.path]
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def check_needs_its_fingerprint(address, fingerprint):
    for given in (None, "0" * 64):
        with pytest.raises(FeedError, match=f"not trusted .* --trust {fingerprint}"):
            first_shot(address, given)
    assert first_shot(address, ":".join(re.findall("..", fingerprint.upper()))) == (160, 90)


@pytest.mark.parametrize("path", ["/snapshot", "/frames", "/video"])
def test_a_self_signed_camera_is_used_once_its_one_certificate_is_trusted(tmp_path, path):
    fingerprint = self_signed(tmp_path)
    with listening(Replies, tmp_path) as host:
        check_needs_its_fingerprint(f"https://{host}{path}", fingerprint)


def test_ffmpeg_itself_checks_a_streams_certificate(tmp_path, monkeypatch):
    """So a host that shows the right one only to our first check gets no password."""
    fingerprint, port = self_signed(tmp_path), free_port()
    more = f'rtspEncryption: "optional"\nrtspsAddress: 127.0.0.1:{port}\n'
    more += "rtspServerKey: key.pem\nrtspServerCert: certificate.pem\n"
    address = f"rtsps://me:{PASSWORD}@127.0.0.1:{port}/yard"
    with camera(tmp_path, free_port(), [OPEN], more):
        until(lambda: attempt_to(partial(first_shot, address, fingerprint)))
        check_needs_its_fingerprint(address, fingerprint)

        @contextmanager
        def trusting_another(*_):
            yield {"tls_verify": "1", "ca_file": str(tmp_path / "other/certificate.pem"), "verifyhost": "camera"}

        (tmp_path / "other").mkdir()
        self_signed(tmp_path / "other")
        monkeypatch.setattr(Trust, "for_ffmpeg", trusting_another)
        assert not attempt_to(partial(first_shot, address))


def attempt_to(read):
    with suppress(FeedError):
        return read()
    return None


def test_a_macs_camera_whose_frame_is_not_ready_is_not_lost(monkeypatch):
    def now_and_then(stream):
        if next(is_ready):
            yield next(packets := real(stream))
            packets.close()
        raise av.BlockingIOError(35, "Resource temporarily unavailable")

    real, is_ready, opened = video_feeds.packets_of, cycle([False, False, True]), av.open
    video = clip("matroska", times=[step / 100 for step in range(30)], draw=OPEN, tune="zerolatency")
    monkeypatch.setattr(video_feeds, "packets_of", now_and_then)
    monkeypatch.setattr(av, "open", lambda *_, **__: opened(io.BytesIO(video)))
    with closing(video_feeds.device_feed("0", threading.Event())) as shots:
        assert len(list(islice(shots, 5))) == 5


def test_retries_share_one_client(monkeypatch):
    made, client = [], httpx.Client
    monkeypatch.setattr(httpx, "Client", lambda **options: made.append(options) or client(**options))
    with web_camera([None]) as address:
        feed = WebFeed(Address.parse(f"{address}/video", "It", ("http",)), 1, Trust())
        assert not any(attempt_to(lambda: next(feed(threading.Event()))) for _ in range(3))
    assert len(made) == 1
