"""Loads staged batches. Their rows and their ledger entries commit together, once, or not at all.

A batch that is refused is left out, and the others are loaded without it.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from itertools import chain

from rowferry.errors import RowferryError, SourcesRefusedError, blaming
from rowferry.load import temporary
from rowferry.load.batch import Batch
from rowferry.load.result import Result
from rowferry.load.target_load import TargetLoad
from rowferry.names import table_id
from rowferry.outcomes import Outcomes, errors_among, merged
from rowferry.redshift import ledger
from rowferry.redshift.copy import CopySource
from rowferry.redshift.session import Target, Warehouse
from rowferry.redshift.summaries import has_ledger
from rowferry.redshift.target import TargetChangedError
from rowferry.redshift.transaction import commit
from rowferry.retries import until_first, with_retries
from rowferry.staging.bucket import Bucket

WithWaiting = Callable[[Outcomes[object]], Outcomes[object]]  # holds back those that may not move without others


def load(
    warehouse: Warehouse,
    batches: Mapping[Target, Sequence[Batch]],
    bucket: Bucket,
    source: CopySource,
    with_waiting: WithWaiting = dict,
) -> Outcomes[Result]:
    """Safe to repeat: a batch that is loaded already is skipped. Raises for a fault that is not one table's."""

    def attempt() -> Outcomes[Result]:
        loads = [TargetLoad(warehouse, target, some, bucket, source) for target, some in batches.items()]
        try:
            while not until_first(TargetChangedError, partial(_prepare_and_commit, warehouse, loads, with_waiting)):
                pass
        finally:
            temporary.drop(warehouse, [table for each in loads for table in each.temporary_tables])
        return merged(each.outcomes for each in loads)

    return with_retries(attempt)


def loaded_among(warehouse: Warehouse, target: Target, ids: Collection[str]) -> set[str]:
    return ledger.loaded_batches(warehouse, target, ids) if has_ledger(warehouse, target.schema) else set()


def _prepare_and_commit(warehouse: Warehouse, loads: Sequence[TargetLoad], with_waiting: WithWaiting) -> bool:
    """Returns False if it has left out some batches, and has to be called again for the rest."""
    planned = {}
    try:
        _hold_back(loads, with_waiting)
        for each in loads:
            with blaming(each.target.table):
                planned[each] = each.prepare()
            if errors_among(each.outcomes) and _hold_back(loads, with_waiting):
                return False
        if schemas := {each: plan.schema for each, plan in planned.items() if plan.schema}:
            commit(warehouse, list(schemas.values()))
            for each, schema in schemas.items():
                each.note_changes(schema)
        transactions = list(chain(*(plan.rows for plan in planned.values())))
        entries = iter(commit(warehouse, transactions) if transactions else ())
    except RowferryError as error:
        culprit = next((each for each in loads if each.target.table == error.table), None)
        if error.retryable or not (culprit and culprit.pending):
            raise
        if isinstance(error, SourcesRefusedError):
            culprit.outcomes.update({table_id(culprit.target.table, o): own for o, own in error.errors.items()})
        else:
            culprit.outcomes.update(dict.fromkeys(culprit.pending, error))
        return False
    for each, plan in planned.items():
        each.note_results(plan, [next(entries) for _ in plan.rows])
    return True


def _hold_back(loads: Sequence[TargetLoad], with_waiting: WithWaiting) -> bool:
    """Returns whether it has left out any more."""
    errors = errors_among(with_waiting(merged({**each.pending, **each.outcomes} for each in loads)))
    held = [(each, id) for each in loads for id in each.pending if id in errors]
    for each, id in held:
        each.outcomes[id] = errors[id]
    return bool(held)
