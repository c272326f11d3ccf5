"""Serving the page, with nothing fetched from or sent to the internet."""

from pathlib import Path

import gradio as gr

from ..core.engine import Engine
from ..render.html import STYLE
from ..request import limits
from ..request.errors import InputError
from .page import build_page

ASSETS = Path(__file__).with_name("assets")


def launch(engine: Engine, host: str, port: int | None, work_ahead: bool) -> gr.Blocks:
    """Start serving in the background. With no port, the first free one from 7860 is taken."""
    page = build_page(engine.decide, engine.prepare if work_ahead else None, engine.warnings)
    try:
        page.launch(
            server_name=host,
            server_port=port,
            share=False,
            inline=False,
            prevent_thread_lock=True,
            quiet=True,
            ssr_mode=False,
            theme=_theme(),
            css_paths=[STYLE, ASSETS / "page.css"],
            head=f"<script>{(ASSETS / 'page.js').read_text(encoding='utf-8')}</script>",
            favicon_path=ASSETS / "icon.svg",
            footer_links=[],
            run_history=False,
            enable_monitoring=False,
            max_file_size=limits.UPLOAD_BYTES,
        )
    except OSError as error:
        where = host if port is None else f"{host}:{port}"
        raise InputError(f"Cannot listen on {where}: the port is taken, or the host is not this machine.") from error
    return page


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
