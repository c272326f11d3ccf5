"""What to tell the index. It knows captions, such as "a dog", far better than statements and questions."""

import re
from collections.abc import Callable

import numpy as np

from ...protocol import as_entry
from ...protocol.options import option_names
from ..conditions import Filter

# Sentences about nothing. What a statement's vector shares with theirs is its grammar, in whatever language.
EMPTY_SENTENCES = (
    "something is visible",
    "there is something in the photo",
    "is there something?",
    "the picture shows something",
    "something can be seen here",
    "does the image contain something?",
    "图中有东西",
    "照片里有没有东西？",
    "可以看到东西",
    "这张图片里有东西吗？",
    "这是一张照片",
)
# These mislead it even so, since it takes them for what the picture is about.
VISIBLE = re.compile(r"(?<=\w)\s+((is|are)\s+)?(visible|can be seen)\b", re.IGNORECASE)
RIDGE = 0.01
UNWANTED_WEIGHT = -0.3  # in the index's query. An embedding knows far better what is there than what is not


def caption_vector(chosen: Filter, encode: Callable[[str], np.ndarray]) -> np.ndarray:
    """Return a unit vector for what the question is about, with its option or its top level if it has options."""
    text = VISIBLE.sub("", as_entry(chosen.question.instructions))
    if chosen.question.type != "noul":
        text = f"{text} {option_names(chosen.question)[-1 if chosen.option is None else chosen.option]}"
    vector, empty = encode(text), np.array(list(map(encode, EMPTY_SENTENCES)))
    shared = np.linalg.solve(empty @ empty.T + RIDGE * np.eye(len(empty)), empty @ vector) @ empty
    own = (vector - shared).astype(np.float32)
    return own / (np.linalg.norm(own) or 1)


def weight_in_query(chosen: Filter) -> float:
    if chosen.option is None:
        is_wanted = chosen.wants_more
    else:
        is_wanted = (chosen.option == 0 or chosen.question.type != "noul") != chosen.is_turned
    return 1.0 if is_wanted else UNWANTED_WEIGHT
