"""Loads staged batches. Their rows and their ledger entries commit together, once, or not at all.

A batch that is refused is left out, and the others are loaded without it.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain

from rowferry.errors import RowferryError, SourcesRefusedError, blaming
from rowferry.load import temporary
from rowferry.load.batch import Batch
from rowferry.load.copier import Copier
from rowferry.load.result import Result
from rowferry.load.target_load import Admitted, TargetLoad
from rowferry.names import table_id
from rowferry.outcomes import Outcomes, errors_among, merged
from rowferry.redshift import ledger, stretches, upkeep
from rowferry.redshift.inspection import inspect_all
from rowferry.redshift.ledger_format import LEDGER
from rowferry.redshift.session import Target, Warehouse
from rowferry.redshift.set_up import set_up
from rowferry.redshift.summaries import has_ledger
from rowferry.redshift.target import TargetChangedError, TargetState
from rowferry.redshift.transaction import commit
from rowferry.retries import outcome_of, until_first, with_retries

WithWaiting = Callable[[Outcomes[object]], Outcomes[object]]  # holds back those that may not move without others
Looks = Mapping[Target, Sequence[TargetState]]  # a state for each of a target's batches


def load(
    warehouse: Warehouse,
    batches: Mapping[Target, Sequence[Batch]],
    new_copier: Callable[[Warehouse], Copier],
    with_waiting: WithWaiting = dict,
    looks: Looks | None = None,
) -> Outcomes[Result]:
    """Safe to repeat: a batch that is loaded already is skipped. Raises for a fault that is not one table's.

    It begins with the `looks`, if there are any, in place of its own look at the targets.
    """
    unused = iter([looks])

    def attempt() -> Outcomes[Result]:
        copier = new_copier(warehouse)
        loads = [TargetLoad(warehouse, target, some, copier) for target, some in batches.items()]
        try:
            while not until_first(
                TargetChangedError,
                lambda: _prepare_and_commit(warehouse, loads, copier, with_waiting, next(unused, None)),
            ):
                pass
        finally:
            temporary.drop(warehouse, copier.tables)
        return merged(each.outcomes for each in loads)

    return with_retries(attempt)


def loaded_among(warehouse: Warehouse, target: Target, ids: Collection[str]) -> set[str]:
    return ledger.loaded_batches(warehouse, target, ids) if has_ledger(warehouse, target.schema) else set()


def _prepare_and_commit(
    warehouse: Warehouse, loads: Sequence[TargetLoad], copier: Copier, with_waiting: WithWaiting, looks: Looks | None
) -> bool:
    """Returns False if it has left out some batches, and has to be called again for the rest."""
    planned = {}
    try:
        if _hold_back(loads, with_waiting):
            return False
        admitted = outcome_of(partial(_admitted_together, warehouse, [each for each in loads if each.pending], looks))
        if isinstance(admitted, RowferryError):  # it may be one table's, so each looks for itself
            admitted = {}
        if _hold_back(loads, with_waiting):
            return False
        if len(admitted) > 1:
            copier.pack([group for each in admitted.values() for group in each.groups])
        for each in loads:
            with blaming(each.target.table):
                planned[each] = each.prepare(admitted.get(each))
            if errors_among(each.outcomes) and _hold_back(loads, with_waiting):
                return False
        if schemas := {each: plan.schema for each, plan in planned.items() if plan.schema}:
            commit(warehouse, list(schemas.values()))
            for each, schema in schemas.items():
                each.note_changes(schema)
        transactions = list(chain(*(plan.rows for plan in planned.values())))
        entries = iter(commit(warehouse, transactions, copier.tables) if transactions else ())
    except RowferryError as error:
        culprit = next((each for each in loads if each.target.table == error.table), None)
        if error.retryable or not (culprit and culprit.pending):
            raise
        if isinstance(error, SourcesRefusedError):
            culprit.outcomes.update({table_id(culprit.target.table, o): own for o, own in error.errors.items()})
        else:
            culprit.outcomes.update(dict.fromkeys(culprit.pending, error))
        return False
    if transactions:
        copier.tables.clear()
    advice = _tidy_up(warehouse, [each.after for each in transactions if each.ends_stretch])
    for each, plan in planned.items():
        each.note_results(plan, [next(entries) for _ in plan.rows], advice.get(each.target, ()))
    return True


def _tidy_up(warehouse: Warehouse, states: Sequence[TargetState]) -> Mapping[Target, Sequence[str]]:
    """Returns advice on each target. The load has committed, so a fault here only waits for the next stretch."""
    if not states:
        return {}
    own_ledger, advice = Target(states[0].target.schema, LEDGER), {}
    with suppress(RowferryError):
        stretches.clear_states(warehouse, own_ledger.schema, {each.target.table for each in states})
    with suppress(RowferryError):
        advice = upkeep.advice(warehouse, [own_ledger, *(table for each in states for table in each.tables)])
    return {each.target: [advice[t] for t in (*each.tables, own_ledger) if t in advice] for each in states}


def _admitted_together(
    warehouse: Warehouse, loads: Sequence[TargetLoad], looks: Looks | None
) -> dict[TargetLoad, Admitted]:
    """Takes the same few statements for any number of targets."""
    wanted = {each.target: [batch.origin for batch in each.pending.values()] for each in loads}
    states = looks or inspect_all(warehouse, wanted, {each.target: each.known_sequence for each in loads})
    writers = {each: each.writers(states[each.target]) for each in loads}
    if firsts := [own[0].state for own in writers.values() if own]:
        set_up(warehouse, *firsts)
    return {each: each.admitted(own) for each, own in writers.items()}


def _hold_back(loads: Sequence[TargetLoad], with_waiting: WithWaiting) -> bool:
    """Returns whether it has left out any more."""
    errors = errors_among(with_waiting(merged({**each.pending, **each.outcomes} for each in loads)))
    held = [(each, id) for each in loads for id in each.pending if id in errors]
    for each, id in held:
        each.outcomes[id] = errors[id]
    return bool(held)
