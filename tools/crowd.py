"""A class behind one router: visitors upload large photos, ask, share and download at once, on an open server.

python -m tools.crowd MODEL [VISITORS] [BROWSERS]

BROWSERS of the visitors use Chromium, and the others make the page's calls. None of those tries a call again.
"""

import multiprocessing
import re
import secrets
import shutil
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import pillow_heif
from PIL import Image
from playwright.sync_api import sync_playwright

from tests.support import pages
from tests.support.browser import NO_OTHER_HOST, PROGRAMS
from tests.support.places import PHOTO, built_once
from tests.support.processes import serving

SIZES = {"12.jpg": (4032, 3024), "24.jpg": (5712, 4284), "48.jpg": (8064, 6048), "12.heic": (4032, 3024)}
SIZES["48.heic"] = 8064, 6048
QUESTIONS = ["A cup is visible", "A person is visible", "Where is it? [indoors | outdoors]"]
PATIENCE_SECONDS = 3600
GB = 1e9


def write_photos(folder: Path) -> None:
    """With a sensor's noise, so that the files are as large as a phone's."""
    pillow_heif.register_heif_opener()
    for name, size in SIZES.items():
        smooth = np.asarray(Image.open(PHOTO).convert("RGB").resize(size), np.int16)
        noise = np.random.default_rng(0).integers(-8, 9, (size[1], size[0], 1), np.int16)
        photo = Image.fromarray((smooth + noise).clip(0, 255).astype(np.uint8))
        options = {"quality": 50, "enc_params": {"preset": "ultrafast"}} if name.endswith("heic") else {"quality": 92}
        photo.save(folder / name, **options)


def visit_by_http(url: str, photo: Path, number: int) -> dict[str, float]:
    """Returns the seconds that each call took."""
    seconds = {}
    with httpx.Client(base_url=f"{url}/page", timeout=PATIENCE_SECONDS) as client:
        client.headers["jevlens-browser"] = secrets.token_hex(16)

        def call(step: str, path: str, **sent: Any) -> httpx.Response:
            began = time.perf_counter()
            reply = client.request("POST" if sent else "GET", path, **sent)
            assert reply.status_code == 200, f"{step}: {reply.status_code} {reply.text[:200]}"
            seconds[step] = time.perf_counter() - began
            return reply

        with photo.open("rb") as content:
            file = call("upload", "/upload", params={"name": photo.name, "for_tray": True}, content=content).json()
        call("tray", "/files/tray", json=[file])
        form = {"pictures": [file], "task": f"Visitor {number}", "questions": "\n".join(QUESTIONS)}
        result = call("ask", "/ask", json=form).json()["id"]
        link = call("share", "/links/add", json={"result": result, "key": secrets.token_hex(16), "address": url})
        for kind in ("html", "json"):
            call(f"download {kind}", f"/results/{result}/{kind}")
        call("link's preview", f"/previews/{link.json()['id']}.jpg")
        client.headers["jevlens-browser"] = secrets.token_hex(16)
        opened = call("link's answers", f"/results/link-{link.json()['id']}")
        call("link's picture", "/files/tray", json=opened.json()["form"]["pictures"])
    return seconds


def visit_by_browser(url: str, photo: Path, number: int) -> dict[str, float]:
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        program = next(filter(None, map(shutil.which, PROGRAMS)))
        page = playwright.chromium.launch(executable_path=program, args=NO_OTHER_HOST).new_page()
        page.set_default_timeout(1000 * PATIENCE_SECONDS)
        page.goto(url)
        pages.choose(page, photo)
        pages.ask(page, *QUESTIONS, task=f"Visitor {number}")
        pages.verdicts(page).first.wait_for()
        assert "?link=" in pages.share(page)
        for kind in ("HTML", "JSON"):
            assert pages.download(page, page.get_by_role("button", name=kind).first, Path(folder)).stat().st_size > 1e5
    return {}


def time_the_page(url: str, stop: Any, times: Any) -> None:
    """In a process of its own, so that the visitors' threads do not hold it up."""
    seconds = []
    with httpx.Client(timeout=PATIENCE_SECONDS) as client:
        while not stop.wait(0.25):
            began = time.perf_counter()
            client.get(url).raise_for_status()
            seconds.append(time.perf_counter() - began)
    times.put(sorted(seconds))


def page_times_during(url: str, work: Any) -> tuple[list[float], Any]:
    stop, times = multiprocessing.Event(), multiprocessing.Queue()  # type: ignore[var-annotated]
    multiprocessing.Process(target=time_the_page, args=(url, stop, times), daemon=True).start()
    try:
        outcome = work()
    finally:
        stop.set()
    return times.get(), outcome


def memory(pid: int, field: str) -> int:
    """In bytes, by Linux's own count."""
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])  # type: ignore[index]


def crowd(url: str, photos: list[Path], visitors: int, browsers: int) -> list[Any]:
    with ThreadPoolExecutor(visitors) as threads:
        return [
            threads.submit(visit_by_browser if n < browsers else visit_by_http, url, photos[n % len(photos)], n)
            for n in range(visitors)
        ]


def main(model: str, visitors: str = "30", browsers: str = "2") -> None:
    photos = [built_once("crowd", write_photos, SIZES) / name for name in SIZES]
    with (
        tempfile.TemporaryDirectory() as data,
        serving("--model", model, "--allow-host", "class.example", "--data-dir", data) as server,
    ):
        visit_by_http(server.url, PHOTO, -1)
        idle_times, _ = page_times_during(server.url, lambda: time.sleep(10))
        idle, began = memory(server.process.pid, "VmRSS"), time.perf_counter()
        Path(f"/proc/{server.process.pid}/clear_refs").write_text("5")  # which resets the peak
        times, visits = page_times_during(server.url, lambda: crowd(server.url, photos, int(visitors), int(browsers)))
        peak = memory(server.process.pid, "VmHWM")
    failures = [visit.exception() for visit in visits if visit.exception()]
    print(f"{len(visits) - len(failures)} of {len(visits)} succeeded in {time.perf_counter() - began:.0f} s", *failures)
    print(f"Memory: {idle / GB:.2f} GB idle, {peak / GB:.2f} GB at the peak, {(peak - idle) / GB:.2f} GB above idle")
    usual = statistics.median(idle_times)
    ratios = [f"{times[int(share * (len(times) - 1))] / usual:.1f}" for share in (0.5, 0.99, 1)]
    print(f"GET /: {1000 * usual:.1f} ms idle. Times that in the crowd (median, 99th percentile, slowest): {ratios}")
    by_step = defaultdict(list)
    for step, seconds in (pair for visit in visits if not visit.exception() for pair in visit.result().items()):
        by_step[step].append(seconds)
    for step, seconds in by_step.items():
        print(f"  {step}: median {statistics.median(seconds):.1f} s, slowest {max(seconds):.1f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
