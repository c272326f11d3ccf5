"""Three cameras for a week on a simulated clock, while everything around them fails now and then."""

import random
import re
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import paho.mqtt.client
import pytest

from engine import InputError, ModelError
from engine.exports import alerts
from engine.exports.camera_record import CameraRecord
from engine.exports.reporting import ReportedCamera
from engine.jobs.watch import watch
from engine.jobs.watch.camera import Camera
from engine.media.cameras.live import Lost
from engine.media.cameras.shots import Shot
from engine.media.cameras.sources import Source
from engine.protocol import Asked
from engine.protocol.compose import read_questions
from engine.store.database import Database
from tests.support.cameras import DOOR, SeesRed, Yard

MINUTE, HOUR, WEEK = 60, 3600, 7 * 86_400
EVERY, HOLD = 2 * MINUTE, 4 * MINUTE
START = datetime(2027, 1, 4, tzinfo=UTC)
FRAMES = {
    is_open: [Yard(*[(0, 9)] * is_open, size=(48, 32), thing=(20, 12, 8), clock=False)(step) for step in range(2)]
    for is_open in (False, True)
}


def spans(chance, lengths, gaps):
    found, at = [], 0
    while (at := at + chance.uniform(*gaps)) < WEEK - 12 * HOUR:
        found.append((at, at := at + chance.uniform(*lengths)))
    return found


def is_within(some, second):
    return any(start <= second < end for start, end in some)


class World:
    """It stands in for the clock, the model, the receiver and the broker's client."""

    name = identity = "the receiver"

    def __init__(self, seed):
        chance, self.second = random.Random(seed), 0
        # An event, and the calm after it, outlast any blindness, so that each can be seen. A flicker is under the hold.
        self.events = {name: spans(chance, (2 * HOUR, 3 * HOUR), (2 * HOUR, 9 * HOUR)) for name in "ABC"}
        self.flickers = {name: spans(chance, (MINUTE, EVERY), (3 * HOUR, 9 * HOUR)) for name in "ABC"}
        self.outages = {what: spans(chance, (MINUTE, 25 * MINUTE), (3 * HOUR, 20 * HOUR)) for what in (*"ABC", "model")}
        self.outages |= {
            what: spans(chance, (MINUTE, 11 * HOUR), (5 * HOUR, 30 * HOUR)) for what in ("receiver", "broker")
        }
        self.restarts = spans(chance, (0, 15 * MINUTE), (3 * HOUR, 20 * HOUR))
        self.alerts, self.retained, self.clients = {name: [] for name in "ABC"}, {}, []

    def is_down(self, what):
        return is_within(self.outages[what], self.second)

    def send(self, alert):
        if self.is_down("receiver"):
            return "is down"
        return self.alerts[alert.change.name].append(alert.text())

    def client(self, _):
        def publish(topic, payload, retain):
            if client.is_connected:
                self.retained[topic] = payload.decode()

        idle = dict.fromkeys(["will_set", "reconnect_delay_set", "subscribe"], lambda *_, **__: None)
        self.clients.append(client := SimpleNamespace(is_connected=False, publish=publish, **idle))
        return client

    def pump(self, listeners):
        client = self.clients[-1]
        was_connected, client.is_connected = client.is_connected, not self.is_down("broker")
        if not client.is_connected:
            self.retained.clear()
        elif not was_connected:
            client.on_connect(client, None, None, SimpleNamespace(is_failure=False), None)
        while listeners[0].send_next():
            pass


@pytest.mark.parametrize("seed", [0])
def test_each_true_event_is_alerted_once_in_order_and_no_other(seed, monkeypatch):
    class Model(SeesRed):
        def decide(self, request):
            if world.is_down("model"):
                raise (ModelError if world.second // HOUR % 2 else InputError)("It fails.")
            self.asked.clear()
            return super().decide(request)

    def run(name, start, end):
        def shots():
            for world.second in range(int(start), int(end), EVERY):
                world.pump(one.listeners)
                if one.listeners[1]._latest and not world.is_down("broker"):
                    state = {0: "ON", 1: "OFF", None: "None"}[one.watch.sensors[0].option]
                    assert [said for topic, said in world.retained.items() if topic.endswith("/state")] == [state]
                is_open = is_within(world.events[name], world.second) != is_within(world.flickers[name], world.second)
                frame = FRAMES[is_open][world.second // EVERY % 2]
                yield Lost(world.second - start) if world.is_down(name) else Shot(frame, world.second - start)

        camera = Camera.asking(Source(name, name, True, shots), Asked("", read_questions(DOOR)), HOLD, ["address"])
        one = ReportedCamera(Model(), replace(camera, frozen_seconds=HOUR), record)
        one.add_receiver("address", world)
        one.add_broker("mqtt://127.0.0.1:9", ExitStack())
        for change in one.watch.changes():
            one.report(change)

    world, record = World(seed), CameraRecord(Database())
    monkeypatch.setattr(paho.mqtt.client, "Client", world.client)
    monkeypatch.setattr(alerts, "time", SimpleNamespace(monotonic=lambda: world.second))
    monkeypatch.setattr(watch, "now", lambda: START + timedelta(seconds=world.second))
    starts, ends = [0, *(end for _, end in world.restarts)], [*(start for start, _ in world.restarts), WEEK]
    for name, events in world.events.items():
        world.retained.clear()
        for start, end in zip(starts, ends, strict=True):
            run(name, start, end)
        alerted = [second for text in world.alerts[name] for second in events_in(text)]
        assert len(alerted) == len(events) > 15
        assert all(start <= second < end for second, (start, end) in zip(alerted, events, strict=True))
    everything = " ".join(text for texts in world.alerts.values() for text in texts)
    assert all(said in everything for said in ("could not be sent", "model does not answer", "view is lost"))


def events_in(text):
    """Return the seconds of the new events that an alert tells of, in order."""
    stamp = r"(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)"
    found = re.findall(rf"At {stamp} it was yes", text)
    found += re.findall(rf": yes, at {stamp}", text)
    return [(datetime.fromisoformat(one).replace(tzinfo=UTC) - START).total_seconds() for one in found]
