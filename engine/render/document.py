"""Whole HTML pages that need no server: the styles and pictures are inside, and no script can run."""

import base64
import io
from collections.abc import Sequence
from html import escape

from PIL import Image

from ..protocol.result import Result
from .html import result_html, style_html
from .language import Say, chinese

POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
LAYOUT = """<style>
:root { color-scheme: light dark; font-family: system-ui, sans-serif; }
body { max-width: 1100px; margin: 24px auto; padding: 0 16px; }
h1 { font-size: 22px; overflow-wrap: anywhere; }
.jl-sides { display: grid; grid-template-columns: repeat(auto-fit, minmax(300px, 1fr)); gap: 20px 36px; }
.jl-sides figure { margin: 0 0 12px; text-align: center; }
.jl-sides img { max-width: 100%; max-height: 80vh; border-radius: 6px; }
</style>"""


def document(title: str, body: str, say: Say) -> str:
    return (
        f'<!doctype html><html lang="{"zh-CN" if say is chinese else "en"}"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">'
        f'<meta name="viewport" content="width=device-width, initial-scale=1"><title>{escape(title)}</title>'
        f'{style_html()}{LAYOUT}</head><body><h1 dir="auto">{escape(title)}</h1>{body}</body></html>'
    )


def result_document(result: Result, task: str, state: str, pictures: Sequence[tuple[str, str]], say: Say) -> str:
    """`pictures` are names and data URIs."""
    asked = "".join(
        f'<figure><img src="{uri}" alt=""><figcaption class="jl-summary">{escape(name)}</figcaption></figure>'
        for name, uri in pictures
    )
    if state.strip():
        asked += f'<pre class="jl-prompt">{escape(state)}</pre>'
    sides = (f"<div>{asked}</div>" if asked else "") + result_html(result, say)
    return document(task.strip() or "JevLens", f'<div class="jl-sides">{sides}</div>', say)


def data_uri(picture: Image.Image, longest_side: int) -> str:
    small, jpeg = picture.copy(), io.BytesIO()
    small.thumbnail((longest_side, longest_side))
    small.save(jpeg, "JPEG", quality=88)
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"
