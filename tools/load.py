"""Start a server on loopback, send it many callers at once, and time `/health` meanwhile.

python tools/load.py MODEL [CALLERS]
"""

import asyncio
import base64
import collections
import io
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import httpx
from PIL import Image


def request(number: int) -> dict[str, Any]:
    picture = io.BytesIO()
    Image.new("RGB", (256, 256), (number * 3 % 256, number * 7 % 256, 99)).save(picture, "PNG")
    question = {"type": "noul", "instructions": "The picture is mostly red"}
    return {"state": "A photo", "images": [base64.b64encode(picture.getvalue()).decode()], "questions": {"q": question}}


async def load(url: str, callers: int) -> None:
    bodies, waits = [request(number) for number in range(callers)], []
    async with (
        httpx.AsyncClient(base_url=url, timeout=900, limits=httpx.Limits(max_connections=None)) as crowd,
        httpx.AsyncClient(base_url=url) as monitor,
    ):
        start = time.perf_counter()
        calls = asyncio.gather(*(crowd.post("/v1/systemone", json=body) for body in bodies))
        while not calls.done():
            asked = time.perf_counter()
            (await monitor.get("/health")).raise_for_status()
            waits.append(time.perf_counter() - asked)
            await asyncio.sleep(0.05)
    statuses = collections.Counter(response.status_code for response in calls.result())
    print(f"{callers} callers in {time.perf_counter() - start:.1f} s, by status: {dict(statuses)}")
    print(f"/health, {len(waits)} times: median {sorted(waits)[len(waits) // 2]:.3f} s, slowest {max(waits):.3f} s")


def main(model: str, callers: str = "80") -> None:
    command = [sys.executable, str(Path(__file__).parents[1] / "app.py"), "serve", "--model", model]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            assert server.stdout is not None
            asyncio.run(load(server.stdout.readline().split()[3], int(callers)))
        finally:
            server.terminate()


if __name__ == "__main__":
    main(*sys.argv[1:])
