"""A request from the page as a curl command and as a Python program."""

import json
import pprint
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ...protocol import MediaItem, Request

PYTHON = Path(__file__).with_name("snippet.txt").read_text(encoding="utf-8")


def as_curl(request: Request, names: Mapping[Any, str], origin: str, locked: bool) -> str:
    """Return the request as a curl command. `names` has each file's name, by its path."""
    files: list[str] = []

    def entry(item: MediaItem) -> dict[str, str]:
        files.append(names[item.source])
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


def as_python(requests: Sequence[Request], names: Mapping[Any, str], origin: str) -> str:
    bodies = [request.to_dict(lambda item: {"type": item.kind, "file": names[item.source]}) for request in requests]
    return PYTHON.format(bodies=pprint.pformat(bodies, sort_dicts=False), url=_url(requests[0], origin))


def _url(request: Request, origin: str) -> str:
    return f"{origin}/v1/systemone" + (f"?debias={request.debias}" if request.debias > 1 else "")
