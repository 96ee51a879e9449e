"""Does once for a run's targets what would otherwise be done for each table, or for each source of a shared one."""

from collections.abc import Callable, Collection, Sequence
from functools import partial

from more_itertools import chunked, map_reduce

from rowferry import waiting
from rowferry.config import Table
from rowferry.errors import RowferryError
from rowferry.names import SOURCE
from rowferry.redshift.inspection import inspect_all, inspect_sources
from rowferry.redshift.session import Warehouse, literal
from rowferry.redshift.target import TargetChangedError, TargetState
from rowferry.replicate import adoption
from rowferry.replicate.replicator import Replicator
from rowferry.retries import outcome_of, until_first, with_retries

_TARGETS_AT_ONCE = 100

States = dict[str, TargetState | RowferryError]  # by the table's id


def inspected(steps: Replicator, tables: Sequence[Table]) -> States:
    """Looks at the tables' targets, and changes nothing. A table that is left out has to look for itself."""
    return _of_one_source(steps, tables) | _for_each_target(steps, tables, partial(_inspected, steps))


def made_ready(steps: Replicator, tables: Sequence[Table], adopt: Collection[str] = ()) -> States:
    """In a shared target, also adopts the rows that are there, and hides newly hidden columns."""

    def make_ready(own: Sequence[Table]) -> States:
        if adopting := [table for table in own if table.id in adopt]:
            with steps.turn_to_write(), steps.warehouse() as warehouse:
                with_retries(lambda: until_first(TargetChangedError, partial(_adopt, steps, warehouse, adopting)))
        states = _inspected(steps, own)
        return _inspected(steps, own) if _hide(steps, own, states, adopt) else states

    return _of_one_source(steps, tables) | _for_each_target(steps, tables, make_ready)


def _of_one_source(steps: Replicator, tables: Sequence[Table]) -> States:
    states: States = {}
    for some in chunked((table for table in tables if not table.origin), _TARGETS_AT_ONCE):
        with steps.warehouse() as warehouse:
            look = partial(inspect_all, warehouse, {steps.target(table): [None] for table in some})
            found = outcome_of(partial(with_retries, look))  # a lasting fault may be only one table's
        if not isinstance(found, RowferryError):
            states |= {table.id: found[steps.target(table)][0] for table in some}
    return states


def _for_each_target(steps: Replicator, tables: Sequence[Table], work: Callable[[Sequence[Table]], States]) -> States:
    states: States = {table.id: error for table in tables if table.origin and (error := _unquotable(table.origin))}
    groups = list(map_reduce((t for t in tables if t.origin and t.id not in states), lambda t: t.target).values())
    calls = [partial(outcome_of, partial(work, own)) for own in groups]
    for own, found in zip(groups, waiting.together(calls, steps.config.source.max_connections), strict=True):
        states |= {table.id: found for table in own} if isinstance(found, RowferryError) else found
    return states


def _unquotable(origin: str) -> RowferryError | None:
    quoted = outcome_of(partial(literal, origin))
    return quoted if isinstance(quoted, RowferryError) else None


def _inspected(steps: Replicator, own: Sequence[Table]) -> States:
    target = steps.target(own[0])

    def attempt(warehouse: Warehouse) -> States:
        states = inspect_sources(warehouse, target, [table.origin for table in own])
        former = _former_origins(steps, warehouse, own, states)
        return {
            table.id: adoption.would_double(target, table, former[table.id]) if table.id in former else state
            for table, state in zip(own, states, strict=True)
        }

    with steps.warehouse() as warehouse:
        return with_retries(lambda: attempt(warehouse))


def _former_origins(
    steps: Replicator, warehouse: Warehouse, own: Sequence[Table], states: Sequence[TargetState]
) -> dict[str, str]:
    new = [t for t, state in zip(own, states, strict=True) if not (state.has_rows or state.recorded.latest_read_at)]
    is_shared = SOURCE in states[0].columns
    return (
        adoption.former_origins(warehouse, states[0].target, new, steps.source_columns.has_left)
        if new and is_shared
        else {}
    )


def _adopt(steps: Replicator, warehouse: Warehouse, own: Sequence[Table]) -> None:
    target, origins = steps.target(own[0]), [table.origin for table in own]
    if inspect_sources(warehouse, target, origins[:1])[0].columns:
        adoption.adopt_lone_copy(warehouse, steps.config, target, own[0])
    former = _former_origins(steps, warehouse, own, inspect_sources(warehouse, target, origins))
    for table in (each for each in own if each.id in former):
        adoption.adopt_renamed(warehouse, steps.config, target, table, former[table.id])


def _hide(steps: Replicator, own: Sequence[Table], states: States, adopt: Collection[str]) -> bool:
    """Hides for all sources, through the first that can be planned. Returns whether there was anything to do."""
    for table in own:
        if isinstance(state := states[table.id], RowferryError):
            continue
        if state.recorded.hiding == table.hiding:
            break
        plan = outcome_of(partial(steps.plan, table, adopt=table.id in adopt, state=state))
        if not isinstance(plan, RowferryError):
            with steps.turn_to_write():
                steps.hidden_now[table.id] = steps.hide_now(plan)
            return True
    return False
