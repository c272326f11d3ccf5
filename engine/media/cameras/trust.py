"""Which certificate a camera may show: one from a public authority, or the one whose fingerprint the user gave."""

import hashlib
import re
import socket
import ssl
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import certifi

from ...protocol import InputError, Message
from .feeds import TIMEOUT_SECONDS, FeedError


class Trust:
    def __init__(self, fingerprint: str | None = None) -> None:
        """`fingerprint` is the certificate's SHA-256, with or without colons."""
        self._fingerprint = fingerprint and re.sub(r"[:\s]", "", fingerprint).lower()
        self._certificate = ""  # in PEM, once the camera has shown the right one
        if self._fingerprint and not re.fullmatch("[0-9a-f]{64}", self._fingerprint):
            raise InputError("A fingerprint to trust has 64 hexadecimal digits. Watch without one to be told it.")

    @cached_property
    def context(self) -> ssl.SSLContext:
        """It is made once, since each one takes a megabyte that is slow to come back."""
        if not self._fingerprint:
            context = ssl.create_default_context()
            context.load_verify_locations(certifi.where())
            return context
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = False  # the fingerprint says more, and a camera seldom knows its own address
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        return context

    def learn(self, host: str, port: int, error: ssl.SSLCertVerificationError) -> None:
        """After a failed check, start to trust the certificate if it is the given one. Otherwise say how to."""
        try:
            certificate = ssl.get_server_certificate((host, port), timeout=TIMEOUT_SECONDS)
        except OSError as fault:
            raise FeedError(fault.strerror or type(fault).__name__) from None
        fingerprint = hashlib.sha256(ssl.PEM_cert_to_DER_cert(certificate)).hexdigest()
        if fingerprint != self._fingerprint:
            cause = Message("another than the one you gave") if self._fingerprint else error.verify_message
            raise FeedError(
                Message(
                    "its certificate is not trusted ({cause}). If that is the camera's own, give --trust {fingerprint} "
                    "(in Python or a config file, trust)",
                    cause,
                    fingerprint,
                )
            )
        if certificate == self._certificate:
            raise FeedError(Message("its certificate cannot be used ({cause})", error.verify_message))
        self._certificate = certificate
        self.context.load_verify_locations(cadata=certificate)

    @contextmanager
    def for_ffmpeg(self, host: str, port: int) -> Iterator[dict[str, str]]:
        """Yield the options by which FFmpeg checks the same. It is checked here first, for a message that helps."""
        try:
            shown = self._handshake(host, port)
        except ssl.SSLCertVerificationError as error:
            self.learn(host, port, error)
            shown = self._handshake(host, port)
        if not self._fingerprint:
            yield {"tls_verify": "1", "ca_file": ssl.get_default_verify_paths().cafile or certifi.where()}
            return
        names = [name for _, name in shown.get("subjectAltName", ())]
        names += [name for part in shown["subject"] for kind, name in part if kind == "commonName"]
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "camera.pem")).write_text(self._certificate)
            yield {"tls_verify": "1", "ca_file": str(path), "verifyhost": next(iter(names), host)}

    def _handshake(self, host: str, port: int) -> Any:
        with (
            socket.create_connection((host, port), TIMEOUT_SECONDS) as plain,
            self.context.wrap_socket(plain, server_hostname=host) as secured,
        ):
            return secured.getpeercert()
