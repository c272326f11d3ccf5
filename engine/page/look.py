"""The page's theme, styles, scripts and words."""

from pathlib import Path
from typing import Any

import gradio as gr

from ..render.html import STYLE
from .language import labels

ASSETS = Path(__file__).with_name("assets")
SCRIPTS = ("page.js", "sharing.js", "jobs.js")


def look() -> dict[str, Any]:
    """Arguments for Gradio's `launch`. The fonts are the system's own: most themes load theirs from Google."""
    text = [gr.themes.Font("system-ui"), gr.themes.Font("sans-serif")]
    code = [gr.themes.Font("ui-monospace"), gr.themes.Font("monospace")]
    return {
        "theme": gr.themes.Base(primary_hue="teal", neutral_hue="slate", font=text, font_mono=code),
        "i18n": labels(),
        "css_paths": [STYLE, ASSETS / "page.css"],
        "head": "".join(f"<script>{(ASSETS / name).read_text(encoding='utf-8')}</script>" for name in SCRIPTS),
        "favicon_path": ASSETS / "icon.svg",
    }
