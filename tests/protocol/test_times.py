"""Durations and places in a video."""

import math
from datetime import timedelta

import pytest

from engine import InputError
from engine.protocol.times import seconds_in

TYPED = {
    40: ["40", "0:40", "0：40", "００：４０", " 40 s ", "40S", "40秒", "40 seconds", "0:00:40", "0:40s", 40, 40.0],
    0.5: ["0.5", ".5", "0,5", "5e-1", "500ms", "0．5s", timedelta(milliseconds=500)],
    90: ["1:30", "1m30s", "1 min 30 sec", "1.5m", "1分30秒"],
    5400: ["1h30m", "1:30:00", "90 minutes", "1小时30分钟"],
}


@pytest.mark.parametrize(("given", "seconds"), [(one, seconds) for seconds, own in TYPED.items() for one in own])
def test_a_time_is_read_as_people_type_it(given, seconds):
    assert seconds_in(given, "--every") == seconds


@pytest.mark.parametrize(
    "given", ["", "two", "-1", "1,000", "1m30", "5 miles", "nan", "1::2", -1, math.inf, True, None]
)
def test_anything_else_is_refused_by_the_fields_name(given):
    with pytest.raises(InputError, match="--every takes a time such as"):
        seconds_in(given, "--every")
