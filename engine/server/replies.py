"""What the API sends, besides a plain result."""

import hashlib
from typing import Any, Literal

from pydantic import BaseModel, Field

from ..protocol import Result


class Reply(Result, frozen=True):
    qev: dict[str, Any] = Field(description="Timing and prompt details, which upstream's client reads as meta")

    @classmethod
    def of(cls, result: Result, debug: bool, instance: str, batch_tokens: int) -> "Reply":
        first = result.prompt.prefix + next(iter(result.prompt.questions.values()), "")
        plan, total = result.jevlens.timing.plan_s, result.jevlens.timing.total_s
        qev = {
            "prompt_version": result.prompt.version,
            "prompt_sha256": hashlib.sha256(first.encode()).hexdigest(),
            "fork_mode": "batched",
            "prefix_tokens": result.prefix_tokens,
            "branches": sum(len(answer.logits) for answer in result.answers.values()),
            "timing": {"render_s": plan, "forward_s": total - plan, "total_s": total},
        }
        if debug:
            answers = result.answers.items()
            qev["instance"] = instance
            qev["batch_tokens"] = batch_tokens
            qev["diagnostics"] = {name: {"slot_logits": a.logits, "temperature": a.temperature} for name, a in answers}
        if result.features:
            qev["features"] = {"mean": result.features.mean.tolist(), "digest": result.features.digest}
        return cls(**dict(result), qev=qev)


class ModelList(BaseModel):
    models: list[dict[Literal["name", "description", "release_date"], str]]


class Health(BaseModel):
    status: Literal["ok"] = "ok"
    model: str
    device: str
    dtype: str
    queue_length: int
    running_jobs: int = Field(description="The page's batches, searches, timelines and evaluations")
    caches: dict[str, dict[Literal["bytes", "budget"], int]]


class Failure(BaseModel):
    detail: str | list[dict[Literal["loc", "msg", "type"], Any]] = Field(description="A list for 422, else a sentence")
