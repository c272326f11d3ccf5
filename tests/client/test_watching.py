"""The client waits for a live server without limit, and for a frozen one only so long."""

import socket
import threading

import pytest

from engine import ModelError, connect
from engine.client import watching
from tests.support.engines import noise, probabilities
from tests.support.loopback import Quiet, listening
from tests.support.pictures import saved
from tests.support.servers import FINE
from tests.support.tables import IDENTITY

PNG = saved(noise(64, 64), "PNG")
SILENT = "has stopped answering: even /health has been silent"


@pytest.fixture(autouse=True)
def short_minute(monkeypatch):
    monkeypatch.setattr(watching, "SILENCE_SECONDS", 0.5)
    monkeypatch.setattr(watching, "LOOK_SECONDS", 0.05)


@pytest.mark.parametrize(
    "call",
    [
        lambda lens: lens.decide(FINE),
        lambda lens: lens.ask(PNG + bytes(40 * 2**20), "", ["A"]),
    ],
    ids=["waiting", "uploading"],
)
@pytest.mark.parametrize("is_known", [True, False], ids=["after an answer", "from the start"])
def test_a_frozen_server_is_given_up_and_hung_up_on(call, is_known):
    with socket.create_server(("127.0.0.1", 0)) as frozen:  # the system takes its connections, and nothing reads them
        with pytest.raises(ModelError, match=SILENT):
            lens = connect(f"127.0.0.1:{frozen.getsockname()[1]}")
            lens._model._identity = IDENTITY if is_known else None
            call(lens)
        with frozen.accept()[0] as first:
            first.settimeout(60)
            while first.recv(2**20):
                pass


def answering_after(statuses, reply, finished):
    """A server whose /health gives those statuses, and then its last for ever. With `reply`, it answers after them."""

    class Slow(Quiet):
        def do_GET(self):
            if self.path == "/v1/identity":
                return self.send_json(IDENTITY)
            if len(statuses) == 1 and reply:
                finished.set()
            self.send_json({}, statuses.pop(0) if len(statuses) > 1 else statuses[0])

        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            if finished.wait(60) and reply:
                self.send_json(reply)

    return listening(Slow)


@pytest.mark.parametrize("status", [502, 503, 504])
def test_a_proxys_failure_is_no_sign_of_life(status):
    with answering_after([200, status], None, finished := threading.Event()) as host:
        with pytest.raises(ModelError, match=SILENT):
            connect(host).decide(FINE)
        finished.set()


@pytest.mark.parametrize("statuses", [[200, 502], [404, 404]], ids=["with lapses", "where a proxy hides /health"])
def test_a_live_server_may_take_many_times_as_long(tiny, statuses, monkeypatch):
    monkeypatch.setattr(watching, "SILENCE_SECONDS", 1.0)
    reply = tiny.ask(questions=["A"]).to_dict()
    with answering_after(statuses * 20, reply, threading.Event()) as host:
        assert probabilities(connect(host).ask(questions=["A"])) == probabilities(reply)
