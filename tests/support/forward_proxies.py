"""An outgoing proxy on loopback that speaks HTTP and SOCKS 5. It reaches only the made-up names that it is given."""

import re
import select
import socket
import threading
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

VARIABLES = [f"{scheme}_proxy" for scheme in ("http", "https", "all", "no")]
VARIABLES += list(map(str.upper, VARIABLES))
CLOSING = b"\r\nConnection: close\r\n"


def set_proxies(monkeypatch, **variables):
    """These, and no others. Whatever the code under test sets is undone too."""
    for name in VARIABLES:
        monkeypatch.setenv(name, "")
        monkeypatch.delenv(name)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)


@contextmanager
def forward_proxy(ports, refusal="403 Forbidden"):
    """`ports` maps names to ports on loopback. Yields its own host and port, and the names that it was asked for."""
    asked = []

    class Handler(BaseRequestHandler):
        def handle(self):
            with suppress(OSError):
                first = self.request.recv(2**16)
                self.socks() if first.startswith(b"\x05") else self.http(first)

        def socks(self):
            self.request.sendall(b"\x05\x00")
            wish = self.request.recv(512)
            asked.append(wish[5:-2].decode() if wish[3] == 3 else "a numeric address")
            self.request.sendall(b"\x05" + (b"\x00" if asked[-1] in ports else b"\x02") + b"\x00\x01" + bytes(6))
            if asked[-1] in ports:
                self.relay(asked[-1], b"")

        def http(self, request):
            method, name = re.match(rb"(\w+) (?:http://)?(\[.*?\]|[^:/ ]+)", request).groups()
            asked.append(name := name.decode())
            if name not in ports:
                self.request.sendall(f"HTTP/1.1 {refusal}\r\nContent-Length: 0\r\n\r\n".encode())
            elif method == b"CONNECT":
                self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                self.relay(name, b"")
            else:
                self.relay(name, re.sub(rb" http://[^/ ]+/?", b" /", request.replace(b"\r\n", CLOSING, 1), count=1))

        def relay(self, name, first):
            with socket.create_connection(("127.0.0.1", ports[name])) as target:
                target.sendall(first)
                other = {target: self.request, self.request: target}
                while data := (source := select.select(other, [], [])[0][0]).recv(2**16):
                    other[source].sendall(data)

    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}", asked
        finally:
            server.shutdown()
