"""Several cameras on one model, each in a thread of its own, with all who are told of their changes."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

from ..jobs.watch.camera import Camera
from ..jobs.watch.sensors import Change
from ..jobs.watch.watch import watch
from ..model import Caller, Model
from ..protocol import Cancelled, InputError, ModelError, quote
from .alerts import Alerts, Receiver
from .camera_record import CameraRecord, sensor_key
from .device_ids import device_id
from .frames import KeptFrames
from .home_assistant import HomeAssistant

STOPPING_SECONDS = 2.0  # for the last alerts, after Ctrl+C or SIGTERM

log = logging.getLogger("jevlens")


class ReportedCamera:
    """One camera's watch, with its receivers. A live one goes on from the states that it had at its last run."""

    def __init__(self, model: Model, camera: Camera, record: CameraRecord, frames: KeptFrames | None = None) -> None:
        self.camera = camera
        self.watch = watch(model, camera, lambda: record.labels)
        self.listeners: list[Alerts | HomeAssistant] = []
        self._record = record
        self._frames = frames
        for sensor in self.watch.sensors if camera.source.is_live else ():
            if (option := record.read("state", sensor_key(camera, sensor))) is not None:
                sensor.resume_from(option)

    def add_receiver(self, address: str, receiver: Receiver) -> None:
        sensors = [sensor for sensor in self.watch.sensors if address in sensor.watched.notify]
        self.listeners.append(Alerts(receiver, self.camera, sensors, self._record))

    def add_broker(self, address: str, while_running: ExitStack) -> None:
        device = device_id(self.camera, self._record, while_running)
        self.listeners.append(HomeAssistant(address, self.camera.name, device, self.watch.sensors))

    def report(self, change: Change) -> dict[str, Any]:
        """Tell everyone, and return the change's line."""
        line = change.to_dict() | ({"picture": self._frames.keep(change)} if self._frames else {})
        for listener in self.listeners:
            listener.tell(change)
        if change.option is not None and change.is_live:
            self._record.keep(change.option, "state", sensor_key(self.camera, change.sensor))
        return line


def run_cameras(model: Model, cameras: Sequence[ReportedCamera], show: Callable[[dict[str, Any]], object]) -> list[str]:
    """Watch until every recording has ended, or until Ctrl+C. Returns a sentence for each receiver that missed some.

    The model works in this thread, where Ctrl+C can end a step. If a recording fails, the others go on first."""
    stopping, showing = threading.Event(), threading.Lock()
    running = set(cameras)
    errors: list[BaseException] = []

    def run(one: ReportedCamera) -> None:
        try:
            for listener in one.listeners:
                if isinstance(listener, HomeAssistant) and not one.camera.source.is_live:
                    listener.wait_for_broker()
            for change in one.watch.changes(Caller(one.camera.name, stopping.is_set)):
                line = one.report(change)
                with showing:
                    show(line)
        except Cancelled:
            pass
        except BaseException as error:
            errors.append(error)
            if isinstance(error, InputError | ModelError) and len(cameras) > 1:
                log.warning("Warning: %s is no longer watched. %s", quote(one.camera.name), error)
            else:
                stopping.set()  # such as a closed pipe, or a fault of ours, which a service's restart may mend
        running.discard(one)
        if not running:
            stopping.set()

    listeners = [listener for one in cameras for listener in one.listeners]
    for listener in listeners:
        listener.start()
    try:
        for one in cameras:
            threading.Thread(target=run, args=[one], daemon=True).start()
        model.serve(stopping)
        missed = _close(listeners, time.monotonic() + STOPPING_SECONDS if running else None)
    except KeyboardInterrupt:
        stopping.set()
        missed = _close(listeners, time.monotonic() + STOPPING_SECONDS)
        if not (missed or any(one.camera.source.is_live for one in cameras)):
            raise
    if errors:
        raise errors[0]
    return missed


def _close(listeners: Sequence[Alerts | HomeAssistant], deadline: float | None) -> list[str]:
    for listener in listeners:
        listener.finish()
    missed = [one.close(None if deadline is None else max(0, deadline - time.monotonic())) for one in listeners]
    return list(dict.fromkeys(filter(None, missed)))
