"""`jevlens watch`"""

import json
import math
import sys
from contextlib import ExitStack, closing, suppress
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
    from ..jobs.watch.watch import Watch


@with_model
def watch(
    model: Model,
    source: Annotated[
        str,
        typer.Argument(
            envvar="JEVLENS_SOURCE",
            help="An rtsp:// or http:// address, a folder that a camera fills, a local camera's number, or a file.",
        ),
    ],
    task: Task = "",
    question: TypedQuestions = None,
    questions: QuestionFile = None,
    hold: Annotated[str, Option("--for", metavar="2m", help="How long an answer must last to change a state.")] = "0",
    every: Annotated[str, Option(metavar="TIME", help="The time between looks.")] = "1",
    region: RegionText = None,
    name: Annotated[str | None, Option(help="The camera's, in lines, alerts and Home Assistant.")] = None,
    pictures: Annotated[Path | None, Option(metavar="DIR", help="Keep the frame of each change there.")] = None,
    notify: Annotated[
        list[str] | None, Option(metavar="URL", envvar="JEVLENS_NOTIFY", help="Repeatable: an Apprise address.")
    ] = None,
    mqtt: Annotated[
        str | None, Option(metavar="URL", envvar="JEVLENS_MQTT", help="Home Assistant's broker, as mqtt://host.")
    ] = None,
    frozen_after: Annotated[
        str | None, Option(metavar="10m", help="How long the very same picture may stand. Default: about a minute.")
    ] = None,
    debias: Debias = 1,
    *,
    context: typer.Context,
) -> None:
    """Print a JSON line, and tell others, whenever the answer about a camera's picture changes."""
    from ..exports.alerts import Alerts
    from ..exports.home_assistant import HomeAssistant
    from ..jobs.watch.watch import watch
    from ..media.cameras.sources import Source

    if context.args:
        raise InputError("watch takes one source. Put each question in quotes, and repeat --notify for each address.")
    asked = Asked(task.strip(), gather_questions(question, questions), debias, View.of(region))
    camera = Source.of(source, seconds_in(every, "--every"), pictures)
    patience = None if frozen_after is None else seconds_in(frozen_after, "--frozen-after") or math.inf
    job = watch(model, camera, asked, name, seconds_in(hold, "--for"), patience)
    receivers: list[Any] = [Alerts(address, number) for number, address in enumerate(notify or (), 1)]
    if mqtt:
        receivers.append(HomeAssistant(mqtt, job.name, name or camera.identity, job.sensors))
    if pictures:
        check_folder(pictures)
        if camera.identity == str(pictures.resolve()):
            raise InputError("--pictures is the folder that is watched. Name another.")
    print_warnings(job.start())
    with ExitStack() as stack:
        for receiver in receivers:
            receiver.start()
            stack.enter_context(closing(receiver))
        if camera.is_live:
            print(f"Watching {quote(job.name)}. Ctrl+C stops it.", file=sys.stderr)
            stack.enter_context(suppress(KeyboardInterrupt))
        _report(job, receivers, pictures)
    print(f"The model was asked about {job.calls:,} of {job.looks:,} frames.", file=sys.stderr)


def _report(job: "Watch", receivers: list[Any], pictures: Path | None) -> None:
    from ..exports.frames import keep_picture

    for change in job.changes():
        line = change.to_dict() | ({"picture": keep_picture(pictures, change)} if pictures else {})
        print(json.dumps(line, ensure_ascii=False).encode(errors="backslashreplace").decode(), flush=True)
        for receiver in receivers:
            receiver.tell(change)
