"""Each question as a sensor on an MQTT broker, in the form that Home Assistant discovers."""

import json
import logging
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ..jobs.watch.sensors import Change, Sensor
from ..media.cameras.addresses import Address
from ..protocol import Message
from ..protocol.options import option_names
from ..protocol.syntax import as_heading
from .device_ids import id_of
from .extras import library

STATUS = "homeassistant/status"
NOT_KNOWN = "None"  # Home Assistant's own word
RESERVED = (NOT_KNOWN, "unknown", "unavailable")  # as a state, each means that there is none
PATIENCE_SECONDS, LONGEST_PAUSE = 3, 15

log = logging.getLogger("jevlens")


class HomeAssistant:
    """All is retained, and is sent afresh on each connection, so nothing is queued while the broker is away."""

    def __init__(self, address: str, name: str, device: str, sensors: Sequence[Sensor]) -> None:
        self._address = broker_at(address)
        self._name, self._id = name, device
        self._ids: dict[Sensor, str] = {}
        for sensor in sensors:  # a question may be there twice, with other settings
            own, watched = id_of(sensor.title, as_heading(sensor.question)), sensor.watched
            settings = f"{own} {watched.view.region} {watched.hold_seconds} {watched.above}"
            self._ids[sensor] = id_of(sensor.title, settings) if own in self._ids.values() else own
        self._latest: dict[Sensor, Change] = {}
        self._lock, self._has_tried, self._trouble = threading.RLock(), threading.Event(), ""
        mqtt = library("paho.mqtt.client", "paho-mqtt>=2", "--mqtt")
        self._client = client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
        if self._address.user:
            client.username_pw_set(self._address.user, self._address.password)
        if self._address.scheme == "mqtts":
            client.tls_set()
        client.will_set(self._topic("availability"), "offline", retain=True)
        client.reconnect_delay_set(1, LONGEST_PAUSE)
        client.on_connect, client.on_message = self._connected, self._heard
        client.on_connect_fail = lambda *_: self._fail("it cannot be reached")

    def start(self) -> None:
        port = self._address.port or (8883 if self._address.scheme == "mqtts" else 1883)
        self._client.connect_async(self._address.host.strip("[]"), port, keepalive=30)
        self._client.loop_start()

    def wait_for_broker(self) -> None:
        """Give it a moment to connect, or a short recording could be over first."""
        self._has_tried.wait(PATIENCE_SECONDS)

    def tell(self, change: Change) -> None:
        with self._lock:
            self._latest[change.sensor] = change
            self._send_state(change.sensor)

    def finish(self) -> None:
        self._last_word = self._send(self._topic("availability"), "offline")

    def close(self, seconds: float | None) -> str | None:
        """Wait so long for the broker to take that. Returns a sentence if it lacks the last states."""
        is_connected = self._client.is_connected()
        with suppress(RuntimeError):  # it is not connected
            self._last_word.wait_for_publish(PATIENCE_SECONDS if seconds is None else seconds)
        self._client.disconnect()  # which ends its thread. Waiting for that could take seconds
        if is_connected or not self._latest:
            return None
        return f"The last states could not be sent to the broker {self._address.shown}."

    def _connected(self, client: Any, _: Any, __: Any, reason: Any, ___: Any) -> None:
        if reason.is_failure:
            return self._fail(f"it answered {reason}")
        if self._trouble:
            log.info("The broker %s is back.", self._address.shown)
        self._trouble = ""
        client.subscribe(STATUS)
        self._send_all()
        return self._has_tried.set()

    def _heard(self, _: Any, __: Any, message: Any) -> None:
        if message.payload == b"online":
            self._send_all()

    def _fail(self, trouble: str) -> None:
        if trouble != self._trouble:
            log.warning("Warning: The broker %s is tried until it works, but %s.", self._address.shown, trouble)
        self._trouble = trouble
        self._has_tried.set()

    def _send_all(self) -> None:
        with self._lock:
            self._send(f"homeassistant/device/{self._id}/config", json.dumps(self._discovery(), ensure_ascii=False))
            for sensor in self._ids:
                self._send_state(sensor)
            self._send(self._topic("availability"), "online")

    def _send_state(self, sensor: Sensor) -> None:
        change, state = self._latest.get(sensor), NOT_KNOWN
        if change and change.option is not None:
            state = ("ON", "OFF")[change.option] if sensor.is_statement else _as_state(change.state)
        self._send(self._topic(self._ids[sensor], "attributes"), json.dumps(change.to_dict() if change else {}))
        self._send(self._topic(self._ids[sensor], "state"), state)

    def _discovery(self) -> dict[str, Any]:
        components = {}
        for sensor, own in self._ids.items():
            kind: dict[str, Any] = {"p": "binary_sensor"}
            if not sensor.is_statement:
                options = [_as_state(str(name)) for name in option_names(sensor.question)]
                kind = {"p": "sensor", "device_class": "enum", "options": options}
            components[own] = kind | {
                "name": sensor.title,
                "unique_id": f"{self._id}_{own}",
                "state_topic": self._topic(own, "state"),
                "json_attributes_topic": self._topic(own, "attributes"),
            }
        return {
            "dev": {"ids": self._id, "name": self._name, "mf": "JevLens"},
            "o": {"name": "JevLens"},
            "cmps": components,
            "availability_topic": self._topic("availability"),
        }

    def _topic(self, *levels: str) -> str:
        return "/".join(["jevlens", self._id, *levels])

    def _send(self, topic: str, text: str) -> Any:
        return self._client.publish(topic, text.encode(errors="backslashreplace"), retain=True)


def broker_at(address: str) -> Address:
    return Address.parse(address, Message("The broker"), ("mqtt", "mqtts"))


def _as_state(option: str) -> str:
    return f"({option})" if option in RESERVED else option
