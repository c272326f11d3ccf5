"""Calls to a `llama-server`, with its failures put in the user's terms."""

from typing import Any

import httpx

from ...protocol import InputError, Message, ModelError, ModelUnavailable, quote
from ...protocol.addresses import server_address

TIMEOUT = httpx.Timeout(1800, connect=10)  # a large picture on a slow CPU takes minutes


class Client:
    def __init__(self, url: str, key: str | None) -> None:
        address = server_address(url)
        self.name = Message("The llama.cpp server at {address}", address.netloc.decode())
        headers = {"Connection": "close"}
        if key:
            headers["Authorization"] = f"Bearer {key}"
        self._http = httpx.Client(base_url=address, headers=headers, timeout=TIMEOUT, trust_env=False)

    def call(self, path: str, body: Any = None) -> Any:
        try:
            response = self._http.request("GET" if body is None else "POST", path, json=body)
        except httpx.HTTPError as fault:
            raise ModelUnavailable(
                "{name} does not answer ({kind}). Is it running?", self.name, type(fault).__name__
            ) from None
        try:
            content = response.json()
        except ValueError:
            content = None
        if not isinstance(content, dict):
            raise ModelUnavailable(
                "{name} answered {status}, but not as llama-server does.", self.name, response.status_code
            )
        if response.status_code != 200:
            error = content.get("error")
            raise self._failure(response.status_code, error if isinstance(error, dict) else {})
        return content

    def _failure(self, status: int, error: dict[str, Any]) -> Exception:
        if status == 503:
            return ModelUnavailable("{name} is still loading its model. Try again in a moment.", self.name)
        if status == 401:
            return ModelUnavailable("{name} wants a key. Put it in the variable LLAMA_API_KEY.", self.name)
        if error.get("type") == "exceed_context_size_error":
            return InputError(
                "{name} has room for {room} tokens, and this prompt has {count}. Start it with a larger --ctx-size, or "
                "lower max_image_tokens.",
                self.name,
                error.get("n_ctx"),
                error.get("n_prompt_tokens"),
            )
        said = quote(error.get("message", ""), 200)
        failure = Message("{name} answered {status}: {said}.", self.name, status, said)
        return ModelUnavailable(failure) if status == 404 else ModelError(failure)
