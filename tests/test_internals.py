"""Private parts of torch, Gradio and Ray are used in one place each, and do there what we rely on."""

import re
from contextvars import copy_context
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from gradio.context import LocalContext

from engine.backends import torch_internals
from engine.backends.linear import can_pack
from engine.page import gradio_internals
from tests.support.places import ROOT


@pytest.mark.parametrize(
    ("pattern", "files"),
    [
        (r'(?<!")torch(\.\w+)*\._[a-z]|torch\.ops|TorchFunctionMode', ["torch_internals.py"]),
        (r"from gradio(_client)?\.|\bgr\.(utils|context|routes)", ["gradio_internals.py", "gradio_server.py"]),
        (r"ray\._", ["ray_model.py"]),
        (r"catch_warnings", []),  # it is not safe in threads
    ],
)
def test_each_is_in_one_place(pattern, files):
    sources = (ROOT / "engine").rglob("*.py")
    assert sorted(path.name for path in sources if re.search(pattern, path.read_text("utf-8"))) == files


def test_torchs_packed_product_is_the_plain_one():
    x, weight, bias = torch.randn(3, 8), torch.randn(16, 8), torch.randn(16)
    if not can_pack(weight):
        pytest.skip("oneDNN is used only on x86")
    packed = torch_internals.packed_linear(x, torch_internals.pack_weight(weight), bias)
    torch.testing.assert_close(packed, x @ weight.T + bias)
    activated = torch_internals.packed_linear(x, torch_internals.pack_weight(weight), bias, gelu=True)
    torch.testing.assert_close(activated, torch.nn.functional.gelu(packed, approximate="tanh"))
    assert len(torch_internals.uncounted_operations(None, None)) == 2


@pytest.mark.skipif(not Path("/proc/cpuinfo").exists(), reason="only Linux lists the CPU's flags")
def test_torch_finds_bfloat16_where_the_cpu_has_it_and_then_packs_it():
    assert torch_internals.cpu_has_bfloat16() == ("avx512_bf16" in Path("/proc/cpuinfo").read_text().split())
    assert torch_internals.can_pack_bfloat16() or not torch_internals.cpu_has_bfloat16()


def test_gradios_context_carries_the_caller_and_the_page():
    def during_a_call():
        scope = {"app": SimpleNamespace(get_blocks=lambda: "the page")}
        gradio_internals.spend_quota_of(SimpleNamespace(headers={"x-ip-token": "mine"}, scope=scope))
        return LocalContext.request.get().headers["x-ip-token"], LocalContext.blocks.get()

    assert copy_context().run(during_a_call) == ("mine", "the page")
