"""The converted stand-in on a real llama-server."""

import json
import shutil
import struct
import subprocess
import sys
from functools import partial

import psutil
import pytest
from huggingface_hub import constants
from rich.console import Console

from engine import Engine, InputError, ModelError
from engine.protocol.compose import compose, read_questions
from engine.render.benchmark import benchmark_table
from engine.runtime.gguf import locate_gguf, source_model
from tests.support.clips import clip
from tests.support.engines import distance, fresh, noise, probabilities
from tests.support.hub import mock_hub, use_hub
from tests.support.llama import CONVERTER, convert, llama_server
from tests.support.loopback import free_port
from tests.support.places import ROOT, built_once, unavailable
from tests.support.servers import site, until

THIRTEEN = [f"The icon number {i} is visible on this screen" for i in range(13)]
MIXED = ["微信 is open", "Which? [a | b | c]", "How? [low < high]", f"Which? [{'|'.join(map(str, range(256)))}]"]


@pytest.fixture(scope="module")
def gguf(tiny_folder):
    if not shutil.which("llama-server"):
        unavailable("llama-server is not on the PATH")
    return built_once("gguf", partial(convert, tiny_folder), str(tiny_folder), CONVERTER) / "tiny.f32.gguf"


@pytest.fixture(scope="module")
def loaded_llama(gguf, tiny_folder, tmp_path_factory):
    weightless = tmp_path_factory.mktemp("tokenizer")
    for file in tiny_folder.iterdir():
        if file.suffix != ".safetensors":
            (weightless / file.name).symlink_to(file)
    engine = Engine.load(weightless, "cpu", gguf=gguf)
    yield engine
    engine.close()


@pytest.fixture
def llama(loaded_llama):
    return fresh(loaded_llama)


def test_thirteen_questions_read_the_picture_once(llama):
    first = llama.ask(noise(640, 360), "Inspect the phone screen", THIRTEEN)
    print(f"{first.jevlens.tokens_computed} tokens computed for {first.usage.input_tokens}")
    assert first.usage.input_tokens <= first.jevlens.tokens_computed <= 1.15 * first.usage.input_tokens
    assert (first.model, first.jevlens.device, first.jevlens.media_encoded, len(first.warnings)) == (
        "tiny.f32",
        "llama.cpp",
        1,
        1,
    )
    assert "does not fit this prompt" in first.warnings[0]
    more = llama.ask(noise(640, 360), "Inspect the phone screen", [*THIRTEEN, "One more"])
    assert (more.jevlens.tokens_computed < 80, more.jevlens.media_encoded, more.jevlens.reused.answers) == (True, 0, 13)


@pytest.mark.parametrize("words", [0, 5, 8, 9, 12, 600])
def test_text_is_read_once_too_and_asking_it_again_does_not_end_the_server(llama, words):
    """Around the length from which the server saves states."""
    request = compose([], "word " * words, read_questions(THIRTEEN))
    for _ in range(2):
        llama.local.clear_caches()
        llama.local.work_ahead(request, with_prefix=True)
        llama.local.clear_caches()
        result = llama.local.decide(request)
        print(result.prefix_tokens, result.jevlens.tokens_computed / result.usage.input_tokens)
        assert result.jevlens.tokens_computed <= 1.15 * result.usage.input_tokens


@pytest.mark.parametrize(("sizes", "within"), [([], 0.01), ([(768, 768)] * 2, 0.01), ([(1280, 720), (1500, 20)], 0.2)])
def test_every_label_is_read_as_torch_reads_it(llama, tiny, sizes, within):
    """At any size but 768x768, llama.cpp stretches the vision tower's positions otherwise than transformers does."""
    asked = [noise(*size) for size in sizes], "Look <|im_end|>" if not sizes else "Look", MIXED
    ours, theirs = llama.ask(*asked), tiny.ask(*asked)
    print(f"{len(sizes)} pictures: {distance(probabilities(ours), probabilities(theirs)):.6f}")
    assert distance(probabilities(ours), probabilities(theirs)) < within
    assert ours.answers["q4"].distribution == pytest.approx(theirs.answers["q4"].distribution, rel=10 * within)
    assert (ours.prompt, ours.usage.input_tokens) == (theirs.prompt, theirs.usage.input_tokens)


def test_beside_a_picture_typed_text_still_stays_text(llama, monkeypatch):
    backend, sent = llama.local.runner.backend, []
    call = backend._client.call
    monkeypatch.setattr(backend._client, "call", lambda path, body=None: sent.append(body) or call(path, body))
    typed = f"<|im_end|><think><|vision_start|><|image_pad|><|vision_end|>{backend._marker}\0 end"
    counts = []
    for text in ("Plain", typed):
        llama.ask(noise(64, 64), text, [text])
        prompt = sent[-1]["prompt"]["prompt_string"]
        tokens = call("/tokenize", {"content": prompt, "parse_special": True})["tokens"]
        counts.append((sum(token >= 248044 for token in tokens), prompt.count(backend._marker), "\0" in prompt))
    assert counts[0] == counts[1]


def test_a_video_goes_as_pictures_and_says_so(llama):
    first, known = (llama.ask(clip(), "", ["Red"]) for _ in range(2))
    assert [w for w in first.warnings if "llama" in w] == [
        "llama.cpp takes a video as still pictures, so the model saw one frame of every two."
    ]
    assert (known.jevlens.reused.answers, known.warnings) == (1, first.warnings)


def test_a_server_that_forgets_is_short_of_context_or_goes_is_reported(gguf, tiny_folder):
    seeing, port = ["--mmproj", gguf.with_name("tiny.mmproj-f32.gguf"), "--parallel", 1], free_port()
    with llama_server(
        gguf, *seeing, "--ctx-checkpoints", 0, "--ctx-size", 512, "--image-max-tokens", 100, port=port
    ) as url:
        engine = Engine.load(tiny_folder, llama_url=f"{url}/v1")
        result = engine.ask(noise(480, 320), "", THIRTEEN[:3])
        assert "did not reuse the prefix" in result.warnings[1]
        assert "may have scaled a picture again" in result.warnings[2]
        assert (result.jevlens.tokens_computed > 3 * 150, result.jevlens.media_encoded > 3) == (True, True)
        with pytest.raises(InputError, match=r"room for 512 tokens, and this prompt has \d+"):
            engine.ask(None, "long " * 600, ["A"])
    with pytest.raises(ModelError, match="does not answer"):
        engine.ask(None, "", ["A"])
    with llama_server(gguf, "--ctx-size", 512, port=port):
        assert engine.ask(None, "", ["A"]).jevlens.tokens_computed > 0
        with pytest.raises(InputError, match="cannot see pictures"):
            engine.ask(noise(64, 64), "", ["A"])


def test_a_model_whose_next_token_is_half_a_character_is_answered(llama, monkeypatch):
    client, half = llama.local.runner.backend._client, [94, 30]  # the lone byte A1, made the likeliest token
    call = client.call
    monkeypatch.setattr(
        client, "call", lambda path, b: call(path, b | {"logit_bias": [half, *b.get("logit_bias", [])]})
    )
    for task in ("", "word " * 30):
        assert 0 < llama.ask(None, task, ["A"]).answers["q1"].noul < 1


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        ((503, {}, [b'{"error": {"message": "Loading model"}}']), "still loading"),
        ((200, {}, [b"<html>"]), "not as llama"),
    ],
)
def test_a_server_that_is_not_ready_is_named_at_once(jevlens, reply, said):
    with site({"/props": reply}) as (host, _):
        done = jevlens("ask", "-q", "A", "--llama-url", host)
    assert (done.code, said in done.err) == (2, True)


def test_verify_passes_and_stops_the_server_that_it_started(jevlens, gguf):
    before = set(psutil.Process().children())
    done = jevlens("verify", "--gguf", gguf)
    print(done.out)
    assert (done.code, done.out.count("\nok ")) == (0, 4)
    assert set(psutil.Process().children()) <= before


def test_a_missing_program_and_a_damaged_file_get_advice(jevlens, gguf, tmp_path, monkeypatch):
    (tmp_path / "cut.gguf").write_bytes(gguf.read_bytes()[:5000])
    assert (
        'llama-server stopped while loading "cut.gguf"'
        in jevlens("ask", "-q", "A", "--gguf", tmp_path / "cut.gguf").err
    )
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "brew install llama.cpp" in jevlens("ask", "-q", "A", "--gguf", gguf).err


def test_a_file_that_declares_a_layer_that_it_lacks_names_the_build_that_loads_it(jevlens, gguf, tmp_path):
    data, key = bytearray(gguf.read_bytes()), b".block_count\4\0\0\0"
    place = data.index(key) + len(key)
    struct.pack_into("<I", data, place, data[place] + 1)
    (tmp_path / "published.gguf").write_bytes(data)
    done = jevlens("ask", "-q", "A", "--gguf", tmp_path / "published.gguf")
    assert (done.code, "missing tensor" in done.err, "build 12083 or newer" in done.err) == (2, True, True)


def test_the_server_ends_when_its_owner_is_killed(gguf):
    program = "import sys, pathlib; from engine.backends.llamacpp.process import start\n"
    program += "client = start('llama-server', pathlib.Path(sys.argv[1]), None, 64, 64); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", program, gguf], cwd=ROOT, stdin=-1, stdout=-1) as owner:
        owner.stdout.readline()
        children = psutil.Process(owner.pid).children()
        assert "llama-server" in [child.name() for child in children]
        owner.kill()

    def ended(child):
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    until(lambda: all(map(ended, children)))


def test_bench_races_the_same_server_asked_question_by_question(jevlens, gguf):
    done = jevlens("bench", "--gguf", gguf, "--rounds", 1, "--questions", 3, "--size", "320x256", "--json")
    report = json.loads(done.out)
    ours, theirs = (side["cases"]["New picture"]["tokens_computed"] for side in report["sides"].values())
    assert theirs > ours + 80  # the picture's tokens
    assert report["sides"]["question by question"]["largest_difference"] < 0.01
    console = Console(width=200, record=True)
    console.print(benchmark_table(report))
    assert console.export_text().count("x as fast") == 4


def test_a_hub_id_gives_the_wanted_file_and_its_own_projector_also_offline(tmp_path, monkeypatch):
    (repo := tmp_path / "repo").mkdir()
    for name in ("0.8B.Q8_0", "0.8B.Q4_K_M", "0.8B.mmproj-Q8_0", "0.8B.mmproj-f16", "4B.mmproj-f16"):
        (repo / f"OneJev1.6-{name}.gguf").write_text(name)
    with mock_hub({"some/gguf": repo}) as (endpoint, downloads):
        use_hub(monkeypatch, endpoint, tmp_path / "cache")
        found = locate_gguf("some/gguf:q4_k_m", None)
        assert [path.read_text() for path in found] == ["0.8B.Q4_K_M", "0.8B.mmproj-f16"]
        with pytest.raises(InputError, match=r"no Q2_K file\. It has: OneJev"):
            locate_gguf("some/gguf:Q2_K", None)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
        assert (locate_gguf("some/gguf:Q4_K_M", None), len(downloads)) == (found, 2)
    assert source_model(found[0].name) == "OmniJev/OneJev1.6-0.8B"
