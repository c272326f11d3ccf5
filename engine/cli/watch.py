"""`jevlens watch`"""

import json
import math
import os
import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from ..model import Model
from ..protocol import Asked, InputError, View, quote
from ..protocol.times import seconds_in
from .destinations import check_folder
from .options import Debias, QuestionFile, RegionText, Task, TypedQuestions, gather_questions, with_model
from .output import print_warnings

if TYPE_CHECKING:
    from ..jobs.watch.config import Config


@with_model
def watch(
    model: Model,
    source: Annotated[
        str | None,
        typer.Argument(
            envvar="JEVLENS_SOURCE",
            help="An rtsp:// or http:// address, a folder that a camera fills, a local camera's number, or a file.",
        ),
    ] = None,
    task: Task = "",
    question: TypedQuestions = None,
    questions: QuestionFile = None,
    hold: Annotated[str, Option("--for", metavar="2m", help="How long an answer must last to change a state.")] = "0",
    every: Annotated[str, Option(metavar="TIME", help="The time between looks.")] = "1",
    region: RegionText = None,
    name: Annotated[str | None, Option(help="The camera's, in lines, alerts and Home Assistant.")] = None,
    pictures: Annotated[Path | None, Option(metavar="DIR", help="Keep the frame of each change there.")] = None,
    keep_mb: Annotated[float, Option(min=0, metavar="MB", help="With more there, the oldest frames go.")] = 1000,
    notify: Annotated[
        list[str] | None, Option(metavar="URL", envvar="JEVLENS_NOTIFY", help="Repeatable: an Apprise address.")
    ] = None,
    mqtt: Annotated[
        str | None, Option(metavar="URL", envvar="JEVLENS_MQTT", help="Home Assistant's broker, as mqtt://host.")
    ] = None,
    frozen_after: Annotated[
        str | None, Option(metavar="10m", help="How long the very same picture may stand. Default: about a minute.")
    ] = None,
    trust: Annotated[
        str | None, Option(metavar="FINGERPRINT", help="The SHA-256 of the camera's self-signed certificate.")
    ] = None,
    config: Annotated[Path | None, Option(metavar="FILE", help="A YAML file of cameras and their questions.")] = None,
    debias: Debias = 1,
    *,
    context: typer.Context,
) -> None:
    """Print a JSON line, and tell others, whenever the answer about a camera's picture changes."""
    from ..exports.alerts import Receiver
    from ..exports.home_assistant import broker_at
    from ..jobs.watch.camera import Camera
    from ..jobs.watch.config import Checks, Config, read_config
    from ..media.cameras.sources import Source

    if context.args:
        raise InputError("watch takes one source. Put each question in quotes, and repeat --notify for each address.")
    for number, address in enumerate(notify or (), 1):
        Receiver(address, f"--notify address {number}")
    if config:
        is_source_typed = source and source != os.environ.get("JEVLENS_SOURCE")
        if is_source_typed or question or questions or name:
            raise InputError("With --config, the sources, their names and their questions belong in that file.")
        flags = {"task": task, "for": hold, "every": every, "region": region, "notify": notify, "mqtt": mqtt}
        flags |= {"pictures": str(pictures or ""), "frozen_after": frozen_after, "trust": trust}
        given = {key: value for key, value in flags.items() if value}
        chosen = read_config(config, given, debias, Checks(Receiver, broker_at))
    elif source is None:
        raise InputError("Give a source to watch, such as rtsp://camera/stream, or a file of cameras with --config.")
    else:
        asked = Asked(task.strip(), gather_questions(question, questions), debias, View.of(region))
        opened = Source.of(source, seconds_in(every, "--every"), pictures, trust)
        camera = Camera.asking(opened, asked, seconds_in(hold, "--for"), notify or ())
        patience = None if frozen_after is None else seconds_in(frozen_after, "--frozen-after") or math.inf
        chosen = Config([replace(camera, given_name=name, frozen_seconds=patience)], mqtt, pictures)
    _run(model, chosen, keep_mb * 2**20, is_from_flags=not config)


def _run(model: Model, config: "Config", kept_bytes: float, is_from_flags: bool) -> None:
    from ..exports.alerts import Receiver
    from ..exports.camera_record import CameraRecord
    from ..exports.frames import KeptFrames
    from ..exports.reporting import ReportedCamera, run_cameras

    if config.pictures:
        check_folder(config.pictures)
        if any(camera.source.identity == str(config.pictures.resolve()) for camera in config.cameras):
            raise InputError("--pictures is the folder that is watched. Name another.")
    record = CameraRecord()
    frames = KeptFrames(config.pictures, kept_bytes, record) if config.pictures else None
    cameras = [ReportedCamera(model, camera, record, frames) for camera in config.cameras]
    with ExitStack() as while_running:
        for one in cameras:
            addresses = dict.fromkeys(address for watched in one.camera.questions for address in watched.notify)
            for number, address in enumerate(addresses, 1):
                name = (
                    f"--notify address {number}" if is_from_flags else f"receiver {number} of {quote(one.camera.name)}"
                )
                one.add_receiver(address, Receiver(address, name))
            if config.mqtt:
                one.add_broker(config.mqtt, while_running)
            one.watch.check_source()
        print_warnings(list(dict.fromkeys(warning for one in cameras for warning in one.watch.start())))
        if live := [quote(camera.name) for camera in config.cameras if camera.source.is_live]:
            print(f"Watching {', '.join(live)}. Ctrl+C stops it.", file=sys.stderr)
        missed = run_cameras(model, cameras, _print_line)
    calls, looks = sum(one.watch.calls for one in cameras), sum(one.watch.looks for one in cameras)
    print(f"The model was asked about {calls:,} of {looks:,} frames.", file=sys.stderr)
    if missed:
        print(*missed, sep="\n", file=sys.stderr)
        raise typer.Exit(1)


def _print_line(line: dict[str, Any]) -> None:
    print(json.dumps(line, ensure_ascii=False).encode(errors="backslashreplace").decode(), flush=True)
