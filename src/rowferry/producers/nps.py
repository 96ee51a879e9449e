"""Simulated survey answers for the table `nps`."""

import logging
import random
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from rowferry.errors import ConfigError
from rowferry.producers.database import session
from rowferry.producers.settings import Settings
from rowferry.producers.statements import statements

log = logging.getLogger(__name__)
_SQL = statements("mysql", "nps.sql")
_SCORE_WEIGHTS = (2, 1, 1, 2, 2, 5, 7, 12, 20, 22, 26)  # of the scores 0 to 10
_FIRST_DAY, _LAST_DAY = date(1970, 1, 2), date(2038, 1, 18)  # whole days that a TIMESTAMP can hold


@dataclass(frozen=True)
class NpsResult:
    responses: int
    inserted: int


def simulate(day: date) -> list[tuple[datetime, int]]:
    chance = random.Random(f"nps {day}")
    seconds = sorted(chance.sample(range(86_400), chance.randint(80, 120)))
    scores = chance.choices(range(11), _SCORE_WEIGHTS, k=len(seconds))
    midnight = datetime.combine(day, time())
    return [(midnight + timedelta(seconds=second), score) for second, score in zip(seconds, scores, strict=True)]


def produce_nps(settings: Settings, day: date) -> NpsResult:
    """Adds those of the day's answers that are missing. No row is ever changed or removed."""
    if not _FIRST_DAY <= day <= _LAST_DAY:
        raise ConfigError(f"nps.created_at cannot hold {day}. Choose a day from {_FIRST_DAY} to {_LAST_DAY}.")
    responses = simulate(day)
    with session(settings, settings.prod_database, lock="nps") as mysql:
        mysql.run(_SQL["create_table"])
        present = {moment for (moment,) in mysql.each_row(_SQL["moments_of_day"], {"day": day})}
        missing = [(moment, score) for moment, score in responses if moment not in present]
        mysql.run_for_each(_SQL["insert"], missing)
        mysql.commit()
    log.info("%s has %d responses, of which %d are new.", day, len(responses), len(missing))
    return NpsResult(len(responses), len(missing))
