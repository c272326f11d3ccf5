"""The page in the browser's language. Gradio translates its components' labels, and templates the rest."""

import hashlib
from typing import Any

import gradio as gr

from ..render.language import CHINESE, catalogue


def label(text: str) -> Any:
    """For a component's label, placeholder or button text. Babel collects these as it does messages."""
    return gr.I18n()(_key(text))


def labels() -> gr.I18n:
    fixed = {text: chinese for text, chinese in catalogue(CHINESE).items() if "{" not in text}
    return gr.I18n(en={_key(text): text for text in fixed}, zh={_key(text): fixed[text] or text for text in fixed})


def _key(text: str) -> str:
    return "t" + hashlib.sha256(text.encode()).hexdigest()[:10]
