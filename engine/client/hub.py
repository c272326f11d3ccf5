"""The user's Hugging Face token, which opens a private Space and names whose ZeroGPU quota a call spends."""

import re
from typing import Literal

import httpx

from ..protocol import InputError, Message, ModelUnavailable, quote
from ..protocol.addresses import is_space

HEADER = "x-hf-authorization"  # the Hub's proxy takes it off, and it leaves Authorization to the server's own key

HubToken = str | Literal[False] | None  # None is the one that the user is logged in with


def check(address: httpx.URL, token: HubToken) -> None:
    if address.host in ("huggingface.co", "hf.co") and address.path.startswith("/spaces/"):
        raise InputError("That is the page around a Space. Give the Space's own address: https://USER-SPACE.hf.space.")
    if isinstance(token, str) and token and not is_space(address):
        raise InputError(
            "hf_token is sent only to a Space's own address, https://USER-SPACE.hf.space, and not to {address}.",
            quote(str(address.copy_with(userinfo=b"")), 200),
        )


def headers(token: HubToken) -> dict[str, str]:
    """Looked up for each call, since a login's token is renewed from time to time."""
    if token is False:
        return {}
    from huggingface_hub.utils import build_hf_headers  # only here, as it is slow to import

    value = build_hf_headers(token=token.strip() or None if isinstance(token, str) else None).get("authorization", "")
    if not re.fullmatch(r"[ -~]*", value):
        raise ModelUnavailable("The Hugging Face token has a character that cannot be sent.")
    return {HEADER: value} if value else {}


def refusal(server: Message, request: httpx.Request) -> ModelUnavailable:
    """The Hub does not tell a private Space from one that is not there."""
    if HEADER in request.headers:
        return ModelUnavailable(
            "{server} is a private Space that your Hugging Face token may not read, or there is no such Space.", server
        )
    return ModelUnavailable(
        "{server} is a private Space, or there is no such Space. Run `hf auth login`, or set HF_TOKEN.", server
    )
