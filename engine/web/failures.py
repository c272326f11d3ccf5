"""Errors as the page shows them."""

import secrets
from html import escape

from ..request.errors import LineError


def error_html(error: Exception) -> str:
    """page.js selects the line of the questions that `data-line` names. The id makes a repeated error a new one."""
    line = f' data-line="{error.line}" id="error-{secrets.token_hex(4)}"' if isinstance(error, LineError) else ""
    return f'<p class="jl-error" role="alert"{line}>{escape(str(error))}</p>'
