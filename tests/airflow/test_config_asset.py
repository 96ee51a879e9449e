"""When a config's asset gets its event. The order of loads is played here against a state store in memory."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from rowferry.airflow import config_asset
from rowferry.airflow.factory import build_dags
from rowferry.config import Config

SYSTEMS = {"source": {"database": "d"}, "staging": {"bucket": "bucket"}, "target": {"schema": "s"}}


class Store(dict):
    set = dict.__setitem__


class Loads:
    def __init__(self, tables, **top):
        dags = build_dags(Config.model_validate({"name": "c", **SYSTEMS, "tables": tables, **top}))
        self.configured = {dag.dag_id[2:]: dag.task_dict["load"].configured for dag in dags}
        self.store, self.events = Store(), []

    def load(self, table, day, time="00:00", *, by_hand=False):
        """A run that is due, or is triggered with no date, on that day of January. True if it gave the event."""
        due = datetime.fromisoformat(f"2026-01-{day:02}T{time}").replace(tzinfo=UTC)
        start = None if by_hand else due - timedelta(minutes=1)
        run = SimpleNamespace(dag_id=f"c.{table}", run_id=str(due), run_after=due, logical_date=start)
        run.data_interval_start, run.data_interval_end = start, due
        outlet = Mock()
        context = {"asset_state_store": defaultdict(lambda: self.store), "outlet_events": defaultdict(lambda: outlet)}
        config_asset.note_load(context | {"dag_run": run}, self.configured[table], {"rows_new": 1})
        self.events += [call.args[1] for call in outlet.add.call_args_list]
        return outlet.add.called

    def emitters(self, tables, *when, **how):
        return "".join(table for table in tables if self.load(table, *when, **how))


@pytest.fixture(autouse=True)
def no_pause(monkeypatch):
    monkeypatch.setattr(config_asset, "time", Mock())


@pytest.fixture
def daily():
    loads = Loads(dict.fromkeys("abc"))
    assert loads.emitters("abc", 2) == "c"
    return loads


def test_the_last_load_of_each_day_gives_the_event_with_the_counts_of_all(daily):
    assert daily.emitters("cab", 3) == "b"
    assert daily.events == [{"as_of": f"2026-01-0{day}T00:00:00+00:00", "rows_new": 3} for day in (2, 3)]


def test_a_manual_run_does_not_stand_in_for_the_next_day(daily):
    assert not daily.load("a", 2, "12:00", by_hand=True)
    assert [daily.emitters("bca", day) for day in (3, 4)] == ["a", "a"]
    assert daily.events[1]["rows_new"] == 4


def test_a_failed_day_does_not_shift_the_later_ones(daily):
    assert daily.emitters("ab", 3) == ""
    assert [daily.emitters("cab", day) for day in (4, 5)] == ["b", "b"]


def test_a_table_that_catches_up_gives_an_event_for_each_day(daily):
    assert daily.emitters("ab", 3) + daily.emitters("ab", 4) == ""
    assert daily.load("c", 3) and daily.load("c", 4)


def test_loading_all_again_by_hand_gives_another_event(daily):
    assert daily.emitters("abc", 2, "12:00", by_hand=True) == "c"
    assert not daily.load("b", 2, "13:00", by_hand=True)


def test_tables_with_their_own_schedule_need_only_be_up_to_date():
    schedules = {"a": "@daily", "f": "*/5 * * * *", "w": "0 0 * * 0", "m": None}  # 4 January is a Sunday
    loads = Loads({name: {"schedule": each} for name, each in schedules.items()})
    assert loads.emitters("waf", 4) == "f"
    assert loads.emitters("f", 4, "00:05") + loads.emitters("f", 4, "23:55") == ""
    assert loads.emitters("af", 5) == "f"
    assert loads.emitters("fa", 11) == "" and loads.load("w", 11)


def test_with_no_schedule_every_table_must_have_loaded_again():
    loads = Loads(dict.fromkeys("ab"), schedule=None)
    assert loads.emitters("aab", 2, by_hand=True) == "b"
    assert loads.emitters("bba", 3, by_hand=True) == "a"


def test_a_retry_gives_the_event_that_its_failed_attempt_could_not(daily):
    assert daily.load("c", 2) and daily.events[0] == daily.events[1]


def test_of_two_loads_that_end_together_one_gives_the_event(daily, monkeypatch):
    daily.load("a", 3)
    get, pending = daily.store.get, ["c"]

    def letting_the_rival_in(key, default):
        if key.startswith(("progress_of_c_a", "progress_of_c_c")) and pending:
            daily.load(pending.pop(), 3)
        return get(key, default)

    monkeypatch.setattr(daily.store, "get", letting_the_rival_in)
    daily.load("b", 3)
    assert not pending and len(daily.events) == 2
