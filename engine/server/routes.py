"""The routes of the API."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query
from fastapi import Request as Call
from fastapi.security import APIKeyHeader, HTTPBearer

from ..protocol import Request, Result, limits, parse_request, quote
from ..protocol.attachments import Files
from ..protocol.request import ALIASES
from .body import parse_body, receive_body
from .decisions import DecisionRequest
from .failures import DECISIONS, Refusal
from .media_access import MediaAccess
from .replies import Failure, Health, ModelList, Reply
from .service import Service

HUB_TOKEN_START = "hf_"
RELEASE_DATE = "2026-09-18"  # the model list needs one, and this is what upstream gives
# FastAPI would read a body whole before it could be refused, so ours is read by hand and described here.
REQUEST_BODY = json.loads(Path(__file__).with_name("request_body.json").read_bytes())


def failures(*statuses: int) -> dict[int | str, Any]:
    return {status: {"model": Failure} for status in statuses}


async def _service(call: Call) -> Service:
    return call.app.state.service


Served = Annotated[Service, Depends(_service)]
read_bearer = HTTPBearer(auto_error=False)
read_key_header = APIKeyHeader(name="X-API-Key", auto_error=False)
Bearer = Annotated[Any, Depends(read_bearer)]
KeyHeader = Annotated[str | None, Depends(read_key_header)]


async def check_key(call: Call, service: Served, bearer: Bearer, in_header: KeyHeader) -> None:
    """X-API-Key is for callers whose Authorization holds a token for the Hub, which a private Space needs."""
    authorization, key = _as_utf8(bearer.credentials if bearer else ""), _as_utf8(in_header or "")
    if service.options.admits_key(authorization) or service.options.admits_key(key):
        return
    own_key = service.options.api_key or ""
    is_for_the_hub = authorization.startswith(HUB_TOKEN_START) and not own_key.startswith(HUB_TOKEN_START)
    if key or (authorization and not is_for_the_hub):
        await service.guesses.slow_down(call)
    if own_key and is_for_the_hub:
        raise Refusal(401, "Beside a Hugging Face token, send this server's key as X-API-Key: KEY.")
    if own_key:
        raise Refusal(401, "Send this server's key as Authorization: Bearer KEY.")
    raise Refusal(401, "This server is locked with --auth, and its API stays closed until it is also given --api-key.")


def _as_utf8(header: str) -> str:
    return header.encode("latin-1").decode(errors="replace").strip()


unkeyed = APIRouter(responses=failures(403))
keyed = APIRouter(dependencies=[Depends(check_key)], responses=failures(401, 403))


@keyed.post(
    "/v1/systemone",
    summary="Answer questions about a state",
    responses=failures(404, 408, 413, 415, 422, 429, 500, 503),
    response_model_exclude_none=True,
    openapi_extra={"requestBody": REQUEST_BODY},
)
async def system_one(
    call: Call,
    service: Served,
    debias: Annotated[int | None, Query(ge=1, description="Average over this many rotations of the options")] = None,
    debug: Annotated[
        Literal["0", "1", "features"],
        Query(description="1 adds each question's logits under qev.diagnostics, and features adds qev.features too"),
    ] = "0",
    background: Annotated[int, Query(description="1 gives way to those who are waiting")] = 0,
    once: Annotated[int, Query(description="1 keeps the pictures out of the caches")] = 0,
    literal: Annotated[int, Query(description="1 takes what only looks like an SDK placeholder for text")] = 0,
    explain: Annotated[int, Query(description="1 adds where the model looked, under jevlens.looked")] = 0,
) -> Reply:
    def build(content: Any, files: Files) -> Request:
        rotations = service.options.debias if debias is None else debias
        return parse_request(content, files, bool(literal)).with_options(
            debias=rotations,
            background=bool(background),
            once=bool(once),
            explain=bool(explain),
            with_features=debug == "features",
        )

    result = await _answer(call, service, build)
    shares_passes = not service.model.abilities.on_zero_gpu  # there, each request is a call of its own
    return Reply.of(result, debug != "0", service.instance, service.model.batch_tokens if shares_passes else 0)


@keyed.post(DECISIONS, summary="The same, as OpenAI's Decisions API has it. Its `openai` package defines the body")
async def decisions(call: Call, service: Served) -> dict[str, Any]:
    asked: list[DecisionRequest] = []

    def translate(content: Any) -> Any:
        asked.append(DecisionRequest.parse(content))
        return asked[0].as_system_one()

    def build(content: Any, files: Files) -> Request:
        return parse_request(content, files, literal=True).with_options(debias=service.options.debias)

    result = await _answer(call, service, build, translate)
    return asked[0].reply(result)


async def _answer(
    call: Call, service: Service, build: Callable[[Any, Files], Request], translate: Callable[[Any], Any] | None = None
) -> Result:
    with service.admission.admit(call.client and call.client.host) as ticket:
        charge = partial(service.admission.charge, ticket)
        bodies = [await receive_body(call, limits.BODY_BYTES, charge)]  # in a list, to let go of it once parsed

        def request() -> Request:
            with service.parsers:
                content, parts = parse_body(bodies.pop(), call.headers, charge)
                content = translate(content) if translate else content
            _check_model(content, service.model.name)
            access = MediaAccess(service.options.media_root, service.options.allow_url_host or (), charge)
            return build(content, Files(access, parts))

        (call.state.log.result,) = await service.decide(ticket, lambda: [request()], call.receive)
    return call.state.log.result


@keyed.get("/v1/models", summary="List the model's names")
async def models(service: Served) -> ModelList:
    name = service.model.name
    described = {name: "The loaded model"} | {alias: f"Another name for {name}" for alias in ALIASES if alias != name}
    return ModelList(models=[{"name": n, "description": d, "release_date": RELEASE_DATE} for n, d in described.items()])


@keyed.get("/v1/identity", summary="Say what, besides a request, decides its answers")
def identity(
    service: Served, lessons: Annotated[int, Query(description="1 adds the file of lessons, if there is one")] = 0
) -> dict[str, Any]:
    taught = service.model.lessons() if lessons else None
    return service.model.identity() | {"instance": service.instance} | ({"lessons file": taught} if taught else {})


@unkeyed.get("/health", summary="See the load")
async def health(service: Served) -> Health:
    model = service.model
    caches: Any = model.cache_use()
    return Health(
        model=model.name,
        device=model.device,
        dtype=model.dtype,
        queue_length=len(service.admission),
        running_jobs=service.count_jobs(),
        caches=caches,
    )


def _check_model(content: Any, loaded: str) -> None:
    model = content.get("model") if isinstance(content, dict) else None
    if model and isinstance(model, str) and model not in (*ALIASES, loaded, loaded.rpartition("/")[2]):
        raise Refusal(
            404, "The model {model} is not served. This server has {loaded}, also as jev-latest.", quote(model), loaded
        )
