"""A YAML file of cameras and their questions. Every value is read as text, and every slip names its line."""

import math
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import yaml

from ...media.cameras.sources import Source
from ...media.cameras.trust import Trust
from ...protocol import InputError, Message, View, message_of, quote
from ...protocol.files import compose_yaml, read_text
from ...protocol.times import seconds_in
from ..conditions import Condition
from .camera import Camera, Watched

OF_A_QUESTION = ("for", "region", "above", "notify")
OF_A_CAMERA = ("task", "every", "frozen_after", "trust", *OF_A_QUESTION)
OF_THE_FILE = ("mqtt", "pictures", *OF_A_CAMERA)
QUOTE_IT = Message("If it is a question with a colon, put it in quotes.")
USE_A_FLAG = Message("Other settings go on the command line.")
VARIABLE = re.compile(r"\$\{(\w+)\}")

Settings = Mapping[str, "Value"]  # what an outer level sets holds for the inner ones


class Checks(NamedTuple):
    """Each raises an InputError for an address that cannot be used."""

    receiver: Callable[[str], object]
    broker: Callable[[str], object]


class Config(NamedTuple):
    cameras: Sequence[Camera]
    mqtt: str | None
    pictures: Path | None


class Value(NamedTuple):
    """A part of the file, or with no `file`, a flag that stands in for one."""

    node: yaml.Node
    file: str = ""

    @classmethod
    def of_flag(cls, given: str | Sequence[str]) -> "Value":
        if isinstance(given, str):
            return cls(yaml.ScalarNode("", given))
        return cls(yaml.SequenceNode("", [yaml.ScalarNode("", one) for one in given]))

    @contextmanager
    def naming_its_line(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if not self.file or isinstance(error, ConfigError):
                raise
            line = self.node.start_mark.line + 1
            raise ConfigError("Line {line} of {name}: {error}", line, self.file, message_of(error)) from None

    def text(self) -> str:
        with self.naming_its_line():
            if not isinstance(self.node, yaml.ScalarNode):
                raise InputError("One value belongs here. If it has a colon or a bracket, put it in quotes.")
            return VARIABLE.sub(_from_environment, self.node.value) if self.file else self.node.value

    def items(self) -> list["Value"]:
        """Return a list's items. One value counts as a list of one, and an empty one as none."""
        if isinstance(self.node, yaml.SequenceNode):
            return [Value(node, self.file) for node in self.node.value]
        return [self] if self.node.value else []

    def mapping(self, allowed: Sequence[str] | None = None) -> dict[str, "Value"]:
        with self.naming_its_line():
            if not isinstance(self.node, yaml.MappingNode):
                raise InputError("Names with their values belong here, as in source: rtsp://...")
        found: dict[str, Value] = {}
        for key_node, node in self.node.value:
            key = Value(key_node, self.file)
            with key.naming_its_line():
                name = key.text()
                if name in found:
                    raise InputError("{name} is there twice.", quote(name))
                if allowed and name not in allowed:
                    shown = quote(name) if re.fullmatch(r"[\w -]+", name) else Message("This")  # it may be an address
                    raise InputError(
                        "{name} is none of {allowed}. {advice}",
                        shown,
                        ", ".join(allowed),
                        QUOTE_IT if "question" in allowed else USE_A_FLAG,
                    )
            found[name] = Value(node, self.file)
        return found

    def needing(self, settings: Settings, name: str) -> "Value":
        with self.naming_its_line():
            if name not in settings or not settings[name].node.value:
                raise InputError("{name} is missing here.", quote(name))
        return settings[name]


class ConfigError(InputError):
    """It names its line already."""


def read_config(path: Path, flags: Mapping[str, str | Sequence[str]], debias: int, check: Checks) -> Config:
    """`flags` hold wherever the file says nothing. Its paths start from its own folder."""
    name = quote(path.name)
    node = compose_yaml(read_text(path), name)
    if node is None:
        raise InputError("{name} is empty.", name)
    root = Value(node, name)
    settings = {key: Value.of_flag(given) for key, given in flags.items()} | root.mapping(("cameras", *OF_THE_FILE))
    pictures = _path(settings["pictures"], path.parent) if "pictures" in settings else None
    mqtt = None
    if "mqtt" in settings:
        with settings["mqtt"].naming_its_line():
            check.broker(mqtt := settings["mqtt"].text())
    cameras = [
        _camera(camera, value, settings, path.parent, pictures, debias, check)
        for camera, value in root.needing(settings, "cameras").mapping().items()
    ]
    return Config(cameras, mqtt, pictures)


def _camera(
    name: str, value: Value, outer: Settings, folder: Path, pictures: Path | None, debias: int, check: Checks
) -> Camera:
    settings = {**outer, **value.mapping(("source", "questions", *OF_A_CAMERA))}
    every = _seconds(settings, "every", 1)
    trust = settings["trust"].text() if "trust" in settings else None
    if trust:
        with settings["trust"].naming_its_line():
            Trust(trust)
    given = value.needing(settings, "source")
    with given.naming_its_line():
        beside = _path(given, folder)
        source = Source.of(str(beside) if os.path.exists(beside) else given.text(), every, pictures, trust)  # noqa: PTH110
    lines = value.needing(settings, "questions").items()
    questions = [_question(f"q{number}", line, settings, check) for number, line in enumerate(lines, 1)]
    task = settings["task"].text().strip() if "task" in settings else ""
    frozen = _seconds(settings, "frozen_after", 0) or math.inf if "frozen_after" in settings else None
    return Camera(source, questions, name, task, debias, frozen)


def _question(key: str, value: Value, outer: Settings, check: Checks) -> Watched:
    own = value.mapping(("question", *OF_A_QUESTION)) if isinstance(value.node, yaml.MappingNode) else {}
    settings = {**outer, **own}
    line = value.needing(own, "question") if own else value
    with line.naming_its_line():
        question = Condition(line.text()).only_question()
    view = View()
    if region := settings.get("region"):
        with region.naming_its_line():
            view = View.of(",".join(one.text() for one in region.items()))
    addresses = settings["notify"].items() if "notify" in settings else []
    for address in addresses:
        with address.naming_its_line():
            check.receiver(address.text())
    # A camera's `above` is for its statements alone.
    above = own.get("above") or (settings.get("above") if question.type == "noul" else None)
    with (above or value).naming_its_line():
        notify = [address.text() for address in addresses]
        return Watched(key, question, _seconds(settings, "for", 0), view, _number(above) if above else None, notify)


def _seconds(settings: Settings, name: str, default: float) -> float:
    if name not in settings:
        return default
    with settings[name].naming_its_line():
        return seconds_in(settings[name].text(), name)


def _number(value: Value) -> float:
    text = value.text()
    try:
        return float(text)
    except ValueError:
        raise InputError("above is a probability between 0 and 1, such as 0.9, not {text}.", quote(text)) from None


def _path(value: Value, folder: Path) -> Path:
    return (folder if value.file else Path()) / os.path.expanduser(value.text())  # noqa: PTH111 (it never fails)


def _from_environment(found: re.Match[str]) -> str:
    if found[1] not in os.environ:
        raise InputError("The variable {name} is not set.", found[1])
    return os.environ[found[1]]
