"""All HTML comes from the macros in templates/, which escape and translate whatever they are given."""

import base64
import io
import math
import secrets
from functools import cache, partial
from pathlib import Path
from typing import Any

import jinja2
from PIL import Image

from ..protocol import Message, Result, joined, message_of
from . import words
from .language import ENGLISH, translate
from .maps import heat_uri

TEMPLATES = Path(__file__).with_name("templates")
JPEG_SIDE = 65_500
STYLE = TEMPLATES / "result.css"


class DrawnResult(Result, frozen=True):
    """A result that a notebook draws as bars, and that prints as a short table."""

    def __str__(self) -> str:
        from .table import as_text_table, result_table  # here, since rich is slow to import

        return as_text_table(result_table(self))

    def to_html(self) -> str:
        """Return the answers as the page draws them, with their style and no script."""
        return render("result.in_notebook", ENGLISH, self)

    def _repr_html_(self) -> str:
        return self.to_html()


def render(macro: str, language: str, *arguments: Any, **named: Any) -> str:
    """`macro` is such as "result.answers", for the macro `answers` in result.html."""
    file, _, name = macro.partition(".")
    return str(getattr(_environment(language).get_template(f"{file}.html").module, name)(*arguments, **named))


@cache
def _environment(language: str) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        finalize=partial(translate, language=language),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    new_id = partial(secrets.token_hex, 4)
    environment.globals.update(_=Message, language=language, translate=translate, words=words, new_id=new_id)
    environment.globals.update(heat_uri=heat_uri, data_uri=data_uri, message_of=message_of, joined=joined)
    return environment


def data_uri(picture: Image.Image, longest_side: int) -> str:
    small, jpeg = picture.copy(), io.BytesIO()
    side = min(
        JPEG_SIDE, longest_side * max(1, math.isqrt(max(small.size) // min(small.size)))
    )  # a long one stays legible
    small.thumbnail((side, side))
    small.save(jpeg, "JPEG", quality=88)
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"
