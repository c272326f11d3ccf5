"""The one request that every door builds. It is also the body of `POST /v1/systemone`."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, Field, GetPydanticSchema, ValidationError
from pydantic.json_schema import SkipJsonSchema

from . import limits
from .attachments import Files, MediaEntry, MediaItem, from_base64
from .doubts import doubts_about
from .errors import InputError
from .messages import Message, quote
from .pasted import is_pasted, with_pasted_pictures
from .questions import AnyQuestion, as_text, named_question, unknown_keys
from .states import NUMBERED, State, cite_assets, cite_numbered
from .syntax import named_entries, named_questions
from .views import View

KEYS = ("state", "questions", "model", "media", "assets", "images")
KNOWN_IN_MEDIA = (*MediaEntry.model_fields, "w", "h", "format")  # upstream's rows and the SDK add the last three

Value = TypeVar("Value")
Derived = Annotated[Value, GetPydanticSchema(lambda _, schema_of: schema_of(Any)), SkipJsonSchema()]
Some = Field(min_length=1, max_length=limits.QUESTIONS)
GivenQuestions = Annotated[dict[str, AnyQuestion | str], Some] | Annotated[list[AnyQuestion | str], Some]


class Request(BaseModel, frozen=True):
    """Questions about a state, which may cite pictures and videos."""

    state: Any = None
    model: str | None = Field(default=None, description="The loaded model's name, or jev-latest")
    questions: Annotated[dict[str, AnyQuestion], BeforeValidator(dict, json_schema_input_type=GivenQuestions)] = Field(
        description='By name, or in a list. Each is an object, or a line such as "Which? [a | b]"'
    )
    media: list[MediaEntry] | None = Field(default=None, description="Each cited once, as <image:N> or <video:N>")
    assets: dict[Annotated[str, Field(min_length=1)], MediaEntry] | None = Field(
        default=None, description="Each cited by its key, anywhere in the state or the questions"
    )
    images: list[str | SkipJsonSchema[bytes]] | None = Field(default=None, description="In base64, ahead of the state")

    # The rest is no part of the body. The first four travel in the query.
    debias: SkipJsonSchema[int] = 1  # how many rotations of each question's options to average over
    once: SkipJsonSchema[bool] = False  # these media will not come again, so they need no place in the caches
    background: SkipJsonSchema[bool] = False  # it is a job's, and gives way to those who are waiting
    explain: SkipJsonSchema[bool] = False  # each answer comes with a map of where the model looked
    with_features: SkipJsonSchema[bool] = False  # the result is to carry what lessons are fitted on
    # And `parse_request` works these out.
    items: Derived[dict[Any, MediaItem]] = {}  # by number from `media`, and by alias from `assets`
    states: Derived[tuple[State, ...]] = ()  # one, and another for each set of pictures that only some questions cite
    warnings: Derived[tuple[Message, ...]] = ()

    def with_options(self, **options: Any) -> "Request":
        debias = options.get("debias", 1)
        if not isinstance(debias, int) or debias < 1:
            raise InputError("debias must be a whole number above 0, not {debias}.", quote(debias))
        return self.model_copy(update=options)

    def to_dict(self, entry: Callable[[MediaItem], dict[str, Any]]) -> dict[str, Any]:
        """As a body again, in which `entry` stands for each picture and video."""
        body = {"state": self.state, "questions": {name: one.to_dict() for name, one in self.questions.items()}}
        entries = {key: entry(item) | item.view.to_dict() for key, item in self.items.items()}
        if self.media:
            body["media"] = [entries[number] for number in range(1, len(self.media) + 1)]
        if self.assets is not None:
            body["assets"] = {alias: entries[alias] for alias in self.assets}
        return body | self.model_dump(include={"images"}, exclude_none=True)


def as_request(given: Mapping[str, Any] | Request, debias: int | None, explain: bool) -> Request:
    """From the arguments of `decide`."""
    request = given if isinstance(given, Request) else parse_request(given)
    if explain:
        request = request.with_options(explain=True)
    return request if debias is None else request.with_options(debias=debias)


def with_view(request: Request, view: View) -> Request:
    """With this region and tiling for each item, unless it has its own."""

    def viewed(items: Mapping[Any, MediaItem]) -> dict[Any, MediaItem]:
        views = {key: View.of(**view.to_dict() | item.view.to_dict()) for key, item in items.items()}
        return {key: replace(item, view=views[key]) for key, item in items.items()}

    states = tuple(replace(state, media=viewed(state.media)) for state in request.states)
    return request.model_copy(update={"items": viewed(request.items), "states": states})


def parse_request(body: Any, files: Files | None = None, literal: bool = False) -> Request:
    """`literal` lets text through that looks like a placeholder of the SDK's, and is none."""
    request, warnings = _validated(body), []
    for key in [key for key in body if key not in KEYS][:5]:
        warnings.append(Message("The request's key {key} is unknown and was ignored.", quote(key)))
    is_numbered = bool(request.media) or request.assets is None  # among assets alone, `<image:1>` is only text
    given = named_entries(body["questions"]).values()
    for (name, question), written in zip(request.questions.items(), given, strict=False):
        warnings += _slips(written, question.texts() if is_numbered else [], named_question(name))
    warnings += doubts_about(request.questions)

    files = files or Files()  # only now, since it may download
    items: dict[Any, MediaItem] = {}
    for number, entry in enumerate(request.media or (), 1):
        name = Message("media item {number}", number)
        items[number] = replace(entry.item(name, files), number=number)
        warnings += _unknown_in(body["media"][number - 1], name)
    media = cite_numbered(request.state, list(items.values())) if is_numbered else {}
    cited = len(items) + len(request.assets or ())
    state, about_pasted = with_pasted_pictures(State(request.state, media, request.questions), cited + 1)
    limits.check_media_count(cited + len(request.images or ()) + len(state.media) - len(media))
    states, warnings = [state], warnings + about_pasted
    if request.assets is not None:
        assets = {}
        for number, (alias, entry) in enumerate(request.assets.items(), len(items) + 1):
            assets[alias] = replace(entry.item(_named_asset(alias), files), number=number)
            warnings += _unknown_in(body["assets"][alias], _named_asset(alias))
        states, unused = cite_assets(states[0], assets, literal)
        items |= assets
        warnings += unused
    images = [
        _image(image, number, cited + len(state.media) - len(media))
        for number, image in enumerate(request.images or (), 1)
    ]
    states = [state.with_media(images, ahead=True) for state in states]
    return request.model_copy(update={"items": items, "states": tuple(states), "warnings": tuple(warnings)})


def _validated(body: Any) -> Request:
    """Sizes are checked first, so that nothing over a limit is walked through."""
    if not isinstance(body, Mapping):
        raise InputError('A request is an object with "state" and "questions", not {found}.', type(body).__name__)
    given = body.get("questions")
    if not isinstance(given, Mapping | list | tuple):
        raise InputError(
            'The request needs "questions": a list of them, or an object that names each. It has {keys}.',
            ", ".join(map(quote, list(body)[:5])) or Message("no keys"),
        )
    limits.check_question_count(len(given))
    named = given if isinstance(given, Mapping) else {f"q{number}": one for number, one in enumerate(given, 1)}
    limits.check_media_count(sum(len(body[key]) for key in KEYS[3:] if isinstance(body.get(key), list | tuple | dict)))
    limits.check_text(
        {Message("The state"): body.get("state"), Message("A question's name"): list(named)}, is_free=is_pasted
    )
    limits.check_text({named_question(name): question for name, question in named.items()})
    if isinstance(body.get("assets"), Mapping):
        limits.check_text({Message("An asset's placeholder"): list(body["assets"])})
    questions = named_questions(given)
    if not questions:
        raise InputError("There is no question. Ask at least one.")
    texts = {named_question(name): question.texts() for name, question in questions.items()}
    limits.check_text({Message("The state"): body.get("state"), **texts}, is_free=is_pasted)
    for name, question in questions.items():
        if not question.options:
            raise InputError("{question} has no options in its criteria.", named_question(name))
        limits.check_count(len(question.options), limits.OPTIONS, named_question(name), Message("options"))
    try:
        return Request.model_validate({key: body.get(key) for key in KEYS} | {"questions": questions})
    except ValidationError as error:
        raise _unusable(error.errors()[0]) from None


def _unusable(fault: Any) -> InputError:
    match fault["loc"]:
        case ("media", int(index), *keys):
            name = Message("media item {number}", index + 1)
        case ("assets", alias, *keys) if keys != ["[key]"]:
            name = _named_asset(alias)
        case ("media", *_):
            return InputError('"media" must be a list of items such as {"type": "image", "path": "shot.png"}.')
        case ("assets", *_):
            return InputError('"assets" must be an object from each placeholder to its picture.')
        case ("images", *_):
            return InputError('"images" must be a list of pictures in base64.')
        case _:
            return InputError('"model" must be text.')
    if keys[:1] == ["frames"]:
        return InputError('The "frames" of {name} must be a list of at least one picture.', name)
    return InputError('The request\'s {name} must be an object whose "type" is "image" or "video".', name)


def _slips(given: Any, texts: list[Any], question: Message) -> list[Message]:
    """What the protocol allows in a question, but was probably not meant."""
    slips = [
        Message("{question} has the unknown key {key}, which was ignored.", question, key)
        for key in unknown_keys(given)[:5]
    ]
    for stray in NUMBERED.findall(as_text(texts))[:1]:
        slips.append(
            Message("{question} has {stray}, which is only text there. Cite media in the state.", question, stray[:40])
        )
    return slips


def _unknown_in(entry: Any, name: Message) -> list[Message]:
    keys = [key for key in entry if key not in KNOWN_IN_MEDIA] if isinstance(entry, Mapping) else []
    return [Message("The key {key} of {name} is unknown and was ignored.", quote(key), name) for key in keys[:5]]


def _named_asset(alias: str) -> Message:
    return Message("asset {alias}", quote(alias, 50))


def _image(given: str | bytes, number: int, others: int) -> MediaItem:
    name = f"image {number}"  # as the model reads it
    return MediaItem(from_base64(given, name) if isinstance(given, str) else given, name, number=others + number)
