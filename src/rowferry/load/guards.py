"""Reasons to stop a load before it destroys something in the warehouse."""

from rowferry.errors import BatchGoneError, SchemaError
from rowferry.load import companions, room
from rowferry.load.apply_changes import ApplyChanges
from rowferry.load.batch import Batch
from rowferry.load.plan import pending_changes
from rowferry.load.temporary import key_fault
from rowferry.model import advice, ownership
from rowferry.model.state import RecordedState
from rowferry.names import without_ours
from rowferry.redshift.in_place.upkeep import refuse_if_marks_deleted, why_deletes_go_unmarked
from rowferry.redshift.session import Warehouse, quote
from rowferry.redshift.target import TargetState


def check_may_write(state: TargetState, batch: Batch) -> None:
    """Refuses a batch whose source may not write to the target. This is the first check for every kind of batch."""
    companions.check_names(state, batch)
    ownership.check_rows_are_told_apart(target := str(state.target), state.columns, batch.owner)
    room.check(state, batch)
    if batch.adopts:
        return
    ownership.check_owner(target, state.recorded, batch.owner, in_clear=batch.in_clear, appends=batch.write.only_adds)
    if ownership.is_known(state.recorded.owner, batch.owner):
        return
    source_columns = [*batch.columns, *(name for name in batch.hidden_by("exclude") if name in state.columns)]
    ownership.check_no_other_tool(target, state.columns_besides(source_columns), batch.owner)
    if state.has_rows:
        ownership.check_looks_like_a_copy(target, state.columns, batch.owner, source_columns)


def check(warehouse: Warehouse, state: TargetState, batch: Batch) -> None:
    """Runs the checks that are possible before the files are copied."""
    _check_was_planned_after_hiding(state, batch)
    if _has_missed_entries(state, batch):
        _check_hides_alike(state, batch)
    if _predates_erasure(state.recorded, batch):
        raise _out_of_date(batch, "before rows were erased")
    if (pruned := state.recorded.pruned_until) and batch.read_at < pruned and not batch.write.only_adds:
        raise _out_of_date(batch, "so long ago that they might bring back deleted rows")
    batch.write.check(warehouse, state, batch)
    check_view(warehouse, state, batch)
    if batch.kind == "query" and not state.has_our_rows:
        _check_names_line_up(state, batch)
    if batch.kind == "run":
        check_key(warehouse, state, batch)
    pending_changes(state, batch)  # raises if a column's type cannot follow the source's


def check_view(warehouse: Warehouse, state: TargetState, batch: Batch) -> None:
    if why := why_deletes_go_unmarked(batch.source, batch.deletes, is_window=batch.write.keeps_purged_rows):
        refuse_if_marks_deleted(warehouse, state, why)


def check_key(warehouse: Warehouse, state: TargetState, batch: Batch, *, repairing: bool = False) -> None:
    """Checks that the key and columns still suit the loaded rows. The batch must have coverage, for its signature."""
    if state.has_our_rows and not batch.key:
        _check_dropped_columns(warehouse, state, batch)
    elif state.has_our_rows and (repairing or batch.write.relies_on_key or state.columns_besides(batch.columns)):
        _check_key_still_holds(warehouse, state, batch)


def _predates_erasure(recorded: RecordedState, batch: Batch) -> bool:
    if batch.kind == "query":  # which is staged without a look at the ledger
        return bool(recorded.erased_at and batch.started_at < recorded.erased_at)
    return bool(recorded.erased_at) and batch.erased_at != recorded.erased_at


def _has_missed_entries(state: TargetState, batch: Batch) -> bool:
    if batch.sequence_before is not None:
        return batch.sequence_before != state.sequence
    # Unless it is a query's, an earlier release staged it, and would have refused a target that this one had loaded.
    return batch.kind != "query" and (not state.predates_withheld or state.recorded.has_later_than(batch.read_at))


def _check_hides_alike(state: TargetState, batch: Batch) -> None:
    """Whichever of the two hides more: only a new plan clears what another run has loaded, or keeps what it hid."""
    recorded = state.recorded
    holds_values = state.has_our_rows or (batch.origin and state.columns)
    is_read_alike = not batch.origin and batch.coverage and batch.coverage.signature == recorded.signature
    if batch.hiding and holds_values and batch.hiding != recorded.hiding and not is_read_alike:
        raise _out_of_date(batch, "before a run that hid other columns")
    if holds_values and batch.withheld and recorded.withheld and batch.withheld.hashed - recorded.withheld.hows.keys():
        raise _out_of_date(batch, "before a column was unmasked")  # which has listed the hashes that it had then
    if _has_other_filter(state, batch):
        raise staged_under_other_filter(batch)


def _has_other_filter(state: TargetState, batch: Batch) -> bool:
    recorded, where = state.recorded, batch.owner.where
    if where is None:  # format version 1 did not say
        return False
    if recorded.withheld and not recorded.withheld.filters_by(where):
        return True
    # The ledger has one filter for all sources, and gets it before a load. The rows may still be those of another.
    expects_no_rows = batch.kind == "run" and batch.write.mode != "replace" and not batch.finds_withdrawn
    is_alike = batch.coverage and batch.coverage.signature.rows == recorded.signature.rows
    return bool(batch.withheld and batch.withheld.rows) and expects_no_rows and state.has_our_rows and not is_alike


def _check_was_planned_after_hiding(state: TargetState, batch: Batch) -> None:
    recorded, has_missed_entries = state.recorded, batch.sequence_before not in (None, state.sequence)
    is_earlier = recorded.hidden_at and (has_missed_entries or batch.read_at < recorded.hidden_at)
    if not is_earlier or batch.hiding == recorded.hiding:
        return
    if batch.origin:  # a new source has no signature to say which columns those are
        raise _out_of_date(batch, "before the hidden columns changed")
    for name in filter(recorded.signature.hides, batch.columns):
        if not (batch.coverage and recorded.signature.has_same_values(batch.coverage.signature, name)):
            raise staged_before_hiding(batch, name)


def staged_before_hiding(batch: Batch, column: str) -> BatchGoneError:
    return _out_of_date(batch, f"before the column '{column}' was hidden")


def staged_under_other_filter(batch: Batch) -> BatchGoneError:
    return _out_of_date(batch, "under another `where`")


def _out_of_date(batch: Batch, when: str) -> BatchGoneError:
    return BatchGoneError(f"These rows of {batch.source} were staged {when}. They were not loaded. Extract them again.")


def _check_names_line_up(state: TargetState, batch: Batch) -> None:
    """Refuses a query whose column names differ from the table's, as they could under a CSV load by position."""
    unknown = [name for name in batch.columns if name not in state.columns]
    if unknown and (unfilled := state.columns_besides(batch.columns)):
        raise SchemaError(
            f"The query gives {', '.join(unknown)}, which {state.target} lacks, and not {', '.join(unfilled)}, which "
            "it has. Columns are matched by name: rename them in the query with AS, or give `column_list`."
        )


def _check_key_still_holds(warehouse: Warehouse, state: TargetState, batch: Batch) -> None:
    assert batch.coverage
    before, now = state.recorded.signature, batch.coverage.signature
    identity, fault = batch.write.identity(batch.key), None
    for name in batch.key:
        if name not in state.columns:
            fault = f"its column '{name}' is new (if it was renamed in MySQL, rename it in Redshift too)"
        elif before.of_column(name) and not before.has_same_values(now, name):
            fault = f"the type or mask of its column '{name}' has changed"
    if not fault and set(state.recorded.key) not in (set(batch.key), set(identity)):
        held = {name: state.columns[name] for name in identity if name in state.columns}
        fault = key_fault(warehouse, f"{state.target.sql} WHERE {state.own()}", held, never_null=batch.key)
    if fault:
        cure = "Name the old key with `key`"
        if state.recorded.checkpoint and not state.recorded.key:
            cure = (
                "Run it once with no `history` and no new `where`; if rows were flagged or kept, do so under "
                "`deletes: archive` and with `rowferry verify --repair`. Or take back `key`"
            )
        raise SchemaError(
            f"The key of {batch.source} is now ({', '.join(without_ours(batch.key))}), which does not identify the "
            f"rows that {state.target} holds: {fault}. Nothing was changed. {cure}, load into "
            f"another `target`, or {advice.RELOAD}"
        )


def _check_dropped_columns(warehouse: Warehouse, state: TargetState, batch: Batch) -> None:
    twins = [fill.twin for fill in batch.write.fills.values()] if isinstance(batch.write, ApplyChanges) else []
    for name in state.columns_besides([*batch.columns, *filter(None, twins)]):
        was_loaded = state.recorded.signature.of_column(name) and name not in batch.hidden_by("exclude")
        if was_loaded and warehouse.has_rows(state.target.sql, state.own(f"{quote(name)} IS NOT NULL")):
            if state.recorded.has_later_than(batch.read_at):
                raise _out_of_date(batch, f"before the column '{name}' was added")
            raise SchemaError(
                f"Column '{name}' has left {batch.source}, and with no key its values in {state.target} cannot be "
                "carried over to the new rows. Nothing was changed. Name a `key`. Or save the values, which later "
                f"loads discard, and then drop or rename that column in Redshift. Or {advice.RELOAD}"
            )
