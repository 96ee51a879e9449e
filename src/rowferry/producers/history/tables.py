"""Loads a day's file into `tmp_cmd_usage` as text, and from there into `cmd_usage` as dates and numbers."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date

from rowferry.errors import DataError
from rowferry.producers.database import Session, session
from rowferry.producers.history.day_file import UNREADABLE_COUNT, UNREADABLE_DATE, read_count, read_date, read_lines
from rowferry.producers.history.places import file_digest, is_imported, places
from rowferry.producers.settings import Settings
from rowferry.producers.statements import statements

log = logging.getLogger(__name__)
SQL = statements("mysql", "cmd_usage.sql")
LOCK = "cmd_usage"
_LINES_SHOWN = 10


@dataclass(frozen=True)
class Staged:
    """What a run put into the tmp table."""

    file_digest: str
    checksum: str
    rows: int
    bad_dates: int
    bad_counts: int


@dataclass
class _Tally:
    total: int = 0
    first_lines: list[int] = field(default_factory=list)

    def add(self, line_number: int) -> None:
        self.total += 1
        if len(self.first_lines) < _LINES_SHOWN:
            self.first_lines.append(line_number)

    def report(self, what: str) -> None:
        if self.total:
            more = " and more" if self.total > len(self.first_lines) else ""
            log.warning("%s: %d (line %s%s).", what, self.total, ", ".join(map(str, self.first_lines)), more)


def import_day(settings: Settings, day: date) -> Staged:
    """All the steps of `command_history_import`, for a file that is in place."""
    create_tables(settings)
    imported = load_typed(settings, day, staged=None)
    mark_imported(settings, day, imported)
    return imported


def create_tables(settings: Settings) -> None:
    with session(settings, settings.history_database) as mysql:
        mysql.run(SQL["create_tmp_table"])
        mysql.run(SQL["create_table"])


def load_raw(settings: Settings, day: date) -> Staged:
    with session(settings, settings.history_database, lock=LOCK) as mysql:
        return _stage(mysql, settings, day)


def load_typed(settings: Settings, day: date, staged: Staged | None) -> Staged:
    """Replaces the day's rows in one transaction.

    No lock outlasts a task, so another day may have used the tmp table since `load_raw`, or the file may have been
    replaced. Then the file is staged again, under the lock that this step holds to its end.
    """
    where = places(settings, day)
    with session(settings, settings.history_database, lock=LOCK) as mysql:
        if staged is None or not _is_current(mysql, settings, day, staged):
            staged = _stage(mysql, settings, day)
        replaced = mysql.run(SQL["delete_day"], [day.isoformat()])
        if replaced and not staged.rows:
            raise DataError(
                f"{where.day_file} is empty, and would wipe the {replaced} rows of {day}. Put the right file there. "
                f"If the day really had no commands, first delete the rows whose tmp_dt is '{day}' from cmd_usage."
            )
        with session(settings, settings.history_database) as reader:
            mysql.run_for_each(SQL["insert"], _typed(reader.each_row(SQL["tmp_rows"]), day))
        where.import_marker.remove()
        where.parquet_marker.remove()
        mysql.commit()
    log.info(
        "%s has %d rows in place of %d. %d dates became %s, and %d counts became %d.",
        *(day, staged.rows, replaced, staged.bad_dates, UNREADABLE_DATE, staged.bad_counts, UNREADABLE_COUNT),
    )
    return staged


def mark_imported(settings: Settings, day: date, imported: Staged) -> None:
    if not is_imported(settings, day):  # an overlapping run may have imported and marked a newer file
        places(settings, day).import_marker.write(f"{imported.file_digest}\n".encode())


def _is_current(mysql: Session, settings: Settings, day: date, staged: Staged) -> bool:
    with places(settings, day).day_file.reading() as file:
        return file_digest(file) == staged.file_digest and str(mysql.value(SQL["tmp_checksum"])) == staged.checksum


def _stage(mysql: Session, settings: Settings, day: date) -> Staged:
    source = places(settings, day).day_file
    rows, bad_dates, bad_counts = 0, _Tally(), _Tally()
    with source.reading() as file:
        digest = file_digest(file)

        def raw_rows() -> Iterator[tuple[str, str, str]]:
            nonlocal rows
            for number, dt, command, cnt in read_lines(file, str(source)):
                rows += 1
                if read_date(dt, day) is None:
                    bad_dates.add(number)
                if read_count(cnt) is None:
                    bad_counts.add(number)
                yield dt, command, cnt

        mysql.run(SQL["clear_tmp"])
        mysql.run_for_each(SQL["insert_tmp"], raw_rows())
    checksum = str(mysql.value(SQL["tmp_checksum"]))
    mysql.commit()
    bad_dates.report(f"Dates that cannot be read, or not in just one way, and become {UNREADABLE_DATE}")
    bad_counts.report(f"Counts that are not whole numbers, and become {UNREADABLE_COUNT}")
    return Staged(digest, checksum, rows, bad_dates.total, bad_counts.total)


def _typed(raw_rows: Iterator[tuple[str, ...]], day: date) -> Iterator[tuple[str, str, int, str]]:
    tmp_dt = day.isoformat()
    for dt, command, cnt in raw_rows:
        count = read_count(cnt)
        yield str(read_date(dt, day) or UNREADABLE_DATE), command, UNREADABLE_COUNT if count is None else count, tmp_dt
