"""Decides who may write to a target. Another source's copy, or an unrelated table, must be adopted first."""

from collections.abc import Collection
from typing import TypeGuard

from rowferry.config import Config, Table
from rowferry.errors import OwnershipError
from rowferry.model import advice, other_tools
from rowferry.model.state import Owner, RecordedState
from rowferry.model.withheld import where_digest
from rowferry.names import SOURCE, without_ours


def owner_of(config: Config, table: Table) -> Owner:
    writer, where = config.writer, where_digest(table.where)
    if table.origin:
        return Owner(source=table.owner_name, writer=writer, where=where, origin=table.origin)
    return Owner(source=table.source, conn_id=table.conn_id, writer=writer, where=where)


def is_same_source(owner: Owner, writer: Owner) -> bool:
    """Compares table and connection. One DAG's queries count as one source, as do one config's origins."""
    if owner.origin or writer.origin:
        return bool(owner.origin and writer.origin) and (owner.source, owner.writer) == (writer.source, writer.writer)
    if owner.is_query and writer.is_query:
        is_unknown = None in (owner.writer, writer.writer)  # format version 1 did not record the writer
        if is_unknown or owner.writer == writer.writer:
            return True
    return owner.source == writer.source and (
        owner.conn_id == writer.conn_id or None in (owner.conn_id, writer.conn_id)
    )


def is_known(owner: Owner | None, writer: Owner) -> TypeGuard[Owner]:
    """Whether the owner can be checked. A config cannot check a query from format version 1, which has no source."""
    return owner is not None and (writer.is_query or not owner.is_query or owner.writer is not None)


def check_owner(target: str, state: RecordedState, writer: Owner, *, in_clear: Collection[str], appends: bool) -> None:
    """Raises OwnershipError unless the writer may write. `in_clear` lists the columns that it loads unmasked."""
    owner = state.owner
    if not is_known(owner, writer) or (appends and owner.is_query):  # appending cannot harm another query's rows
        return
    if not is_same_source(owner, writer):
        raise _refusal(target, writer, f"is the copy of {owner}")
    if not writer.is_query and (owner.writer is None or writer.writer in (None, owner.writer)):
        return  # the owning config may change its own `where` and hidden columns
    if owner.where and writer.where and owner.where != writer.where:
        raise _refusal(target, writer, f"is the copy of {owner}, which has another `where`")
    if shown := [name for name in in_clear if state.signature.hides(name)]:
        raise _refusal(target, writer, f"is the copy of {owner}, which hides the column '{shown[0]}'")


def check_rows_are_told_apart(target: str, held: Collection[str], writer: Owner) -> None:
    """A lone source would overwrite the rows of many, and many cannot share rows that do not name their source."""
    if SOURCE in held and not writer.origin:
        raise OwnershipError(
            f"{target} has the rows of many sources. Nothing from {writer} was written to it. Name another target or, "
            "to go on with one of those sources, write `source.database` as a list of one."
        )
    if held and SOURCE not in held and writer.origin:
        raise OwnershipError(
            f"{target} has no column {SOURCE}, so many sources cannot share it. Nothing from {writer} was written to "
            "it. Name another `target` or `target.schema`. If it is the copy of one of them, or is empty, run "
            f"`rowferry run CONFIG --adopt` once. {advice.ADOPTING}"
        )


def owner_after(owner: Owner | None, writer: Owner, *, adopts: bool) -> Owner:
    """Returns the owner after a load. A query never takes over from a config, whose runs would then be refused."""
    if owner is None or (adopts and not writer.is_query):
        return writer
    if writer.is_query and not owner.is_query:
        return owner
    return writer if writer.writer and (is_same_source(owner, writer) or not writer.is_query) else owner


def check_no_other_tool(target: str, unfilled: Collection[str], writer: Owner) -> None:
    """Refuses even an empty table: that tool may still be writing to it, and queries may rely on its columns."""
    if found := other_tools.in_words(unfilled):
        problem = (
            f"has columns of another tool, which rowferry would not fill, though queries may rely on them: {found}"
        )
        raise _refusal(target, writer, problem)


def share_most_columns(one: Collection[str], other: Collection[str]) -> bool:
    """Whether the shared columns are over half of each side's."""
    left, right = set(without_ours(one)), set(without_ours(other))
    return 2 * len(left & right) > max(len(left), len(right))


def check_looks_like_a_copy(target: str, held: Collection[str], writer: Owner, columns: Collection[str]) -> None:
    """Refuses a filled table with no known owner, unless it shares most columns with the source."""
    if not share_most_columns(held, columns):
        theirs, ours = set(without_ours(held)), set(without_ours(columns))
        problem = (
            f"already has rows, and does not look like a copy: of its {len(theirs)} columns and the source's "
            f"{len(ours)}, they share {len(theirs & ours)}"
        )
        raise _refusal(target, writer, problem)


def _refusal(target: str, writer: Owner, problem: str) -> OwnershipError:
    if writer.is_query:
        cure = (
            "Name another `table`. If this task is meant to write to that one, give it `adopt=True`. REPLACE then "
            "discards all its rows, and UPSERT overwrites those with the same keys."
        )
    else:
        cure = (
            "Name another `target` or `target.schema`. If the source was renamed or has moved, or the table is to "
            f"become its copy, run `rowferry run CONFIG --table TABLE --adopt` once. {advice.ADOPTING}"
        )
    return OwnershipError(f"{target} {problem}. Nothing from {writer} was written to it. {cure}")
