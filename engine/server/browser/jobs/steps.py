"""A job's `steps.jsonl`: one line for each request that is done, in order."""

import json
import threading
from pathlib import Path
from typing import NamedTuple

from ....jobs.asking import Failure
from ....protocol import InputError, Result, message_of
from ..records import pack_message, pack_result, unpack_message, unpack_result


class Step(NamedTuple):
    outcome: Result | Failure
    thumbnail: str | None = None

    def line(self) -> bytes:
        if isinstance(self.outcome, Result):
            content = {"result": pack_result(self.outcome), "thumbnail": self.thumbnail}
        else:
            content = {"error": pack_message(message_of(self.outcome))}
        return json.dumps(content).encode() + b"\n"

    @classmethod
    def of(cls, line: bytes) -> "Step":
        content = json.loads(line)
        if "error" in content:
            return cls(InputError(unpack_message(content["error"])))
        return cls(unpack_result(content["result"]), content["thumbnail"])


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
                            self._steps.append(Step.of(line))
                            self._whole_bytes += len(line)
            return list(self._steps)

    def append(self, line: bytes) -> None:
        self.read()
        with self._lock, self._path.open("ab") as file:
            file.truncate(self._whole_bytes)
            file.write(line)
