import pytest
from msgspec.structs import replace

from scanner.history.speed import Speed, expected_speed, measured_speeds, roughly
from tests.support.conversations import AGENT
from tests.support.reports import sample_events
from tests.support.screen import store


def test_speeds_come_from_local_scans_only():
    store(*sample_events())
    start, events = sample_events(scan_id="20261226-100000-aaaa", source="served")
    store(replace(start, settings=replace(start.settings, endpoint="http://localhost/v1")), events)
    assert measured_speeds() == [Speed("acme/tiny", 144_811_072, (1200 + 3400) / 41.5)]


def test_a_model_is_judged_by_its_own_scan_or_else_by_the_nearest_in_size():
    speeds = [Speed("small", 100, 200.0), Speed("large", 4000, 10.0)]
    assert expected_speed(speeds, "small", None) == (200, "times from this model's last scan")
    speed, basis = expected_speed(speeds, "other", 8000)
    assert speed == 5
    assert "guessed" in basis


def test_there_is_no_time_with_nothing_to_go_by():
    assert expected_speed([], "any", 100)[0] is None
    assert expected_speed([Speed("small", 100, 200.0)], "other", None)[0] is None


@pytest.mark.parametrize(("seconds", "words"), [(0.2, "1 s"), (200, "3 min"), (9000, "2.5 h")])
def test_times_are_rough(seconds, words):
    assert roughly(seconds) == words


@pytest.mark.parametrize("unusual", [{"triggers": ("ripe",)}, {"context": AGENT}])
def test_a_try_or_a_scan_in_a_context_gives_no_speed(unusual):
    start, events = sample_events()
    store(replace(start, settings=replace(start.settings, **unusual)), events)
    assert measured_speeds() == []
