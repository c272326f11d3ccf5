"""A request from the page as a curl command and as a Python program."""

import json
import pprint
import re
import shlex
from pathlib import Path

from ..protocol import MediaItem, Request

PYTHON = Path(__file__).with_name("assets").joinpath("snippet.txt").read_text(encoding="utf-8")


def as_curl(request: Request, origin: str, locked: bool) -> str:
    files: list[str] = []

    def entry(item: MediaItem) -> dict[str, str]:
        files.append(Path(str(item.source)).name)
        return {"type": item.kind, "part": f"asset-{len(files) - 1}"}

    lines = [f"curl {shlex.quote(_url(request, origin))}"]
    if locked:
        lines.append('-H "Authorization: Bearer $JEVLENS_API_KEY"')
    # --form-string, because -F gives @, < and ; in a value a meaning. In a file's name, quotes take that away.
    body = json.dumps(request.to_dict(entry), indent=2, ensure_ascii=False)
    lines.append("--form-string " + shlex.quote(f"request={body}"))
    for number, name in enumerate(files):
        escaped = re.sub(r'(["\\])', r"\\\1", name)
        lines.append("-F " + shlex.quote(f'asset-{number}=@"./{escaped}"'))
    return " \\\n  ".join(lines)


def as_python(request: Request, origin: str) -> str:
    body = request.to_dict(lambda item: {"type": item.kind, "file": Path(str(item.source)).name})
    return PYTHON.format(body=pprint.pformat(body, sort_dicts=False), url=_url(request, origin))


def _url(request: Request, origin: str) -> str:
    return f"{origin}/v1/systemone" + (f"?debias={request.debias}" if request.debias > 1 else "")
