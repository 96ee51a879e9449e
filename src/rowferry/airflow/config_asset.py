"""Gives a config's asset an event when the last of its DAGs has loaded.

A DAG that waits for all the tables' assets cannot tell that: after one failed day or manual run, it would keep starting
on one table's event of the day before. So each load notes how far its DAG has come, in the asset's state store.
"""

import logging
import random
import time
from collections import Counter
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

from airflow.sdk import Asset, AssetAlias, Context
from pydantic import BaseModel

from rowferry.airflow.base import Configured
from rowferry.airflow.runs import interval_of
from rowferry.airflow_client.ids import CONFIG_ASSETS
from rowferry.config import Config
from rowferry.model.schedule import latest_tick
from rowferry.model.window import BEGINNING
from rowferry.names import slug

log = logging.getLogger(__name__)

_LAST_EVENT = "last_event"
_SECONDS_FOR_A_RIVAL = 1


class _Event(BaseModel):
    number: int = 0
    as_of: datetime = BEGINNING
    run: str = ""  # the one that gives it
    counts: dict[str, int] = {}


class _Progress(BaseModel):
    reached: datetime = BEGINNING  # the latest time for which the DAG has loaded
    after_event: int = -1  # the number of the event that its last load followed
    counts: dict[str, int] = {}  # since that event


def config_asset(config: Config) -> Asset:
    return Asset(CONFIG_ASSETS + quote(config.name))


def config_outlet(config: Config) -> AssetAlias:
    return AssetAlias(f"rowferry all of {slug(config.name)}")


def note_load(context: Context, configured: Configured, counts: Mapping[str, int]) -> None:
    config, run = configured.config, context["dag_run"]
    store, own_run = context["asset_state_store"][config_asset(config)], f"{run.dag_id}/{run.run_id}"
    last, own = _last_event(store), _progress(store, run.dag_id)
    interval = interval_of(context, configured)
    reached = interval.end if interval and interval.end <= datetime.now(UTC) else run.run_after
    earlier = own.counts if own.after_event == last.number else {}
    own = _Progress(reached=max(own.reached, reached), after_event=last.number, counts=_sum(earlier, counts))
    store.set(_key(run.dag_id), own.model_dump(mode="json"))  # before reading, so that one of two rivals sees both
    if event := _next_event(store, configured, last, run.dag_id, own):
        last = _claimed(store, event.model_copy(update={"run": own_run}), has_rivals=len(configured.schedules) > 1)
    if last.run == own_run:  # also on a retry, since Airflow takes no event from an attempt that fails
        log.info("All tables of %s have loaded, so %s gets an event.", config.name, config_asset(config).uri)
        extra: dict[str, Any] = {"as_of": last.as_of.astimezone(UTC).isoformat(), **last.counts}
        context["outlet_events"][config_outlet(config)].add(config_asset(config), extra)


def _next_event(store: Any, configured: Configured, last: _Event, own_id: str, own: _Progress) -> _Event | None:
    """The DAGs on the config's schedule must all have loaded again. The others must only be up to date."""
    config, schedules = configured.config, configured.schedules
    scheduled = [id for id, each in schedules.items() if each] or list(schedules)
    leading = [id for id in scheduled if schedules[id] == config.table_defaults.schedule] or scheduled

    def tick(dag_id: str, moment: datetime) -> datetime:
        schedule = schedules[dag_id]
        return latest_tick(schedule, config.zone, moment) if schedule and moment > BEGINNING else BEGINNING

    found = {own_id: own}
    for dag_id in random.sample(leading, len(leading)):  # in any fixed order, each of 500 loads could read most
        each = found[dag_id] = found.get(dag_id) or _progress(store, dag_id)
        if each.after_event != last.number and tick(dag_id, each.reached) <= last.as_of:
            _log_wait_for(dag_id, config)
            return None
    as_of = min(found[dag_id].reached for dag_id in leading)
    due = own.reached if own_id in leading else as_of
    found |= {dag_id: _progress(store, dag_id) for dag_id in schedules.keys() - found.keys()}
    if behind := [dag_id for dag_id in scheduled if found[dag_id].reached < tick(dag_id, due)]:
        _log_wait_for(behind[0], config)
        return None
    counts = _sum(*(each.counts for each in found.values() if each.after_event == last.number))
    return _Event(number=last.number + 1, as_of=as_of, counts=counts)


def _claimed(store: Any, event: _Event, *, has_rivals: bool) -> _Event:
    """Returns the event that stands. The store has no locks, so of two loads that end together the later wins."""
    if (rival := _last_event(store)).number >= event.number and rival.as_of >= event.as_of:
        return rival
    store.set(_LAST_EVENT, event.model_dump(mode="json"))
    time.sleep(_SECONDS_FOR_A_RIVAL if has_rivals else 0)
    return _last_event(store)


def _log_wait_for(dag_id: str, config: Config) -> None:
    log.info("%s gets no event yet, since %s is still to load.", config_asset(config).uri, dag_id)


def _last_event(store: Any) -> _Event:
    return _Event.model_validate(store.get(_LAST_EVENT, {}))


def _progress(store: Any, dag_id: str) -> _Progress:
    return _Progress.model_validate(store.get(_key(dag_id), {}))


def _key(dag_id: str) -> str:
    return f"progress_of_{slug(dag_id)}"


def _sum(*counts: Mapping[str, int]) -> dict[str, int]:
    total = Counter[str]()
    for each in counts:
        total.update(each)
    return dict(total)
