"""A Hub on loopback that serves folders as repositories, and refuses every other name."""

import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

COMMIT = "1" * 40


@contextmanager
def mock_hub(repositories):
    """Yields the Hub's address, and the list of files that were downloaded from it."""
    downloads = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            parts = re.match(r"/(api/models/)?([^/]+/[^/]+)/?(\w*)/?[^/]*/?(.*)", urlsplit(self.path).path)
            if not parts or parts[2] not in repositories:
                return self.reply(403, b"")
            folder = repositories[parts[2]]
            if not parts[1]:
                downloads.extend([parts[4]] if self.command == "GET" else [])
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
            listing = files if parts[3] == "tree" else {"id": parts[2], "sha": COMMIT, "siblings": files}
            return self.reply(200, json.dumps(listing).encode())

        def do_HEAD(self):
            self.do_GET()

        def reply(self, status, body):
            self.send_response(status)
            for name, value in {"Content-Length": len(body), "ETag": etag(body), "X-Repo-Commit": COMMIT}.items():
                self.send_header(name, str(value))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", downloads
        finally:
            server.shutdown()


def etag(body):
    return hashlib.sha1(body).hexdigest()
