"""Time and peak memory of `batch` for 500 and for 5,000 files, once the model has loaded.

python tools/batch_scale.py MODEL
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from PIL import Image

APP = Path(__file__).parents[1] / "app.py"


def measure(model: str, count: int) -> str:
    with tempfile.TemporaryDirectory() as folder:
        for number in range(count):
            Image.frombytes("RGB", (64, 64), os.urandom(64 * 64 * 3)).save(Path(folder, f"{number}.png"))
        output = Path(folder, "out.csv")
        command = [sys.executable, APP, "batch", folder, "-q", "It is red", "-o", output, "--model", model]
        process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        while not output.exists() and process.poll() is None:
            time.sleep(0.01)
        began, peak = time.time(), 0
        while process.poll() is None:
            peak = max(peak, psutil.Process(process.pid).memory_info().rss)
            time.sleep(0.2)
        rows = len(output.read_text(encoding="utf-8").splitlines()) - 1
        return f"{rows:,} rows in {output.stat().st_mtime - began:.1f} s, peak {peak / 1e6:.0f} MB"


if __name__ == "__main__":
    for files in (500, 5000):
        print(measure(sys.argv[1], files), flush=True)
