"""The one request that every door builds. It is also the body of `POST /v1/systemone`."""

from collections.abc import Callable, Mapping, Sequence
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
from .questions import AnyQuestion, Question, as_text, named_question, unknown_keys
from .states import NUMBERED, State, cite_assets, cite_numbered
from .syntax import named_entries, named_questions
from .views import View

ALIASES = ("jev-latest", "jev-preview", "qev-latest")  # each means whichever model is loaded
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
    # And `with_pictures` works these out.
    items: Derived[dict[Any, MediaItem]] = {}  # by number from `media`, and by alias from `assets`
    states: Derived[tuple[State, ...]] = ()  # one, and another for each set of pictures that only some questions cite
    warnings: Derived[tuple[Message, ...]] = ()

    def with_options(self, **options: Any) -> "Request":
        debias = options.get("debias", 1)
        if not isinstance(debias, int) or debias < 1:
            raise InputError("debias must be a whole number above 0, not {debias}.", quote(debias))
        return self.model_copy(update=options)

    def with_items(self, change: Callable[[MediaItem], MediaItem]) -> "Request":
        """Return the request with each picture and video changed."""
        changed: dict[int, MediaItem] = {}  # by number, since the states hold the same items again

        def each(items: Mapping[Any, MediaItem]) -> dict[Any, MediaItem]:
            changed.update({item.number: change(item) for item in items.values() if item.number not in changed})
            return {key: replace(changed[item.number], name=item.name) for key, item in items.items()}

        states = tuple(replace(state, media=each(state.media)) for state in self.states)
        return self.model_copy(update={"items": each(self.items), "states": states})

    def to_dict(self, entry: Callable[[MediaItem], dict[str, Any]]) -> dict[str, Any]:
        """Return the request as a body again. `entry` gives what stands for each picture and video."""
        body = {"state": self.state, "questions": {name: one.to_dict() for name, one in self.questions.items()}}
        entries = {key: entry(item) | item.view.to_dict() for key, item in self.items.items()}
        if numbered := [one for key, one in entries.items() if isinstance(key, int)]:
            body["media"] = numbered
        if self.assets is not None:
            body["assets"] = {alias: one for alias, one in entries.items() if isinstance(alias, str)}
        return body | self.model_dump(include={"images"}, exclude_none=True)


def with_view(request: Request, view: View) -> Request:
    """Return the request with this region and tiling for each item that has none of its own."""
    return request.with_items(lambda item: replace(item, view=View.of(**view.to_dict() | item.view.to_dict())))


def parse_request(body: Any, files: Files | None = None, literal: bool = False) -> Request:
    """Validate a System One body, and find the files that it names.

    `literal` lets text through that looks like a placeholder of the SDK's, and is none."""
    request, warnings = _validated(body), []
    for key in [key for key in body if key not in KEYS][:5]:
        warnings.append(Message("The request's key {key} is unknown and was ignored.", quote(key)))
    for name, written in named_entries(body["questions"]).items():
        warnings += (
            Message("{question} has the unknown key {key}, which was ignored.", named_question(name), key)
            for key in unknown_keys(written)[:5]
        )

    files = files or Files()  # only now, since it may download
    media, assets = [], {}
    for number, entry in enumerate(request.media or (), 1):
        name = Message("media item {number}", number)
        media.append(entry.item(name, files))
        warnings += _unknown_in(body["media"][number - 1], name)
    for alias, entry in (request.assets or {}).items():
        assets[alias] = entry.item(_named_asset(alias), files)
        warnings += _unknown_in(body["assets"][alias], _named_asset(alias))
    return with_pictures(request.model_copy(update={"warnings": tuple(warnings)}), media, assets, literal)


def with_pictures(
    request: Request, media: Sequence[MediaItem], assets: Mapping[str, MediaItem], literal: bool
) -> Request:
    """Return the request with each picture and video in the state that cites it, by number or by alias."""
    is_numbered = bool(media) or request.assets is None  # among assets alone, `<image:1>` is only text
    warnings = [*request.warnings, *(_stray_citations(request.questions) if is_numbered else ())]
    warnings += doubts_about(request.questions)
    numbered = {number: replace(item, number=number) for number, item in enumerate(media, 1)}
    aliased = {
        alias: replace(item, number=number) for number, (alias, item) in enumerate(assets.items(), len(media) + 1)
    }

    cited = cite_numbered(request.state, list(numbered.values())) if is_numbered else {}
    given = len(media) + len(assets)
    state, about_pasted = with_pasted_pictures(State(request.state, cited, request.questions), given + 1)
    count = given + len(state.media) - len(cited)
    limits.check_media_count(count + len(request.images or ()))
    states, unused = ([state], []) if request.assets is None else cite_assets(state, aliased, literal)
    images = [_image(image, number, count) for number, image in enumerate(request.images or (), 1)]
    return request.model_copy(
        update={
            "items": {**numbered, **aliased},
            "states": tuple(one.with_media(images, ahead=True) for one in states),
            "warnings": (*warnings, *about_pasted, *unused),
        }
    )


def check_questions(questions: Mapping[str, Question], state: Any) -> None:
    """Raise an InputError unless there are questions, and they and the state are within a request's limits."""
    if not questions:
        raise InputError("There is no question. Ask at least one.")
    limits.check_question_count(len(questions))
    texts = {named_question(name): question.texts() for name, question in questions.items()}
    limits.check_text({Message("The state"): state, **texts}, is_free=is_pasted)
    for name, question in questions.items():
        if not question.options:
            raise InputError("{question} has no options in its criteria.", named_question(name))
        limits.check_count(len(question.options), limits.OPTIONS, named_question(name), Message("options"))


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
    check_questions(questions, body.get("state"))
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


def _stray_citations(questions: Mapping[str, Question]) -> list[Message]:
    return [
        Message(
            "{question} has {stray}, which is only text there. Cite media in the state.",
            named_question(name),
            stray[:40],
        )
        for name, question in questions.items()
        for stray in NUMBERED.findall(as_text(question.texts()))[:1]
    ]


def _unknown_in(entry: Any, name: Message) -> list[Message]:
    keys = [key for key in entry if key not in KNOWN_IN_MEDIA] if isinstance(entry, Mapping) else []
    return [Message("The key {key} of {name} is unknown and was ignored.", quote(key), name) for key in keys[:5]]


def _named_asset(alias: str) -> Message:
    return Message("asset {alias}", quote(alias, 50))


def _image(given: str | bytes, number: int, others: int) -> MediaItem:
    name = f"image {number}"  # as the model reads it
    return MediaItem(from_base64(given, name) if isinstance(given, str) else given, name, number=others + number)
