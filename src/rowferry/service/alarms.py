"""Alerts once as a trouble begins, and once as it ends."""

import logging
import threading
from collections import deque
from collections.abc import Mapping, Sequence
from concurrent.futures import wait
from dataclasses import dataclass
from datetime import timedelta

from more_itertools import map_reduce

from rowferry import waiting
from rowferry.airflow_client import notifications
from rowferry.config import Config
from rowferry.folding import some_of
from rowferry.service.health import Trouble

log = logging.getLogger(__name__)

SECONDS_BETWEEN_TRIES = 30
_MOST_UNSENT = 100
_LONGEST_LAST_SENDING = timedelta(seconds=5)


@dataclass
class _Episode:
    troubles: dict[object, Trouble]  # all that it has had
    lasting: set[object]


class Alarms:
    def __init__(self) -> None:
        self._episodes: list[_Episode] = []
        self._told = set[tuple[object, str]]()  # the troubles that need a person, each as its subject and kind
        self._unsent: deque[tuple[Config, str, str]] = deque(maxlen=_MOST_UNSENT)
        self._has_news, self._is_closed = threading.Event(), threading.Event()
        self._sending = waiting.start(self._keep_sending)

    def note(self, config: Config, troubles: Mapping[object, Trouble]) -> None:
        """Takes all that there are now. One that has the cause of an earlier alert joins that in silence."""
        self._told = {(subject, kind) for subject, kind in self._told if subject in troubles}
        news = {(subject, each.kind) for subject, each in troubles.items() if each.is_alarming and each.needs_a_person}
        moving = {subject for subject, _ in news - self._told}  # to an alert of their own
        self._told |= news
        for episode in self._episodes:
            episode.lasting = (episode.lasting & troubles.keys()) - moving
            episode.troubles = {subject: each for subject, each in episode.troubles.items() if subject not in moving}
        self._episodes = [each for each in self._episodes if each.troubles]
        for episode in [each for each in self._episodes if not each.lasting]:
            self._episodes.remove(episode)
            names, kinds = _names(list(episode.troubles.values())), (each.kind for each in episode.troubles.values())
            self.tell(config, f"{names} recovered", f"No longer {' or '.join(dict.fromkeys(kinds))}.", logging.INFO)
        by_cause = {troubles[subject].cause: each for each in self._episodes for subject in each.lasting}
        told, new = set().union(*(each.lasting for each in self._episodes)), _Episode({}, set())
        for subject, trouble in troubles.items():
            if trouble.is_alarming and subject not in told:
                episode = by_cause.get(trouble.cause, new)
                episode.troubles[subject] = trouble
                episode.lasting.add(subject)
        if new.lasting:
            self._episodes.append(new)
            by_kind = map_reduce(new.troubles.values(), lambda each: each.kind)
            title = "; ".join(f"{_names(own)} {kind}" for kind, own in by_kind.items())
            self.tell(config, title, " ".join(dict.fromkeys(each.cause for each in new.troubles.values())))

    def forget(self) -> None:
        """Another follower speaks from now on."""
        self._episodes.clear()
        self._told.clear()

    def tell(self, config: Config, title: str, text: str, level: int = logging.ERROR) -> None:
        log.log(level, "%s: %s", title, text)
        if config.alerts.slack_conn_id or config.alerts.email:
            self._unsent.append((config, title, text))
            self._has_news.set()

    def close(self) -> None:
        self._is_closed.set()
        self._has_news.set()
        wait([self._sending], _LONGEST_LAST_SENDING.total_seconds())

    def _keep_sending(self) -> None:
        """In a thread, since a channel may hang. What no channel has taken is tried again, in order."""
        while not self._is_closed.is_set():
            self._has_news.wait(SECONDS_BETWEEN_TRIES)
            self._has_news.clear()
            while self._unsent:
                config, title, text = alert = self._unsent.popleft()
                if not notifications.send(config.alerts, f"{config.name}: {title}", text):
                    self._unsent.appendleft(alert)
                    break


def _names(troubles: Sequence[Trouble]) -> str:
    return some_of([each.name for each in troubles], shown=3)
