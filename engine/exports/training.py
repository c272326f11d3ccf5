"""Labels as rows for upstream's fine-tuning."""

import json
from pathlib import Path
from typing import Any

from ..jobs.evaluation.case import Case
from ..jobs.evaluation.cases import LabelSet
from ..media.decoded import Budget, Media
from ..media.reading import read_media
from ..media.scrub import MOST_SEEN
from ..protocol import InputError, Message, as_text, quote
from ..protocol.files import replacing
from ..protocol.states import NUMBERED, State

BUDGET = Budget(MOST_SEEN, frames=32)


def export_training(label_set: LabelSet, path: Path) -> list[Message]:
    """Write the rows and return warnings. Upright frames go beside them, as upstream reads no orientation or video."""
    warnings, folder = [], path.with_name(f"{path.stem}-media")
    with replacing(path) as file:
        for number, case in enumerate(label_set.cases, 1):
            try:
                rows = _rows(case, number, folder)
            except InputError as error:
                warnings.append(Message("The labels of {name} were not exported. {error}", quote(case.picture), error))
            else:
                file.writelines((json.dumps(row, ensure_ascii=False) + "\n").encode() for row in rows)
    return warnings


def _rows(case: Case, number: int, folder: Path) -> list[dict[str, Any]]:
    (state,) = case.build().states
    content = _numbered(state)
    media = [_written(read_media(item, BUDGET), folder) for item in state.media.values()]
    return [
        {"id": f"{number}-{i}", "source": "jevlens", "task": label.question.type, "meta": {"state_id": case.picture}}
        | dict(label.about)
        | {"state": content, "media": media, "question": label.question.to_dict()}
        | {
            "target": {
                option.name: p for option, p in zip(label.question.options, label.distribution, strict=True) if p
            }
        }
        for i, label in enumerate(case.labels)
    ]


def _numbered(state: State) -> Any:
    texts = [piece for piece in state.split(as_text(state.content)) if isinstance(piece, str)]
    stray = NUMBERED.search(as_text([texts, [question.texts() for question in state.questions.values()]]))
    if stray:
        raise InputError("Upstream would take the text {stray} for a picture.", stray[0][:40])
    return state.numbered_content()


def _written(media: Media, folder: Path) -> dict[str, Any]:
    folder.mkdir(exist_ok=True)
    paths = [f"{folder.name}/{media.digest.hex()[:16]}-{i}.png" for i in range(len(media.frames))]
    for frame, path in zip(media.frames, paths, strict=True):
        frame.save(folder.parent / path, compress_level=3)
    size, times = dict(zip("wh", media.shape.size, strict=True)), media.shape.times
    if times is None:
        return {"type": "image", "path": paths[0], **size}
    return {"type": "video", "frames": paths, "fps": 1 / times[1] if len(times) > 1 else 1.0, **size}
