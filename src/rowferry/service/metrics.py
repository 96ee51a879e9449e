"""The service's figures, for Prometheus. They come from memory, so a scrape asks no server."""

from collections import Counter as Tally
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import get_args

from more_itertools import map_reduce
from prometheus_client import CollectorRegistry, Counter, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from rowferry.load.result import Result
from rowferry.service.health import Health
from rowferry.status.state import State

_LABELS = ("schema", "table")
_COUNTED = {
    "loads": ("Loads that have ended well.", lambda result: result.outcome == "loaded"),
    "failures": ("Tries that have failed.", lambda result: result.outcome == "failed"),
    "rows_written": ("Rows inserted or updated.", lambda result: result.rows_written),
    "rows_deleted": ("Rows archived, flagged or removed.", lambda result: result.rows_gone),
}


class Metrics(Collector):
    """Many sources of one table are summed, or give their worst. `flags` returns gauges of the whole service."""

    def __init__(self, health: Health, flags: Callable[[], Mapping[tuple[str, str], bool]]) -> None:
        self._health, self._flags, self.registry = health, flags, CollectorRegistry()
        self._counters = {
            name: Counter(f"rowferry_{name}", help, _LABELS, registry=self.registry)
            for name, (help, _) in _COUNTED.items()
        }
        ProcessCollector(registry=self.registry)
        self.registry.register(self)

    def count(self, results: Sequence[Result]) -> None:
        schema = self._health.config.target.schema_name
        for result in results:
            for name, (_, amount) in _COUNTED.items():
                self._counters[name].labels(schema, result.target.removeprefix(f"{schema}.")).inc(amount(result))

    def collect(self) -> Iterator[GaugeMetricFamily]:
        config, expiries = self._health.config, self._health.log_expiries
        lags = _gauge("lag_seconds", "How long ago the table was last known to be current.", _LABELS)
        states = _gauge("state", "How many of the table's sources are in this state.", (*_LABELS, "state"))
        expiring = _gauge("log_expires_at_seconds", "When MySQL may purge the log that a stopped table needs.", _LABELS)
        for table, own in map_reduce(self._health.conditions(), lambda each: each.known.table.target).items():
            labels, tally = [config.target.schema_name, table], Tally(each.state for each in own)
            for state in get_args(State):
                states.add_metric([*labels, state], tally[state])
            if known := [each.lag_seconds for each in own if each.lag_seconds is not None and not each.known.unread]:
                lags.add_metric(labels, max(known))
            if times := [at for each in own if (at := expiries.get(each.known.table.id))]:
                expiring.add_metric(labels, min(times).timestamp())
        yield from (lags, states, expiring)
        yield GaugeMetricFamily("rowferry_max_lag_seconds", "The config's max_lag.", config.max_lag.total_seconds())
        for (name, help), is_set in self._flags().items():
            yield GaugeMetricFamily(f"rowferry_{name}", help, int(is_set))


def _gauge(name: str, help: str, labels: Sequence[str]) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"rowferry_{name}", help, labels=labels)
