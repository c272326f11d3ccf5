"""Calls to a `llama-server`, with its failures put in the user's terms."""

from typing import Any

import httpx

from ...protocol.errors import InputError, ModelError, ModelUnavailable, quote

TIMEOUT = httpx.Timeout(1800, connect=10)  # a large picture on a slow CPU takes minutes


class Client:
    def __init__(self, url: str, key: str | None) -> None:
        try:
            address = httpx.URL(url if "://" in url else f"http://{url}")
            if address.scheme not in ("http", "https") or not address.host:
                raise httpx.InvalidURL(url)
        except httpx.InvalidURL:
            raise InputError(f"{quote(url)} is not an address such as http://127.0.0.1:8080.") from None
        self.name = f"The llama.cpp server at {address.netloc.decode()}"
        base = address.copy_with(path=address.path.rstrip("/").removesuffix("/v1"))  # as OpenAI's clients are given it
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self._http = httpx.Client(base_url=base, headers=headers, timeout=TIMEOUT, trust_env=False)

    def call(self, path: str, body: Any = None) -> Any:
        try:
            response = self._http.request(
                "GET" if body is None else "POST", path, json=body, headers={"Connection": "close"}
            )
        except httpx.HTTPError as error:
            raise ModelUnavailable(f"{self.name} does not answer ({type(error).__name__}). Is it running?") from None
        try:
            content = response.json()
        except ValueError:
            content = None
        if not isinstance(content, dict):
            raise ModelUnavailable(f"{self.name} answered {response.status_code}, but not as llama-server does.")
        if response.status_code != 200:
            raise self._failure(
                response.status_code, content["error"] if isinstance(content.get("error"), dict) else {}
            )
        return content

    def _failure(self, status: int, error: dict[str, Any]) -> Exception:
        if status == 503:
            return ModelUnavailable(f"{self.name} is still loading its model. Try again in a moment.")
        if status == 401:
            return ModelUnavailable(f"{self.name} wants a key. Put it in the variable LLAMA_API_KEY.")
        if error.get("type") == "exceed_context_size_error":
            return InputError(
                f"{self.name} has room for {error.get('n_ctx')} tokens, and this prompt has "
                f"{error.get('n_prompt_tokens')}. Start it with a larger --ctx-size, or lower max_image_tokens."
            )
        kind = ModelUnavailable if status == 404 else ModelError
        return kind(f"{self.name} answered {status}: {quote(error.get('message', 'no reason given'), 200)}.")
