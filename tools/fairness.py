"""Start a server on loopback, and time other requests from the same address while a long one runs.

python tools/fairness.py MODEL
"""

import json
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx
from PIL import Image

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT))

from engine import InputError, connect  # noqa: E402

PHOTO = ROOT / "engine" / "page" / "pictures" / "coffee.jpg"


def long_questions(mark: str) -> list[str]:
    detail = "looking at it from the left and then from the right, and taking its colour and its size into account, "
    return [f"{mark}: {detail * 2}object number {number} is in the picture" for number in range(200)]


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    with suppress(InputError):
        work()
    return time.perf_counter() - start


def beside_a_long_request(url: str) -> None:
    lens = connect(url)
    lens.ask(PHOTO, "Known", ["A cup"])
    alone = timed(lambda: lens.ask(PHOTO, "Long", long_questions("Alone")))
    print(f"200 long questions alone: {alone:.1f} s")
    others: dict[str, Callable[[int], object]] = {
        "A known answer": lambda n: lens.ask(PHOTO, "Known", ["A cup"]),
        "A refusal": lambda n: lens.ask(PHOTO.read_bytes()[:3000], "", ["A cup"]),
        "A new question on text": lambda n: lens.ask(None, f"Round {n}", ["It is round one"]),
        "A new small picture": lambda n: lens.ask(Image.new("RGB", (256, 256), (n, 99, 99)), "", ["It is red"]),
    }
    seconds: dict[str, list[float]] = {name: [] for name in others}
    with ThreadPoolExecutor(1) as pool:
        long = pool.submit(lens.ask, Image.open(PHOTO).rotate(1), "Long", long_questions("Beside"))
        number = 0
        while not long.done():
            number += 1
            for name, ask in others.items():
                time.sleep(0.3 * (number % 4))
                if not long.done():
                    seconds[name].append(timed(lambda: ask(number)))  # noqa: B023
    for name, times in seconds.items():
        print(f"{name}, {len(times)} times: slowest {max(times):.2f} s, {max(times) / alone:.1%} of the long one")


def after_leaving(url: str) -> None:
    def known_bytes() -> int:
        return httpx.get(f"{url}/health").json()["caches"]["answers"]["bytes"]

    questions = {line: {"type": "noul", "instructions": line} for line in long_questions("Left")}
    body, address, sizes = json.dumps({"questions": questions}).encode(), httpx.URL(url), [known_bytes()]
    with socket.create_connection((address.host, address.port)) as caller:
        caller.sendall(
            b"POST /v1/systemone HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % len(body) + body
        )
        while len(sizes) < 4:
            time.sleep(0.02)
            if known_bytes() > sizes[-1]:
                sizes.append(known_bytes())
    time.sleep(10)
    print(f"Steps taken after the caller left: {(known_bytes() - sizes[-1]) / (sizes[-1] - sizes[-2]):.1f}")


def ask_as_a_process(url: str, model: str) -> None:
    def seconds(*flags: str) -> float:
        command = [sys.executable, ROOT / "app.py", "ask", "-q", f"It is {time.time()}", *flags]
        return timed(lambda: subprocess.run(command, check=True, capture_output=True))

    local, remote = (min(seconds(*flags) for _ in range(3)) for flags in (["--model", model], ["--server", url]))
    print(f"`ask`, best of 3: {local:.1f} s locally, {remote:.1f} s with --server, {remote / local:.0%} of that")


def main(model: str) -> None:
    command = [sys.executable, ROOT / "app.py", "serve", "--no-ui", "--model", model]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            assert server.stdout is not None
            url = server.stdout.readline().split()[3].rstrip("/")
            beside_a_long_request(url)
            after_leaving(url)
            ask_as_a_process(url, model)
        finally:
            server.terminate()


if __name__ == "__main__":
    main(*sys.argv[1:])
