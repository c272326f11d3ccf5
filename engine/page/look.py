"""The page's theme, styles, scripts and words."""

from pathlib import Path
from typing import Any

import gradio as gr

from ..render.html import STYLE
from .language import labels

ASSETS = Path(__file__).with_name("assets")
SCRIPTS = ("page.js", "sharing.js", "jobs.js")


def look() -> dict[str, Any]:
    """Arguments for Gradio's `launch`."""
    return {
        "theme": _theme(),
        "i18n": labels(),
        "css_paths": [STYLE, ASSETS / "page.css"],
        "head": "".join(f"<script>{(ASSETS / name).read_text(encoding='utf-8')}</script>" for name in SCRIPTS),
        "favicon_path": ASSETS / "icon.svg",
    }


def _theme() -> gr.themes.Base:
    """The system's own fonts: most of Gradio's themes load theirs from Google."""
    return gr.themes.Base(
        primary_hue="teal",
        neutral_hue="slate",
        radius_size="md",
        font=[gr.themes.Font(name) for name in ("system-ui", "sans-serif")],
        font_mono=[gr.themes.Font(name) for name in ("ui-monospace", "monospace")],
    ).set(
        button_primary_background_fill="*primary_700",
        button_primary_background_fill_dark="*primary_700",
        button_primary_background_fill_hover="*primary_600",
        button_primary_background_fill_hover_dark="*primary_600",
        button_secondary_background_fill="*neutral_100",
        button_secondary_background_fill_dark="*neutral_800",
        block_background_fill_dark="*neutral_900",
        input_background_fill_dark="*neutral_800",
    )
