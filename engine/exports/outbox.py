"""Which alerts one receiver is owed about one camera. It has no thread and no clock, and outlasts a restart."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ..jobs.watch.sensors import NO, YES, Change, Sensor

LOST_SECONDS = 300.0  # for which a state is unknown before that is worth an alert
STALE_SECONDS, MOST_WAITING = 10.0, 2  # beyond either, a live sensor's alerts become one about its present state
MOST_LISTED = 10  # of the alerts that were missed
PICTURE_SIDE = 1920

Event = tuple[str, str]  # when, and the state


class Alert(NamedTuple):
    change: Change  # without its picture
    jpeg: bytes | None
    made_at: float
    is_news: bool = True  # or else it only says how things stand now
    is_back: bool = False  # after an alert that the state was unknown
    missed: Sequence[Event] = ()
    unlisted: int = 0  # how many more were missed

    @classmethod
    def of(cls, change: Change, now: float) -> "Alert":
        """Return the alert for a change. Only the region that was asked about leaves the machine."""
        jpeg = io.BytesIO()
        if change.picture:
            picture = change.picture.crop(change.region and change.region.corners)
            picture.thumbnail((PICTURE_SIDE, PICTURE_SIDE))
            picture.save(jpeg, "JPEG", quality=88, comment=change.stamp)
        return cls(replace(change, picture=None), jpeg.getvalue() or None, now)

    @property
    def events(self) -> list[Event]:
        return [*self.missed, *([(self.change.when, self.change.state)] if self.is_news else [])]

    def text(self) -> str:
        change = self.change
        source = "You labelled a frame like this" if change.is_by_label else f"The model gives it {change.p or 0:.0%}"
        is_old = not self.is_news and change.sensor.is_statement and change.option == YES
        state = f"still {change.state}" if is_old else change.state
        parts = [
            f"{change.sensor.title}: {state}, at {change.when}.",
            f"{change.cause if change.p is None else source}.",
        ]
        parts += ["It is being watched again."] * self.is_back
        parts += [f"At {when} it was {state}, which could not be sent then." for when, state in self.missed]
        return " ".join(parts + [f"Nor could {self.unlisted:,} later alerts."] * bool(self.unlisted))


@dataclass
class Account:
    """How things stand between one sensor and the receiver."""

    known: int | None = None  # the last known state, once the receiver has all that waits
    is_lost: bool = False  # it is told that the state is unknown
    latest: Change | None = None  # that the receiver could be told of, which a short loss is not
    loss: tuple[float, Change] | None = None  # with when it is due
    waiting: list[Alert] = field(default_factory=list)
    missed: list[Event] = field(default_factory=list)  # this and the next are from before a restart
    unlisted: int = 0
    has_failed: bool = False


class Outbox:
    """An alert is due when a statement comes to hold, when another question's answer changes, and for a long loss."""

    def __init__(self, sensors: Sequence[Sensor]) -> None:
        self._accounts = {sensor: Account() for sensor in sensors}

    def __contains__(self, sensor: Sensor) -> bool:
        return sensor in self._accounts

    @property
    def is_owing(self) -> bool:
        return any(account.waiting or account.missed for account in self._accounts.values())

    def saved(self, sensor: Sensor) -> dict[str, Any]:
        """Return what `restore` needs after a restart."""
        account = self._accounts[sensor]
        missed, unlisted = _owed(account, account.waiting)
        return {"known": account.known, "is_lost": account.is_lost, "missed": missed, "unlisted": unlisted}

    def restore(self, sensor: Sensor, saved: dict[str, Any]) -> None:
        self._accounts[sensor] = Account(**saved)

    def tell(self, change: Change, now: float) -> None:
        account = self._accounts[change.sensor]
        if change.option is None:
            account.loss = account.loss[0] if account.loss else now + LOST_SECONDS, change
        else:
            account.loss = None
            self._take(account, change, now)

    def next(self, now: float) -> Alert | None:
        """Return the oldest alert to send. It stays here until `sent`."""
        for account in self._accounts.values():
            if account.loss and now >= account.loss[0]:
                self._take(account, account.loss[1], now)
                account.loss = None
            if account.waiting and _is_behind(account, now):
                _sum_up(account)
        return min(
            (one.waiting[0] for one in self._accounts.values() if one.waiting),
            key=lambda one: one.made_at,
            default=None,
        )

    def sent(self, alert: Alert) -> None:
        account = self._accounts[alert.change.sensor]
        account.waiting.pop(0)
        account.has_failed = False

    def failed(self) -> None:
        for account in self._accounts.values():
            account.has_failed = bool(account.waiting)

    def _take(self, account: Account, change: Change, now: float) -> None:
        is_news = _is_news(account, change)
        is_back = account.is_lost and change.option is not None
        if is_news or is_back or account.missed:
            alert = Alert.of(change, now)._replace(is_news=is_news, is_back=is_back)
            account.waiting.append(alert._replace(missed=account.missed, unlisted=account.unlisted))
            account.missed, account.unlisted = [], 0
        account.latest = change
        account.is_lost = change.option is None
        account.known = account.known if account.is_lost else change.option


def _is_news(account: Account, change: Change) -> bool:
    if change.option is None:
        return not account.is_lost
    if change.sensor.is_statement:
        return change.option not in (account.known, NO)
    return account.known not in (None, change.option)


def _is_behind(account: Account, now: float) -> bool:
    """A recording's alerts come faster than life, and each is wanted however late."""
    first = account.waiting[0]
    is_slow = len(account.waiting) > MOST_WAITING or now > first.made_at + STALE_SECONDS
    return account.has_failed or (first.change.is_live and is_slow)


def _sum_up(account: Account) -> None:
    """Put one alert about the present state in place of those that wait. It lists the others."""
    assert account.latest
    *earlier, last = account.waiting
    if (last.change.second, last.change.option) != (account.latest.second, account.latest.option):
        earlier.append(last)
        last = Alert.of(account.latest, last.made_at)._replace(is_news=False)
    missed, unlisted = _owed(account, [*earlier, last._replace(is_news=False)])
    is_back = last.change.option is not None and any(alert.is_back for alert in account.waiting)
    account.waiting = [
        last._replace(made_at=account.waiting[0].made_at, is_back=is_back, missed=missed, unlisted=unlisted)
    ]


def _owed(account: Account, alerts: Sequence[Alert]) -> tuple[list[Event], int]:
    """Return the first events that the receiver has not heard of, and how many more there are."""
    events = [*account.missed, *(event for alert in alerts for event in alert.events)]
    unlisted = account.unlisted + sum(alert.unlisted for alert in alerts)
    return events[:MOST_LISTED], unlisted + len(events[MOST_LISTED:])
