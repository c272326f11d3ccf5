"""Whether `watch` can be left alone: `python -m tools.watch_endurance [memory | stop]`.

memory  what 10,000 failed looks add to the memory, for each kind of source
stop    how long SIGTERM takes, with a receiver and a broker that take the connection and never answer
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import psutil

from engine.media.cameras.addresses import Address
from engine.media.cameras.feeds import Feed, FeedError
from engine.media.cameras.folder_feed import folder_feed
from engine.media.cameras.trust import Trust
from engine.media.cameras.video_feeds import device_feed, stream_feed
from engine.media.cameras.web_feed import WebFeed
from tests.support.cameras import DOOR, WITHOUT_A_MODEL, Yard, self_signed
from tests.support.loopback import Quiet, listening

LOOKS, WARM_UP = 10_000, 500


class Failing(Quiet):
    """It takes the connection, and then sends no picture."""

    def do_GET(self) -> None:
        kinds = {"/snapshot": "image/jpeg", "/frames": "multipart/x-mixed-replace;boundary=b", "/video": "video/mp2t"}
        self.send_response(200 if self.path in kinds else 503)
        self.send_header("Content-Type", kinds.get(self.path, "text/plain"))
        self.end_headers()
        self.wfile.write(b"no picture")


def failing_feeds(stack: ExitStack, folder: Path) -> Iterator[tuple[str, Feed]]:
    def address(text: str) -> Address:
        return Address.parse(text, "It", ("http", "https", "rtsp"))

    fingerprint = self_signed(folder)
    plain, secure = stack.enter_context(listening(Failing)), stack.enter_context(listening(Failing, folder))
    for path in ("/busy", "/snapshot", "/frames", "/video"):
        yield f"http {path}", WebFeed(address(f"http://{plain}{path}"), 0, Trust())
    yield "https, not trusted", WebFeed(address(f"https://{secure}/snapshot"), 0, Trust())
    yield "https /video", WebFeed(address(f"https://{secure}/video"), 0, Trust(fingerprint))
    yield "rtsp", partial(stream_feed, address(f"rtsp://{plain}/"), Trust())
    yield "a folder that is gone", partial(folder_feed, folder / "gone", None, 0)
    yield "a device that is gone", partial(device_feed, str(folder / "video"))


def memory(folder: Path) -> None:
    with ExitStack() as stack:
        for name, feed in failing_feeds(stack, folder):
            sizes = []
            for count in (WARM_UP, LOOKS):
                for _ in range(count):
                    with suppress(FeedError):
                        assert not list(feed(threading.Event()))
                sizes.append(psutil.Process().memory_info().rss / 1e6)
            print(f"{name}: {sizes[1] - sizes[0]:+.1f} MB", flush=True)


def stop(folder: Path) -> None:
    (folder / "inbox").mkdir()
    Yard((0, 1))(0).save(folder / "inbox/1.jpg")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        host = f"127.0.0.1:{silent.getsockname()[1]}"
        flags = ["-q", DOOR, "--notify", f"json://{host}/", "--notify", f"form://{host}/", "--mqtt", f"mqtt://{host}"]
        command = [sys.executable, "-c", WITHOUT_A_MODEL, "watch", str(folder / "inbox"), *flags]
        variables = os.environ | {"JEVLENS_DATA_DIR": str(folder / "data")}
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=variables) as process:
            assert process.stdout and json.loads(process.stdout.readline())["state"] == "yes"
            time.sleep(0.5)
            began = time.perf_counter()
            process.terminate()
            print(f"SIGTERM: exit code {process.wait()} after {time.perf_counter() - began:.1f} s")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["memory", "stop"]:
        with tempfile.TemporaryDirectory() as temporary:
            {"memory": memory, "stop": stop}[part](Path(temporary))
