"""Refuses a table that Redshift's limits would stop at a later load, before anything of it is read."""

from rowferry.errors import SchemaError
from rowferry.load.batch import Batch
from rowferry.model.schema import OWN_COLUMNS
from rowferry.model.types import MAX_COLUMNS, MAX_COLUMNS_OF_A_NEW_TABLE, MAX_STATEMENT_BYTES
from rowferry.names import READ_AT, without_ours
from rowferry.redshift import checksum
from rowferry.redshift.target import TargetState

_WORKING_COLUMNS = 8  # at most so many are added to a row in the history, or while the log's changes are sorted out
_CHECKSUMS_IN_A_STATEMENT = 3


def check(state: TargetState, batch: Batch) -> None:
    if READ_AT not in state.columns:
        count = len(without_ours(state.columns | batch.columns)) + len(batch.as_super)
        _check_columns(state, count, MAX_COLUMNS_OF_A_NEW_TABLE)
    elif not (wanted := batch.columns_for(state.recorded)).keys() <= state.columns.keys():
        _check_columns(state, len(state.columns | wanted | OWN_COLUMNS), MAX_COLUMNS)
    if batch.history or batch.write.numbered_by:
        _check_columns(state, len(batch.columns), MAX_COLUMNS - _WORKING_COLUMNS)
    if not batch.columns.items() <= state.columns.items():
        _check_checksum(state, batch)


def _check_columns(state: TargetState, count: int, most: int) -> None:
    if count > most:
        raise SchemaError(
            f"{state.target} would have {count:,} columns, and there is room for {most:,}: Redshift allows "
            f"{MAX_COLUMNS:,}, of which later loads need some. Nothing was loaded. Copy fewer, with `columns` or "
            "`exclude`, which also clears the values of a column that is already loaded."
        )


def _check_checksum(state: TargetState, batch: Batch) -> None:
    size = len(checksum.digest(checksum.CHECKSUM, batch.columns, state.target.column).encode())
    if _CHECKSUMS_IN_A_STATEMENT * size > MAX_STATEMENT_BYTES:
        raise SchemaError(
            f"{batch.source} has so many large binary columns that comparing its rows would exceed Redshift's 16 MB "
            "for a statement. Nothing was loaded. Copy fewer, with `columns` or `exclude`, which also clears the "
            "values of a column that is already loaded."
        )
