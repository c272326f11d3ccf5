"""The API's OpenAPI schema. These models only describe: `request/schema.py` does the checking."""

from functools import cache
from typing import Any, Literal

from pydantic import BaseModel, Field
from pydantic.json_schema import models_json_schema

from .. import __version__
from ..protocol import limits
from ..protocol.schema import AnyQuestion

DOT = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC"  # one red pixel
RED = {"red": {"type": "noul", "instructions": "The picture is red"}}
EXAMPLES = {
    "text": {
        "state": {"ticket": "I was charged twice."},
        "questions": {
            "angry": {"type": "noul", "instructions": "The customer is angry"},
            "team": {
                "type": "choice",
                "instructions": "Who handles it?",
                "criteria": {"billing": None, "tech": "bugs"},
            },
            "urgency": {"type": "score", "instructions": "How urgent is it?", "criteria": ["low", "medium", "high"]},
        },
    },
    "assets": {
        "state": {"screen": "<shot>"},
        "assets": {"<shot>": {"type": "image", "data_base64": DOT}},
        "questions": RED,
    },
    "media": {"state": {"screen": "<image:1>"}, "media": [{"type": "image", "data": DOT}], "questions": RED},
    "images": {"state": "A photo", "images": [DOT], "questions": RED},
}


class MediaItem(BaseModel):
    """Cited once in the state as <image:N> or <video:N>. A path needs --media-root, and a url --allow-url-host."""

    type: Literal["image", "video"]
    data: str | None = Field(None, description="The file in base64, bare or as a data URI")
    path: str | None = None
    url: str | None = None
    frames: list[str | dict[str, str]] | None = Field(None, description="A video as pictures, in place of a file")
    fps: float = 1


class Asset(BaseModel):
    """Cited by its key, anywhere in the state or the questions."""

    type: Literal["image", "video"]
    data_base64: str | None = None
    part: str | None = Field(None, description="The part of a multipart body that holds the file")


class SystemOneRequest(BaseModel):
    state: Any = None
    model: str = "jev-latest"
    questions: dict[str, AnyQuestion] = Field(min_length=1, max_length=limits.QUESTIONS)
    assets: dict[str, Asset] = {}
    media: list[MediaItem] = []
    images: list[str] = Field([], description="Pictures in base64, placed ahead of the state")


class NoulAnswer(BaseModel):
    type: Literal["noul"]
    noul: float = Field(description="The probability of yes")


class ChoiceAnswer(BaseModel):
    type: Literal["choice"]
    choice: str
    probabilities: dict[str, float]
    confidence: float


class ScoreAnswer(BaseModel):
    type: Literal["score"]
    score: float = Field(description="The expected level")
    legend: dict[str, Any]
    probabilities: dict[str, float]
    confidence: float


class SystemOneResponse(BaseModel):
    model: str
    answers: dict[str, NoulAnswer | ChoiceAnswer | ScoreAnswer]
    usage: dict[Literal["input_tokens", "output_tokens"], int]
    jevlens: dict[str, Any] = Field(description="Warnings, timing, and what was computed and reused")
    qev: dict[str, Any] = Field(description="Timing and prompt details, for upstream's client")


class ModelList(BaseModel):
    models: list[dict[Literal["name", "description", "release_date"], str]]


class Health(BaseModel):
    status: Literal["ok"]
    model: str
    device: str
    dtype: str
    queue_length: int
    caches: dict[str, dict[Literal["bytes", "budget"], int]]


class Failure(BaseModel):
    detail: str | list[dict[Literal["loc", "msg", "type"], Any]] = Field(description="A list for 422, else a sentence")


FAILURES = {
    "401": "The key is missing or wrong",
    "403": "The call came from another site's page",
    "404": "The model is not served",
    "408": "The body came too slowly",
    "413": "The body is too large",
    "415": "The Content-Encoding is neither zstd nor gzip",
    "422": "Bad input",
    "429": "Too many requests are waiting; see Retry-After",
    "500": "The model failed",
    "503": "The server is stopping",
}


@cache
def openapi() -> dict[str, Any]:
    models = (SystemOneRequest, SystemOneResponse, ModelList, Health, Failure)
    refs, schemas = models_json_schema([(m, "validation") for m in models], ref_template="#/components/schemas/{model}")

    def content(model: type[BaseModel], **more: Any) -> dict[str, Any]:
        return {"application/json": {"schema": refs[model, "validation"], **more}}

    def responses(model: type[BaseModel], *failures: str) -> dict[str, Any]:
        failed = {status: {"description": FAILURES[status], "content": content(Failure)} for status in failures}
        return {"200": {"description": "Done", "content": content(model)}, **failed}

    def query(name: str, description: str) -> dict[str, Any]:
        return {"name": name, "in": "query", "description": description, "schema": {"type": "integer"}}

    parts = {
        "request": {"type": "string", "description": "The JSON"},
        "asset-0": {"type": "string", "format": "binary"},
    }
    bodies = content(SystemOneRequest, examples={name: {"value": body} for name, body in EXAMPLES.items()})
    bodies["multipart/form-data"] = {"schema": {"type": "object", "properties": parts, "required": ["request"]}}
    ask = {
        "summary": "Answer questions about a state",
        "parameters": [
            query("debias", "Average over this many rotations of each question's options"),
            query("debug", "1 adds each question's logits under qev.diagnostics"),
        ],
        "requestBody": {"required": True, "content": bodies},
        "responses": responses(SystemOneResponse, *FAILURES),
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "JevLens", "version": __version__},
        "security": [{"key": []}, {}],
        "paths": {
            "/v1/systemone": {"post": ask},
            "/v1/models": {
                "get": {"summary": "List the model's names", "responses": responses(ModelList, "401", "403")}
            },
            "/health": {"get": {"summary": "See the load", "security": [], "responses": responses(Health, "403")}},
        },
        "components": {"schemas": schemas["$defs"], "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}},
    }
