"""A `llama-server` of our own, which stops when nothing uses it any more, or when Python ends in any way."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import threading
import time
import weakref
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...protocol import InputError, Message, ModelUnavailable, joined, quote
from .client import Client

HOW_TO_INSTALL = Message(
    "Install llama.cpp with `brew install llama.cpp`, `winget install llama.cpp` or "
    "`conda install -c conda-forge llama.cpp`, or give its path with --llama-server."
)
NEEDS_NEWER_BUILD = Message(
    "OneJev's published GGUF files declare a layer that they do not hold, and load only on llama.cpp build 12083 or "
    "newer. `llama-server --version` shows yours."
)
# Its input closes when our process ends, even if that is killed.
WATCHDOG = "import os, sys; sys.stdin.read(); os.kill(int(sys.argv[1]), 9)"


def find_program(given: str | None) -> str:
    program = shutil.which(str(Path(given or "llama-server").expanduser()))
    if program:
        return program
    if given:
        raise InputError("{path} is not a program. {advice}", quote(given, 200), HOW_TO_INSTALL)
    raise InputError("llama-server is not on the PATH. {advice}", HOW_TO_INSTALL)


def start(
    program: str, model: Path, projector: Path | None, context: int, image_tokens: int, threads: int | None = None
) -> Client:
    """Returns once the model is loaded. The key keeps other programs and web pages on this machine from using it."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port, key = probe.getsockname()[1], secrets.token_hex(16)
    options: dict[str, object] = {"--host": "127.0.0.1", "--port": port, "--model": model}
    options |= {"--ctx-size": context + 1, "--parallel": 1}
    if threads and "LLAMA_ARG_THREADS" not in os.environ:
        options["--threads"] = threads
    if projector:  # with limits that leave our pictures at the size that we gave them
        options |= {"--mmproj": projector, "--image-min-tokens": 1, "--image-max-tokens": image_tokens}
    try:
        process = subprocess.Popen(
            [program, *(str(part) for option in options.items() for part in option)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            env=os.environ | {"LLAMA_API_KEY": key},
        )
    except OSError as error:
        raise InputError(
            "Cannot start {program}: {cause}. {advice}", quote(program, 200), error.strerror, HOW_TO_INSTALL
        ) from None
    client, last_lines = Client(f"http://127.0.0.1:{port}", key), deque[str](maxlen=40)
    watchdog = subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", WATCHDOG, str(process.pid)], stdin=subprocess.PIPE, start_new_session=True
    )
    weakref.finalize(client, _stop, watchdog, process)
    reader = threading.Thread(target=last_lines.extend, args=[process.stdout], daemon=True)
    reader.start()
    while process.poll() is None:
        with suppress(ModelUnavailable):
            client.call("/props")
            return client
        time.sleep(0.1)
    reader.join()
    errors = [line for line in last_lines if "error" in line.lower() or "failed" in line.lower()]
    said = " ".join(line.strip() for line in errors[:3] or list(last_lines)[-3:])
    _stop(watchdog)
    failure = Message(
        "llama-server stopped while loading {name}: {said}", quote(model.name), said or process.returncode
    )
    raise InputError(joined([failure, NEEDS_NEWER_BUILD if "missing tensor" in said else ""], "\n"))


def _stop(*processes: subprocess.Popen[Any]) -> None:
    for process in processes:
        process.kill()  # the server has nothing to save, and would finish its prompt before heeding a gentler signal
        process.wait()
