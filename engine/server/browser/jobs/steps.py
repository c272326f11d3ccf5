"""A job's `steps.jsonl`: one line for each request that is done, in order. A retry's line replaces its first."""

import base64
import json
import threading
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ....jobs.asking import Failure
from ....protocol import InputError, ModelError, Result, message_of
from ....protocol.result import PictureFeatures
from ..records import pack_message, pack_result, unpack_message, unpack_result


class Step(NamedTuple):
    outcome: Result | Failure
    thumbnail: str | None = None

    def line(self, number: int) -> bytes:
        content: dict[str, Any] = {"number": number}
        if isinstance(self.outcome, Result):
            content |= {"result": pack_result(self.outcome), "thumbnail": self.thumbnail}
            if self.outcome.features:
                features, digest = self.outcome.features
                content["sight"] = base64.b64encode(np.asarray(features, "<f4").tobytes()).decode(), digest
        else:
            content |= {
                "error": pack_message(message_of(self.outcome)),
                "passing": isinstance(self.outcome, ModelError),
            }
        return json.dumps(content).encode() + b"\n"

    @classmethod
    def of(cls, content: dict[str, Any]) -> "Step":
        if "error" in content:
            return cls((ModelError if content.get("passing") else InputError)(unpack_message(content["error"])))
        result = unpack_result(content["result"])
        if "sight" in content:
            features, digest = content["sight"]
            result = result.model_copy(
                update={"features": PictureFeatures(np.frombuffer(base64.b64decode(features), "<f4"), digest)}
            )
        return cls(result, content["thumbnail"])


class Steps:
    def __init__(self, folder: Path) -> None:
        self._path, self._lock = folder / "steps.jsonl", threading.Lock()
        self._steps: list[Step] = []
        self._whole_bytes = 0

    def read(self) -> list[Step]:
        """Up to a line that a kill or a full disk cut short. Only new lines are parsed."""
        with self._lock:
            if self._path.exists():
                with self._path.open("rb") as file:
                    file.seek(self._whole_bytes)
                    for line in file:
                        if line.endswith(b"\n"):
                            content = json.loads(line)
                            number = content.get("number", len(self._steps))
                            self._steps[number : number + 1] = [Step.of(content)]
                            self._whole_bytes += len(line)
            return list(self._steps)

    def append(self, line: bytes) -> None:
        self.read()
        with self._lock, self._path.open("ab") as file:
            file.truncate(self._whole_bytes)
            file.write(line)
