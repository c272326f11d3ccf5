"""The page's routes on a running server, as one browser calls them."""

import secrets
from contextlib import contextmanager

import httpx


class Visitor:
    """A browser of its own, which knows nothing of another's files."""

    def __init__(self, client, address=None):
        """The address is given as a tunnel or a proxy on this machine gives it."""
        self._client = client
        self.headers = {"jevlens-browser": secrets.token_hex(16)} | ({"X-Forwarded-For": address} if address else {})

    @classmethod
    @contextmanager
    def at(cls, url):
        with httpx.Client(base_url=url, timeout=300, trust_env=False) as client:
            yield cls(client)

    def send(self, path, **sent):
        return self._client.request("POST" if sent else "GET", f"/page{path}", headers=self.headers, **sent)

    def call(self, path, **sent):
        reply = self.send(path, **sent)
        assert reply.status_code == 200, reply.text
        return reply

    def upload(self, name, content, **query):
        return self.call("/upload", params={"name": name} | query, content=content).json()

    def ask(self, pictures, questions="A"):
        """The result's id, and its JSON file."""
        result = self.call("/ask", json={"pictures": pictures, "questions": questions}).json()["id"]
        return result, self.call(f"/results/{result}/json")

    def try_sharing(self, result):
        return self.send("/links/add", json={"result": result, "key": secrets.token_hex(16), "address": "http://a/"})

    def share(self, result):
        """The link's id."""
        return self.try_sharing(result).raise_for_status().json()["id"]
