"""Tells whether the old tool is still writing, by the times in its tables and by looking at them twice."""

import time
from collections.abc import Collection, Iterator
from datetime import UTC, datetime, timedelta

from more_itertools import chunked

from rowferry import waiting
from rowferry.folding import some_of
from rowferry.model.tool_layouts import tool_with
from rowferry.model.types import TIMESTAMP, Form
from rowferry.redshift import checksum
from rowferry.redshift.in_place.casts import Casts
from rowferry.redshift.session import Target, Warehouse, quote
from rowferry.servers import Servers
from rowferry.takeover.old_schema import TABLES_IN_A_QUERY, OldSchema

QUIET_FOR = timedelta(minutes=10)
SECONDS_BETWEEN_LOOKS = 10  # at least, if a table has no such times
_CURE = "Stop the old tool, since it cannot load a view"


class Watch:
    def __init__(self, servers: Servers, schema: OldSchema, tables: Collection[str]) -> None:
        self._servers, self._schema, self._tables = servers, schema, [each for each in tables if schema.tables[each]]
        self._first, self._began = servers.in_warehouse(self._look), time.monotonic()

    def refusals(self, *, looks_again: bool) -> Iterator[str]:
        times = {name: at.replace(tzinfo=UTC) for name, (_, at, _) in self._first.items() if at}
        long_ago = self._servers.clock() - QUIET_FOR
        if recent := [str(Target(self._schema.name, name)) for name, at in times.items() if at > long_ago]:
            when = f"{max(times.values()):%Y-%m-%d %H:%M:%S} UTC"
            yield f"{some_of(recent)} was last written at {when}. {_CURE}, and wait {waiting.in_words(QUIET_FOR)}."
        elif looks_again:
            if times.keys() != self._first.keys():
                waiting.sleep(max(self._began + SECONDS_BETWEEN_LOOKS - time.monotonic(), 0))
            now = self._servers.in_warehouse(self._look)
            if changed := [str(Target(self._schema.name, name)) for name in now if now[name] != self._first[name]]:
                yield f"{some_of(changed)} changed while it was being compared. {_CURE}, and try again."

    def _look(self, warehouse: Warehouse) -> dict[str, tuple[int, datetime | None, object]]:
        found: dict[str, tuple[int, datetime | None, object]] = {}
        for some in chunked(self._tables, TABLES_IN_A_QUERY):
            rows = warehouse.rows(" UNION ALL ".join(self._summing(*each) for each in enumerate(some)))
            found |= {some[place]: (count, at, total) for place, count, at, total in rows}
        return found

    def _summing(self, place: int, name: str) -> str:
        held = self._schema.tables[name]
        tool = tool_with(held)
        times = [each for each, type in held.items() if type.form is Form.TIME and tool.role_of(each, type) == "synced"]
        values = {each: type for each, type in held.items() if type.form is not Form.OTHER and not times}
        newest = [f"MAX({Casts(tool)(quote(each), held[each], TIMESTAMP)})" for each in times] or [
            "CAST(NULL AS TIMESTAMP)"
        ]
        total = checksum.summand(f"MD5({checksum.digest(checksum.KEY_HASH, values, quote)})")
        at = f"GREATEST({', '.join(newest)})" if newest[1:] else newest[0]
        return f"SELECT {place}, COUNT(*), {at}, SUM({total}) FROM {Target(self._schema.name, name).sql}"
