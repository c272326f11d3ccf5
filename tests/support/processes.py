"""The command line and the server, run as a user runs them."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from .places import ROOT

CHECKOUT = (sys.executable, str(ROOT / "app.py"))


def run(*arguments, program=CHECKOUT, env=None, cwd=None):
    command = [*program, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", env=os.environ | (env or {}), cwd=cwd)


@dataclass
class Server:
    url: str
    process: subprocess.Popen
    log: Path

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        return self.process.wait(60)


@contextmanager
def serving(*arguments, program=CHECKOUT, env=None):
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w") as log:
        process = subprocess.Popen(
            [*program, *map(str, arguments)],
            stdout=log,
            stderr=log,
            cwd=folder,
            env=os.environ | {"GRADIO_TEMP_DIR": str(Path(folder, "uploads"))} | (env or {}),
            # A shell starts background jobs with Ctrl+C ignored, and children inherit that.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
        )
        try:
            deadline = time.monotonic() + 180
            while not (found := re.search(r"JevLens is at (\S+?)/? ", output := Path(log.name).read_text())):
                assert process.poll() is None and time.monotonic() < deadline, output
                time.sleep(0.1)
            yield Server(found[1], process, Path(log.name))
        finally:
            with suppress(psutil.NoSuchProcess):
                for worker in psutil.Process(process.pid).children(recursive=True) if process.poll() is None else ():
                    worker.kill()
            process.kill()
            process.wait()
