"""The page in the browser's language. Gradio translates its components' labels, and we translate the rest."""

import hashlib
from html import escape
from typing import Any

import gradio as gr
from gradio.context import LocalContext

from ..render.chinese import CHINESE
from ..render.language import Say, chinese, language_of


def label(text: str) -> Any:
    """For a component's label, placeholder or button text."""
    if text not in CHINESE:
        raise KeyError(f"The label {text!r} has no translation.")
    return gr.I18n()(_key(text))


def labels() -> gr.I18n:
    texts = [text for text in CHINESE if "{" not in text]
    return gr.I18n(en={_key(text): text for text in texts}, zh={_key(text): CHINESE[text] for text in texts})


def both(text: str) -> str:
    """HTML for the parts of the page that all visitors are sent. page.css shows one of the two."""
    return f'<span class="jl-en">{escape(text)}</span><span class="jl-zh">{escape(chinese(text))}</span>'


def visitors_language() -> Say:
    """During an event."""
    return language_of(LocalContext.request.get().headers.get("accept-language", ""))


def _key(text: str) -> str:
    return "t" + hashlib.sha256(text.encode()).hexdigest()[:10]
