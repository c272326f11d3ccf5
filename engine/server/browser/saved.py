"""A result with all that was asked, and the JSON in which links and downloads keep it."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, Field, ValidationError, model_validator

from ...protocol import InputError, Message, PromptText, Question, Result, limits, parse_question, quote
from ...protocol.files import parse_json
from .form import MOST_COMPARED, Fields, Form, UploadRef

ONE_RESULT, COMPARISON = 1, 2  # the format's versions. A single result still opens in the releases that know only it
MOST_NOTES = 50
PLAIN_FIELD = re.compile(r"\{[a-z]\w*(:,|:\.\d[f%])?\}")
ShortText = Annotated[str, Field(max_length=2000)]


class SavedNote(BaseModel):
    """A warning in pieces, so that it can be shown in the language of whoever opens it."""

    template: ShortText
    values: list[int | float | ShortText] = Field(max_length=10)

    @classmethod
    def of(cls, note: Message) -> "SavedNote":
        values = [value if isinstance(value, int | float) else str(value) for value in note.values.values()]
        return cls(template=note.template, values=values)

    def message(self) -> Message:
        return Message(self.template, *self.values)

    @model_validator(mode="after")
    def _check(self) -> "SavedNote":
        """Refuse an unsafe template.

        The file may be a stranger's, and a template's fields can otherwise reach attributes or fill the memory.
        """
        words, fields = PLAIN_FIELD.subn("", self.template)
        if "{" in words or "}" in words or fields != len(self.values):
            raise ValueError("its template does not fit its values")
        try:
            self.message()
        except OverflowError:
            raise ValueError("a number is too large") from None
        return self


class SavedFile(BaseModel):
    name: str
    data: str | None = None  # base64; a link's files lie beside its database
    region: tuple[int, int, int, int] | None = None  # only from releases that stored the whole picture
    cut_from: tuple[int, int, int, int] | None = None  # the region of the original that it is
    notes: list[SavedNote] = Field(default=[], max_length=20)  # about the original, of which this is a copy

    def messages(self) -> tuple[Message, ...]:
        return tuple(note.message() for note in self.notes)

    def as_upload(self, upload_id: str, name: str) -> UploadRef:
        return UploadRef(id=upload_id, name=name, region=self.region)


class SharedFrom(BaseModel):
    """How a link's maker came to the page, for the link's preview."""

    address: ShortText  # as the browser has it
    host: ShortText  # as the server got it
    language: Literal["en", "zh_CN"]


class _Saved(Fields):
    """What was asked. It is under the JSON's key `saved`."""

    version: int
    looking: str | None = None
    shared_from: SharedFrom | None = None
    asked: dict[str, dict[str, Any]] = Field(min_length=1, max_length=limits.QUESTIONS)
    media: list[SavedFile] = Field(max_length=limits.MEDIA_ITEMS)


class _Unsent(BaseModel):
    """What a result has besides what the API sends. It is under the result's key `saved`."""

    notes: list[SavedNote] = Field(default=[], max_length=MOST_NOTES)  # its warnings
    prompt: PromptText
    prefix_tokens: int


class SavedResult(NamedTuple):
    """The page's fields as they were when the result was asked for."""

    form: Form
    results: tuple[Result, ...]  # one, or in a comparison one for each picture
    model: str | None = None  # a mark of the model that answered; a link or a file has none
    looking: str | None = None  # the answer whose map lies on the picture
    shared_from: SharedFrom | None = None

    @property
    def result(self) -> Result:
        """The first, whose model and questions are those of all."""
        return self.results[0]

    def with_result(self, result: Result) -> "SavedResult":
        return self._replace(results=(result, *self.results[1:]))

    def to_json(self, files: Sequence[SavedFile], shared_from: SharedFrom | None = None) -> str:
        fields = self.form.model_dump(exclude={"pictures"})
        saved = _Saved(
            version=COMPARISON if len(self.results) > 1 else ONE_RESULT,
            asked={name: answer.question.to_dict() for name, answer in self.result.answers.items()},
            media=list(files),
            looking=self.looking,
            shared_from=shared_from,
        )
        asked = fields | saved.model_dump(exclude_defaults=True)
        results = list(map(_entry_of, self.results))
        if len(results) > 1:
            whole = {"results": results, "saved": asked}
        else:
            whole = results[0] | {"saved": asked | results[0]["saved"]}
        return json.dumps(whole, indent=2, ensure_ascii=False)


def _entry_of(result: Result) -> dict[str, Any]:
    notes = list(_in_pieces(result.warnings[:MOST_NOTES]))
    unsent = _Unsent(notes=notes, prompt=result.prompt, prefix_tokens=result.prefix_tokens)
    return result.to_dict() | {"saved": unsent.model_dump(exclude_defaults=True)}


def _in_pieces(warnings: Sequence[str]) -> Iterator[SavedNote]:
    for warning in warnings:
        with suppress(ValidationError):  # it is then shown as plain text
            if isinstance(warning, Message):
                yield SavedNote.of(warning)


def read_saved(text: str, name: str) -> tuple[SavedResult, list[SavedFile]]:
    content = parse_json(text, name)
    if not isinstance(content, dict) or not isinstance(content.get("saved"), dict):
        raise InputError(
            "{name} is not a result that the page saved. Use the JSON button above the answers to make one.", name
        )
    if content["saved"].get("version") not in (ONE_RESULT, COMPARISON):
        raise InputError(
            "{name} has the format version {found}, and this release reads {ours}. Upgrade JevLens.",
            name,
            quote(content["saved"].get("version")),
            COMPARISON,
        )
    media = content["saved"].pop("media", None)
    limits.check_text({name: content}, 16 * limits.TEXT_BYTES)
    try:
        saved = _Saved.model_validate(content["saved"] | {"media": media})
        questions = {key: parse_question(asked, key) for key, asked in saved.asked.items()}
        entries = content["results"] if saved.version == COMPARISON else [content]
        results = tuple(_result_in(entry, questions) for entry in entries[: MOST_COMPARED + 1])
    except ValidationError as error:
        fault = error.errors()[0]
        where, cause = quote(".".join(map(str, fault["loc"]))), fault["msg"].lower()
        raise InputError("{name} is damaged at {where}: {in_english}.", name, where, cause) from None
    except (LookupError, TypeError, AttributeError):
        raise InputError("{name} is damaged: a part of its result is missing.", name) from None
    if not results or len(results) != (len(saved.media) if saved.each and saved.media else 1):
        raise InputError("{name} is damaged: a part of its result is missing.", name)
    form = Form(**saved.model_dump(include=set(Fields.model_fields)))
    return SavedResult(form, results, looking=saved.looking, shared_from=saved.shared_from), saved.media


def _result_in(entry: Any, questions: Mapping[str, Question]) -> Result:
    unsent = _Unsent.model_validate(entry["saved"])
    result = Result.from_dict(entry, questions)
    translatable = {str(message): message for message in map(SavedNote.message, unsent.notes)}
    warnings = tuple(translatable.get(one, one) for one in result.warnings)
    details = result.jevlens.model_copy(update={"warnings": warnings})
    return result.model_copy(
        update={"prompt": unsent.prompt, "prefix_tokens": unsent.prefix_tokens, "jevlens": details}
    )
