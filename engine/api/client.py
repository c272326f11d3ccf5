"""`connect`: every verb, with the model on a server."""

from ..client.connection import Connection
from ..client.hub import HubToken
from ..client.server_model import ServerModel
from .lens import Lens


def connect(url: str, api_key: str | None = None, *, hf_token: HubToken = None) -> Lens:
    """Use the server at this address, be it JevLens or another that speaks System One. Nothing is sent yet.

    A Hugging Face Space also gets `hf_token`: by default the one that you are logged in with, and with False none.
    """
    return Lens(ServerModel(Connection(url, api_key, hf_token)))
