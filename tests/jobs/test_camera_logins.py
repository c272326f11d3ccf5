"""Who gets to see a camera's password."""

import re
import socket
import socketserver
import threading
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import takewhile

import httpx
import pytest

from engine.media.cameras import live
from engine.media.cameras.addresses import Address
from engine.media.cameras.feeds import FeedError
from engine.media.cameras.trust import Trust
from engine.media.cameras.video_feeds import stream_feed
from engine.media.cameras.web_feed import WebFeed, login_to_try
from engine.protocol import Message
from tests.support.clips import clip, green_then_red
from tests.support.forward_proxies import forward_proxy, set_proxies
from tests.support.loopback import Quiet, listening
from tests.support.pictures import saved

BASIC, DIGEST = 'Basic realm="cam"', 'Digest realm="cam", nonce="1", qop="auth"'
CONTENT = {"/snapshot": saved(green_then_red(0), "JPEG"), "/video": clip("mpegts", times=[0, 0.1, 0.2])}


@contextmanager
def camera(challenges, takes):
    """Yields its host, and the kind of login of each request."""
    logins = []

    class Handler(Quiet):
        def do_GET(self):
            logins.append(self.headers.get("Authorization", "none").split()[0])
            is_in = logins[-1] == takes
            self.send_response(200 if is_in else 401)
            for challenge in () if is_in else challenges:
                self.send_header("WWW-Authenticate", challenge)
            self.send_header("Content-Length", str(len(CONTENT[self.path]) * is_in))
            self.end_headers()
            with suppress(ConnectionError):
                self.wfile.write(CONTENT[self.path] * is_in)

    with listening(Handler) as host:
        yield host, logins


def first_shots(text, count=2):
    address = Address.parse(text, Message("It"), ("http", "rtsps"))
    feed = WebFeed(address, 0, Trust()) if address.scheme == "http" else partial(stream_feed, address, Trust())
    with closing(feed(threading.Event())) as shots:
        return [next(shots).picture.size for _ in range(count)]


@pytest.mark.parametrize("path", CONTENT)
@pytest.mark.parametrize(
    ("challenges", "takes"),
    [([DIGEST], "Digest"), ([BASIC, DIGEST], "Digest"), ([BASIC], "Basic"), ([], "none")],
    ids=["digest", "both", "basic", "open"],
)
def test_the_password_goes_only_in_the_safest_way_that_the_camera_asks_for(path, challenges, takes):
    with camera(challenges, takes) as (host, logins):
        assert first_shots(f"http://me:secret@{host}{path}") == [(96, 160)] * 2
    assert logins[0] == "none" and set(logins) == {"none", takes}


def test_a_refused_digest_is_not_followed_by_the_plain_password():
    with camera([BASIC, DIGEST], "nothing") as (host, logins), pytest.raises(FeedError, match="401"):
        first_shots(f"http://me:secret@{host}/snapshot")
    assert set(logins) == {"none", "Digest"}


@pytest.mark.parametrize(
    ("given", "reached", "is_sent"),
    [("http://cam", "https://cam", True), ("https://cam", "http://cam", False), ("http://cam", "http://other", False)],
)
def test_a_redirect_takes_the_password_to_no_other_host_and_not_out_of_https(given, reached, is_sent):
    address = Address.parse(given.replace("//", "//me:secret@"), Message("It"), ("http", "https"))
    reply = httpx.Response(401, headers={"WWW-Authenticate": BASIC}, request=httpx.Request("GET", reached))
    assert (login_to_try(reply, address, None) is not None) == is_sent


def test_no_proxy_hears_of_a_camera(monkeypatch):
    with forward_proxy({}) as (proxy, asked), camera([BASIC], "Basic") as (host, _), socket.socket() as closed:
        set_proxies(monkeypatch, http_proxy=f"http://{proxy}")
        assert first_shots(f"http://me:secret@{host}/video") == [(96, 160)] * 2
        set_proxies(monkeypatch, http_proxy=f"http://{proxy}")
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(FeedError):
            first_shots(f"rtsps://me:secret@127.0.0.1:{closed.getsockname()[1]}/yard")
    assert asked == []


@pytest.mark.parametrize("scheme", ["http", "rtsp"])
def test_after_a_refused_password_it_says_so_and_waits_long(scheme, caplog):
    class Refusing(socketserver.StreamRequestHandler):
        def handle(self):
            while request := b"".join(takewhile(bytes.strip, self.rfile)):
                tries.append(b"Authorization" in request)
                order = b"".join(re.findall(rb"CSeq: \d+\r\n", request))
                version = b"RTSP/1.0" if order else b"HTTP/1.1"
                head = f"WWW-Authenticate: {BASIC}\r\nContent-Length: 0\r\n\r\n".encode()
                self.wfile.write(version + b" 401 Unauthorized\r\n" + order + head)

    class Stopping(threading.Event):
        def wait(self, seconds=None):
            pauses.append(seconds)
            if len(pauses) == 2:
                self.set()

    tries, pauses = [], []
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Refusing) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        address = Address.parse(f"{scheme}://me:secret@127.0.0.1:{server.server_address[1]}/", "It", (scheme,))
        feed = WebFeed(address, 1, Trust()) if scheme == "http" else partial(stream_feed, address, Trust())
        reader = live._Reader(feed, "It")
        reader.stopping = Stopping()
        reader.run()
        server.shutdown()
    assert (pauses, sum(tries)) == ([600, 1200], 2)
    assert "refused the login" in caplog.text and "in 10 minutes" in caplog.text and "secret" not in caplog.text
