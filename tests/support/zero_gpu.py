"""ZeroGPU without a GPU: the real `spaces` package and its fork, with a scheduler on loopback.

Run as a program, this starts the Space's entry point that it is given.
"""

import os
import runpy
import sys
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit


@contextmanager
def scheduler(folder, spent_token):
    """Yields the variables of a ZeroGPU Space, and the calls that were scheduled."""
    from .loopback import Quiet, listening

    calls = []

    class Handler(Quiet):
        def do_POST(self):
            url = urlsplit(self.path)
            if url.path != "/schedule":
                return self.send_json({})
            calls.append(dict(parse_qsl(url.query)))
            if calls[-1].get("token") == spent_token:
                return self.send_json({"left": 3, "wait": 600}, 429)
            return self.send_json({"idle": False, "nvidiaIndex": 0, "nvidiaUUID": "none", "allowToken": "allowed"})

    (folder / "cgroup").write_text("0::/test\n")
    with listening(Handler) as host:
        variables = {"SPACES_ZERO_GPU": "true", "SPACES_ZERO_DEVICE_API_URL": f"http://{host}"}
        yield (
            variables | {"ZEROGPU_PROC_SELF_CGROUP_PATH": str(folder / "cgroup"), "ZEROGPU_OFFLOAD_DIR": str(folder)},
            calls,
        )


def start(entry_point):
    import spaces.zero.torch

    spaces.zero.torch.init = spaces.zero.torch.move = lambda *_, **__: None  # these two need the GPU itself
    sys.path[0], parent = str(Path(entry_point).parent), os.getpid()
    from jevlens.backends.qwen35.backend import Qwen35Backend

    extend = Qwen35Backend.extend

    def watched(backend, past, tokens, *rest):
        assert os.getpid() != parent, "the model ran in the parent"
        if len(tokens) > 2000:
            raise ArithmeticError("a fault in the worker")
        return extend(backend, past, tokens, *rest)

    Qwen35Backend.extend, sys.argv = watched, [entry_point]
    runpy.run_path(entry_point, run_name="__main__")


if __name__ == "__main__":
    start(sys.argv[1])
