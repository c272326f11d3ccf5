"""What programs may rely on. Names are only ever added here."""

import inspect

import pytest
import typer

import engine
from engine import notebook
from engine.api.lens import Lens
from engine.cli import app
from engine.server.app import create_api
from engine.server.options import ServerOptions
from engine.server.service import Service

MODEL = "--lessons --model --device --dtype --max-image-tokens --batch-tokens --weights --calibration --adapter "
MODEL += "--gguf --mmproj --llama-url --llama-server"
ASKING = "--task -t --question -q --questions --server --api-key --region --no-tiles"
FLAGS = {
    "serve": "--host --port --share --no-share --ui --no-ui --api-key --auth --media-root --allow-url-host "
    "--allow-host --name --max-branch-tokens --max-request-tokens "
    "--data-dir --max-data-mb --debias --work-ahead --no-work-ahead --root-path --max-work-mb --keep-days "
    "--server --server-key --title --examples",
    "ask": f"media {ASKING} --request --debias --json --show-prompt --pages --explain",
    "batch": f"inputs {ASKING} --output -o --debias --ray --workers --pages --sample",
    "timeline": f"video {ASKING} --every --from --to --output -o --report --debias --all --json",
    "watch": "source --task -t --question -q --questions --server --api-key --region --for --every --name "
    "--pictures --notify --mqtt --frozen-after --debias --keep-mb --trust --config",
    "eval": f"labels {ASKING} --media-root --target --report --fit --export-training --json",
    "check": "media --yes --no --task -t --min --region --no-tiles --pages --json --junit --report --server --api-key "
    "--unlike",
    "mcp": "--media-root --server --api-key",
    "learn": "labels --output -o --media-root --task -t --question -q --questions --region --no-tiles "
    "--server --api-key",
    "find": "results --question -q --above --below --is -0 --null --not --task -t --limit --all --unsure --index-model "
    "--copy-to --link-to --xmp --pdf --report --json --server --api-key",
    "verify": "",
    "bench": "--rounds --baselines --questions --size --json",
    "deploy": "space --dry-run --hardware --private --title --examples",
}
FLAGS["open"] = "path " + FLAGS["serve"]


def test_the_python_names():
    assert engine.__all__ == ["Engine", "InputError", "ModelError", "ask_block", "connect", "load_image"]
    assert notebook.__all__ == ["load", "report", "show", "unload"]
    assert (engine.InputError.__bases__, engine.ModelError.__bases__) == ((ValueError,), (RuntimeError,))


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (
            engine.Engine.load,
            "(model='auto', device='auto', dtype='auto', max_image_tokens=None, *, weights='full', calibration=None, "
            "adapter=None, gguf=None, mmproj=None, llama_url=None, llama_server=None, name=None, "
            "max_branch_tokens=32768, max_request_tokens=131072, lessons=None, batch_tokens=None)",
        ),
        (
            engine.Engine.ask,
            "(self, media=None, task='', questions=(), *, state=None, "
            "debias=1, region=None, tiles=True, explain=False)",
        ),
        (engine.Engine.decide, "(self, request, *, debias=None, explain=False)"),
        (engine.Engine.close, "(self)"),
        (engine.connect, "(url, api_key=None, *, hf_token=None)"),
        (Lens.table, "(self, pictures, questions, *, task='', image=None, region=None, store=None)"),
        (Lens.find, "(self, pictures, statements, *, no=(), task='', limit=None, all=False)"),
        (Lens.label, "(self, picture, question, answer, *, task='', region=None)"),
        (Lens.timeline, "(self, video, questions, *, every=1, task='', start=0, end=None, region=None)"),
        (Lens.watch, "(self, source, questions, *, hold=0, every=1, task='', region=None, trust=None)"),
        (Lens.evaluate, "(self, labels, questions=(), *, task='', target=0.95, media_root=None)"),
        *(
            (
                kind.check,
                "(self, media, yes=(), no=(), task='', min=0.8, *, region=None, tiles=True, timeout=None, unlike=None)",
            )
            for kind in (engine.Engine, Lens)
        ),
        (Lens.close, "(self)"),
        (engine.load_image, "(source)"),
        (notebook.load, "(model='auto', **options)"),
        (notebook.show, "(*, share=False, password=None, title='JevLens', examples=None)"),
        (engine.ask_block, "(lens, task='', questions=())"),
        (notebook.report, "(model='auto')"),
        (notebook.unload, "()"),
    ],
)
def test_the_arguments(function, expected):
    bare = [one.replace(annotation=one.empty) for one in inspect.signature(function).parameters.values()]
    assert str(inspect.Signature(bare)) == expected


def test_the_commands_their_flags_and_their_variables():
    commands = typer.main.get_command(app).commands
    found = {name: {flag for p in c.params for flag in (*p.opts, *p.secondary_opts)} for name, c in commands.items()}
    assert found.pop("links") == {"--data-dir", "--delete"}
    assert found.pop("label") == {"files", "--question", "-q", "--as", "--task", "-t", "--region"}
    assert found == {name: {*flags.split(), *MODEL.split()} for name, flags in FLAGS.items()}
    typed_only = [one.name for one in commands["serve"].params if one.envvar != f"JEVLENS_{one.name.upper()}"]
    assert typed_only == ["server"]


def test_the_routes_and_the_keys_of_a_result(tiny):
    paths = create_api(Service(tiny.local, ServerOptions())).openapi()["paths"]
    routes = {(method, path) for path, methods in paths.items() for method in methods}
    assert routes == {
        ("post", "/v1/systemone"),
        ("post", "/v1/decisions"),
        ("get", "/v1/models"),
        ("get", "/health"),
        ("get", "/v1/identity"),
    }
    queries = [one["name"] for one in paths["/v1/systemone"]["post"]["parameters"]]
    assert queries == ["debias", "debug", "background", "once", "literal", "explain"]
    result = tiny.ask(questions=["A"], debias=2).to_dict()
    assert list(result) == ["model", "answers", "usage", "jevlens"]
    assert (
        " ".join(result["jevlens"]) == "warnings tokens_computed media_encoded reused timing device dtype order_shift"
    )
