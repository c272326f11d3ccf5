"""ZeroGPU without a GPU: the real `spaces` package, its CUDA emulation and its fork, with a scheduler on loopback.

Run as a program, this starts the Space's entry point that it is given.
"""

import os
import runpy
import sys
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Scheduler:
    variables: dict = field(default_factory=dict)  # those of a ZeroGPU Space
    calls: list = field(default_factory=list)  # all that were asked for
    granted: list = field(default_factory=list)
    expired: set = field(default_factory=set)  # tokens
    quotas: dict = field(default_factory=dict)  # by token: the seconds that are left, and those until there are more

    def answer(self, call):
        self.calls.append(call)
        if call.get("token") in self.expired:
            return {}, 401
        left, wait = self.quotas.get(call.get("token"), (120, 0))
        if int(call["durationSeconds"]) > left:
            return {"left": left, "wait": wait}, 429
        self.granted.append(call)
        return {"idle": False, "nvidiaIndex": 0, "nvidiaUUID": "none", "allowToken": "allowed"}, 200


@contextmanager
def scheduler(folder):
    """Weights under `folder` may be deleted, as those in the Hub's cache are on a Space."""
    from .loopback import Quiet, listening

    zero = Scheduler()

    class Handler(Quiet):
        def do_POST(self):
            url = urlsplit(self.path)
            if url.path != "/schedule":
                return self.send_json({})
            return self.send_json(*zero.answer(dict(parse_qsl(url.query))))

    (folder / "cgroup").write_text("0::/test\n")
    with listening(Handler) as host:
        zero.variables = {
            "SPACES_ZERO_GPU": "true",
            "SPACES_ZERO_DEVICE_API_URL": f"http://{host}",
            "ZEROGPU_PROC_SELF_CGROUP_PATH": str(folder / "cgroup"),
            "ZEROGPU_OFFLOAD_DIR": str(folder / "packed"),
            "ZEROGPU_MMAP_AUTOPRUNE_PATTERN": str(folder / "*" / "*.safetensors"),
        }
        yield zero


def unpack_on_the_cpu(callback=None):
    """In place of moving the packed weights to the GPU."""
    import torch
    from spaces.zero.torch.patching import tensor_packs

    for pack in tensor_packs:
        with Path(pack.path()).open("rb") as file:
            for shape, _, padded in [*(entry for batch in pack.batches for entry in batch), *pack.big_tensors]:
                storage = torch.frombuffer(bytearray(file.read(padded)), dtype=torch.uint8).untyped_storage()
                tensor = torch.tensor([], dtype=shape.dtype).set_(storage, 0, shape.shape, shape.stride())
                for fake in pack.fakes[shape]:
                    fake.data = tensor


def start(entry_point):
    import spaces.zero.torch
    import torch
    from torch.utils._pytree import tree_map_only

    class CudaIsTheCpu(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            args, kwargs = tree_map_only(torch.device, lambda _: torch.device("cpu"), (args, kwargs or {}))
            return function(*args, **kwargs)

    spaces.zero.torch.init, spaces.zero.torch.move = lambda uuid: None, unpack_on_the_cpu
    torch.accelerator.synchronize = lambda device: None
    sys.path[0], parent = str(Path(entry_point).parent), os.getpid()
    from jevlens.runtime import local_model

    take_pass = local_model.take_pass

    def watched(first, others):
        assert os.getpid() != parent, "the model ran in the parent"
        if len(first.work.prompt.tokens) > 2000:
            raise ArithmeticError("a fault in the worker")
        with CudaIsTheCpu():
            return take_pass(first, others)

    local_model.take_pass, sys.argv = watched, [entry_point]
    runpy.run_path(entry_point, run_name="__main__")


if __name__ == "__main__":
    start(sys.argv[1])
