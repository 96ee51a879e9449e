"""Runs the jobs of the last good config while no other follower does, and raises the alerts."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import ExitStack, closing, suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from rowferry import extras, garbage, waiting
from rowferry.airflow_client.addresses import address_of
from rowferry.airflow_client.connections import AirflowConnections
from rowferry.config import Config
from rowferry.errors import ConfigError
from rowferry.folding import some_of
from rowferry.load.result import Result
from rowferry.names import digest
from rowferry.run.follow import check_can_follow
from rowferry.service.alarms import Alarms
from rowferry.service.config_file import ConfigFile
from rowferry.service.endpoints import Address, serving
from rowferry.service.expiry import ExpiryJob
from rowferry.service.following import FollowingJob
from rowferry.service.health import Health, Trouble
from rowferry.service.heartbeat import HeartbeatJob
from rowferry.service.job import Asked, Job, Shift
from rowferry.service.leadership import Leadership
from rowferry.service.metrics import Metrics
from rowferry.service.scheduled_loads import ScheduledLoads
from rowferry.service.scheduled_verifications import ScheduledVerifications
from rowferry.service.unread import UnreadTables
from rowferry.status.state import is_sound

log = logging.getLogger(__name__)

LONGEST_SILENCE_SECONDS = 120  # of the main loop, which waits for the jobs to stop after an edit
_SECONDS_BETWEEN_LOOKS = 0.25
_SECONDS_BETWEEN_RELEASES = 20
_MOST_REASONS = 100


class Service:
    """`is_stopped` and `is_to_reload` are plain flags, which a signal handler can set without a lock."""

    def __init__(
        self, path: Path, asked: Asked, connections: AirflowConnections, report: Callable[[list[Result]], None]
    ) -> None:
        self.is_stopped = self.is_to_reload = False
        self._asked, self._report = asked, report
        self._file = ConfigFile(path, partial(_check, asked))
        self._connections, self._health, self._alarms = connections, Health(self.config), Alarms()
        self._leadership: Leadership | None = None
        self._shift: Shift | None = None
        self._jobs: dict[Job, Future[None]] = {}
        self._is_standby, self._is_starting, self._seen_at = False, True, time.monotonic()
        self._metrics = Metrics(self._health, self._flags)

    @property
    def config(self) -> Config:
        return self._file.config

    def run(self, address: Address | None) -> None:
        """Raises only for a lasting fault that it meets as it starts."""
        with ExitStack() as stack:
            stack.enter_context(closing(self._alarms))
            if address:
                probes = {"/healthz": self._is_healthy, "/livez": self._is_alive}
                port = stack.enter_context(serving(address, probes, self._metrics.registry))
                log.info("Serving /healthz, /livez and /metrics on %s, port %s.", address[0], port)
            log.info("Following %s with rowferry %s. Stop with Ctrl-C.", self._file.path, version("rowferry"))
            stack.callback(self._resign)
            stack.callback(self._end_shift)
            released_at = time.monotonic()
            while not self.is_stopped:
                self._look()
                self._seen_at = time.monotonic()
                if self._seen_at - released_at > _SECONDS_BETWEEN_RELEASES:
                    released_at = self._seen_at
                    garbage.release()
                time.sleep(_SECONDS_BETWEEN_LOOKS)
        log.info("Stopped.")

    def _look(self) -> None:
        is_asked, self.is_to_reload = self.is_to_reload, False
        if self._file.look(is_asked=is_asked):
            self._reload(afresh=is_asked)
        self._leadership = self._leadership or Leadership(self._connections, *self._lock())
        if self._leadership.is_leading and not self._shift:
            self._begin_shift()
        elif self._leadership.is_leading is False and not self._is_standby:
            self._stand_by()
        for job, running in self._jobs.items():
            if job.refusal and self._is_starting:
                raise job.refusal
            if running.done():
                running.result()
        if self._shift:
            self._alarms.note(self.config, self._troubles())

    def _reload(self, *, afresh: bool) -> None:
        if mistake := self._mistake():
            log.error("%s", mistake)
        if not (afresh or self.config != self._health.config):
            return
        log.info("Reloading %s.", "the connections" if self._file.mistake else self._file.path)
        self._end_shift()
        if self.config.target != self._health.config.target:
            self._health.hand_over(self.config, ())
        self._is_starting, self._health.config = False, self.config
        self._connections.forget()
        if afresh:
            self._connections.forget_refusals()
            self._connections.forget_aws_keys()
        if self._leadership and (self._leadership.conn_ids, self._leadership.name) != self._lock():
            self._resign()

    def _lock(self) -> tuple[tuple[str, ...], str]:
        """Followers that differ in any of this do different work."""
        config, warehouse = self.config, None
        with suppress(Exception):  # a secrets backend may be down, and the jobs report that
            warehouse = address_of(config.target.conn_id)
        staging, asked = config.staging, self._asked
        work = config.name, config.target.schema_name, staging.bucket, staging.prefix, asked.tables, asked.sources
        return tuple(config.source.conn_ids), f"rowferry:{digest(work, warehouse and warehouse.host, length=32)}"

    def _begin_shift(self) -> None:
        if self._is_standby:
            log.info("The other follower has gone, so this one takes over.")
        self._is_standby, stop = False, threading.Event()
        shift = Shift(self.config, self._asked, self._connections, self._health, self._alarms, self._note, stop)
        jobs = list(_jobs_of(shift))
        self._health.hand_over(self.config, (job.name for job in jobs))
        self._shift, self._jobs = shift, {job: waiting.start(job.run) for job in jobs}
        if left := [each.label for each in self.config.entries if each.wait_for and not each.follows_log]:
            log.info("Only Airflow can load a table that has `wait_for`, so it is left to load %s.", some_of(left))

    def _stand_by(self) -> None:
        log.info("Another follower is at work on this config, so this one is its standby.")
        self._end_shift()
        self._is_standby, self._is_starting = True, False
        self._health.hand_over(self.config, ())
        self._alarms.forget()

    def _end_shift(self) -> None:
        if self._shift:
            self._shift.stop.set()
        for running in self._jobs.values():
            running.exception()
        self._shift, self._jobs = None, {}

    def _resign(self) -> None:
        if self._leadership:
            self._leadership.close()
        self._leadership = None

    def _note(self, results: list[Result]) -> None:
        self._metrics.count(results)
        self._report(results)

    def _mistake(self) -> str | None:
        return f"The last good config goes on. {error.shareable}" if (error := self._file.mistake) else None

    def _troubles(self) -> dict[object, Trouble]:
        own: dict[object, Trouble] = (
            {self._file: Trouble("its file", "broken", why)} if (why := self._mistake()) else {}
        )
        return self._health.troubles() | own

    def _flags(self) -> dict[tuple[str, str], bool]:
        return {
            ("standby", "Whether another follower does the work."): self._is_standby,
            ("config_broken", "Whether an edit was refused, and the last good config goes on."): bool(self._mistake()),
        }

    def _is_alive(self) -> tuple[bool, Mapping[str, Any]]:
        is_alive = time.monotonic() - self._seen_at < LONGEST_SILENCE_SECONDS
        return is_alive, {"alive": is_alive}

    def _is_healthy(self) -> tuple[bool, Mapping[str, Any]]:
        conditions = self._health.conditions()
        reasons = [
            {"target": each.name, "source": each.known.table.source, "state": each.state, "reason": each.reason}
            for each in conditions
            if not is_sound(each.state)
        ]
        role = "standby" if self._is_standby else "active" if self._shift or conditions else "starting"
        if self._is_standby and self._leadership and self._leadership.is_blind:
            role = "standby, and cannot reach MySQL to see whether another is at work"
        is_well = role in ("active", "standby") and not reasons and self._is_alive()[0]
        details = {"role": role, "tables": Counter(each.state for each in conditions), "config": self._mistake()}
        return is_well, {"ok": is_well, **details, "reasons": reasons[:_MOST_REASONS]}


def _jobs_of(shift: Shift) -> Iterator[Job]:
    entries = [each for each in shift.config.entries if not each.paused]
    if shift.config.patterns or len(entries) < len(shift.config.entries):
        yield UnreadTables(shift)
    if any(each.follows_log for each in shift.config.entries):
        yield from (FollowingJob(shift), ExpiryJob(shift), HeartbeatJob(shift))
    for schedule in dict.fromkeys(each.schedule for each in entries if not each.follows_log):
        yield from [ScheduledLoads(shift, schedule)] if schedule else ()
    for schedule in dict.fromkeys(each.repair_schedule for each in entries):
        yield from [ScheduledVerifications(shift, schedule)] if schedule else ()


def _check(asked: Asked, config: Config) -> None:
    """Refuses what can be seen without a server."""
    if config.alerts.slack_conn_id:
        extras.require("slack", "alerts.slack_conn_id")
    if not any(each.follows_log or each.schedule for each in config.entries):
        raise ConfigError("No table is in mode `binlog` or has a `schedule`. Set one of those, or use `rowferry run`.")
    if config.consistent and any(each.follows_log for each in config.entries):
        check_can_follow(config.entries)
    for name in () if config.patterns else asked.tables or ():
        config.called(name, config.entries)
