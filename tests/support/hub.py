"""Hubs on loopback: one that serves folders as repositories, and one that takes a Space."""

import base64
import hashlib
import json
import re
from contextlib import contextmanager
from types import SimpleNamespace
from urllib.parse import urlsplit

from huggingface_hub import constants

from .loopback import Quiet, listening

COMMIT = "1" * 40


@contextmanager
def mock_hub(repositories, sending=None, busy=(), with_xet=False):
    """Yields the Hub's address, and the list of files that were downloaded from it.

    A repository's revision follows from its folder's name.
    `sending` sees each file's name first, and may wait, or refuse it by returning true.
    `busy` is a list of statuses, of which each listing takes and answers the first, while there are any.
    `with_xet` offers each file through Xet too, whose token is then refused.
    """
    downloads = []

    class Handler(Quiet):
        commit = COMMIT

        def do_GET(self):
            parts = re.match(r"/(api/models/)?([^/]+/[^/]+)/?(\w*)/?[^/]*/?(.*)", urlsplit(self.path).path)
            if not parts or parts[2] not in repositories:
                return self.reply(403, b"")
            if parts[1] and busy:
                return self.send_json({}, busy.pop(0), {"Retry-After": "0"})
            folder = repositories[parts[2]]
            self.commit = etag(folder.name.encode())
            if not parts[1]:
                if self.command == "GET":
                    if sending and sending(parts[4]):
                        return self.reply(403, b"")
                    downloads.append(parts[4])
                return self.reply(200, (folder / parts[4]).read_bytes())
            files = [
                {
                    "type": "file",
                    "path": f.name,
                    "rfilename": f.name,
                    "size": f.stat().st_size,
                    "oid": etag(f.name.encode()),
                }
                for f in folder.iterdir()
            ]
            listing = files if parts[3] == "tree" else {"id": parts[2], "sha": self.commit, "siblings": files}
            return self.reply(200, json.dumps(listing).encode())

        def do_HEAD(self):
            self.do_GET()

        def reply(self, status, body):
            self.send_response(status)
            for name, value in {"Content-Length": len(body), "ETag": etag(body), "X-Repo-Commit": self.commit}.items():
                self.send_header(name, str(value))
            if with_xet:
                self.send_header("X-Xet-Hash", hashlib.sha256(body).hexdigest())
                self.send_header("X-Xet-Refresh-Route", f"http://{self.headers['Host']}/no/xet/token")
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

    with listening(Handler) as host:
        yield f"http://{host}", downloads


def use_hub(monkeypatch, address, cache):
    """Points the Hub's client in this process there."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(cache))
    monkeypatch.setattr(constants, "ENDPOINT", address)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/resolve/{revision}/{filename}")


@contextmanager
def receiving_hub(create_status=200, present=()):
    """Yields its address, and what it was sent. `present` are the paths that the Space already has."""
    got = SimpleNamespace(created=None, token=None, files={}, deleted=[])

    class Handler(Quiet):
        def do_GET(self):
            if "/tree/" not in self.path:
                return self.send_json({}, 404)
            return self.send_json([{"type": "file", "path": path, "size": 1, "oid": COMMIT} for path in present])

        def do_POST(self):
            path, body = urlsplit(self.path).path, self.rfile.read(int(self.headers["Content-Length"]))
            if path == "/api/repos/create":
                got.created, got.token = json.loads(body), self.headers["Authorization"]
                return self.send_json({"url": f"http://{self.headers['Host']}/spaces/me/lens"}, create_status)
            if "/preupload/" in path:
                files = json.loads(body)["files"]
                return self.send_json({"files": [f | {"uploadMode": "regular", "shouldIgnore": False} for f in files]})
            if "/commit/" not in path:
                return self.send_json({})
            for line in map(json.loads, body.splitlines()):
                if line["key"] == "file":
                    got.files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
                got.deleted += [line["value"]["path"]] if line["key"] == "deletedFile" else []
            url = f"http://{self.headers['Host']}/spaces/me/lens/commit/{COMMIT}"
            return self.send_json({"commitUrl": url, "commitOid": COMMIT})

    with listening(Handler) as host:
        yield f"http://{host}", got


def etag(body):
    return hashlib.sha1(body).hexdigest()
