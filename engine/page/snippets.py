"""A request from the page as a curl command and as a Python program."""

import json
import pprint
import re
import shlex
from pathlib import Path
from typing import Any

from ..protocol.assets import substitute
from ..protocol.types import Request, new_placeholder

KEY_VARIABLE = "JEVLENS_API_KEY"
PYTHON = """\
import base64, json, os, pathlib, urllib.request

request = {body}
for asset in request["assets"].values():  # these files are read from the current folder
    asset["data_base64"] = base64.b64encode(pathlib.Path(asset.pop("file")).read_bytes()).decode()

key = os.environ.get("{key}", "none")
headers = {{"Content-Type": "application/json", "Authorization": f"Bearer {{key}}"}}
with urllib.request.urlopen(urllib.request.Request({url!r}, json.dumps(request).encode(), headers)) as response:
    print(json.dumps(json.load(response), indent=2))
"""


def as_curl(request: Request, origin: str, locked: bool) -> str:
    body, files = _body(request, "part")
    lines = [f"curl {shlex.quote(_url(request, origin))}"]
    lines += [f'-H "Authorization: Bearer ${KEY_VARIABLE}"'] if locked else []
    # --form-string, because -F gives @, < and ; in a value a meaning. In a file's name, quotes take that away.
    lines.append("--form-string " + shlex.quote("request=" + json.dumps(body, indent=2, ensure_ascii=False)))
    for part, name in files.items():
        escaped = re.sub(r'(["\\])', r"\\\1", name)
        lines.append("-F " + shlex.quote(f'{part}=@"./{escaped}"'))
    return " \\\n  ".join(lines)


def as_python(request: Request, origin: str) -> str:
    body, files = _body(request, "file")
    for asset in body["assets"].values():
        asset["file"] = files[asset["file"]]
    return PYTHON.format(body=pprint.pformat(body, sort_dicts=False), url=_url(request, origin), key=KEY_VARIABLE)


def _url(request: Request, origin: str) -> str:
    return f"{origin}/v1/systemone" + (f"?debias={request.debias}" if request.debias > 1 else "")


def _body(request: Request, key: str) -> tuple[dict[str, Any], dict[str, str]]:
    """In the `assets` dialect even without a picture, so that no typed text is taken for a placeholder."""
    renamed = {old: new_placeholder(item) for old, item in request.media.items()}
    state = substitute(request.state, re.compile("|".join(map(re.escape, renamed)) or "(?!)"), renamed.__getitem__)
    assets = {
        renamed[old]: {"type": item.kind, key: f"asset-{i}"} for i, (old, item) in enumerate(request.media.items())
    }
    files = {f"asset-{i}": Path(str(item.source)).name for i, item in enumerate(request.media.values())}
    return {
        "state": state,
        "questions": {n: q.to_dict() for n, q in request.questions.items()},
        "assets": assets,
    }, files
