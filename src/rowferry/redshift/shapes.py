"""Reads from the ledger each set of columns, and each key, that a copy has had."""

from collections.abc import Collection

from more_itertools import map_reduce

from rowferry.model.state import RecordedState
from rowferry.redshift import ledger, ledger_format
from rowferry.redshift.session import Target, Warehouse, literal, placeholders
from rowferry.redshift.target import TargetState

# The parts of a state's JSON that hold the columns and the key. Only an entry in which they change is fetched.
_SHAPE = (
    """SPLIT_PART(SPLIT_PART(state, '"columns":{', 2), '}', 1) || SPLIT_PART(SPLIT_PART(state, '"key":[', 2), ']', 1)"""
)
_HIDDEN = """SPLIT_PART(SPLIT_PART(state, '"hidden":[', 2), ']', 1)"""

Place = tuple[Target, str | None]  # a target, and one of its sources


def read_shapes(warehouse: Warehouse, places: Collection[Place], has_origin: bool) -> dict[Place, list[RecordedState]]:
    """Returns each state that has other columns or another key than the one before it, oldest first."""
    return _read(warehouse, places, has_origin, _SHAPE, "TRUE")


def shapes_of_loads(warehouse: Warehouse, state: TargetState) -> list[RecordedState]:
    """For a target with one source. They end with this state, and also show when a column arrived hidden."""
    place = state.target, None
    loaded = _read(warehouse, [place], True, f"{_SHAPE} || {_HIDDEN}", "outcome = 'loaded'").get(place, [])
    return _in_present_names([*loaded, state.recorded])


def _read(
    warehouse: Warehouse, places: Collection[Place], has_origin: bool, shape: str, among: str
) -> dict[Place, list[RecordedState]]:
    schema, names = next(iter(places))[0].schema, sorted({target.table for target, _ in places})
    origins = ", ".join(sorted({literal(origin or "") for _, origin in places}))
    entries = (
        f"{ledger_format.entries(schema, has_origin)} WHERE table_name IN ({placeholders(names)}) "
        f"AND state IS NOT NULL AND COALESCE(origin, '') IN ({origins}) AND {among}"
    )
    earlier = f"LAG(MD5({shape})) OVER (PARTITION BY table_name, origin ORDER BY sequence)"
    shapes = f"SELECT table_name, sequence, MD5({shape}) AS shape, {earlier} AS earlier FROM {entries}"
    firsts = f"SELECT table_name, sequence FROM ({shapes}) AS shapes WHERE earlier IS NULL OR earlier <> shape"
    found = warehouse.rows(
        f"SELECT table_name, origin, format_version, state FROM (SELECT * FROM {entries}) AS states "
        f"JOIN ({firsts}) AS firsts USING (table_name, sequence) ORDER BY sequence",
        [*names, *names],
    )
    return map_reduce(
        found,
        lambda row: (Target(schema, row[0]), row[1]),
        lambda row: ledger.read_state(warehouse, Target(schema, row[0]), *row[2:]),
        _in_present_names,
    )


def _in_present_names(shapes: list[RecordedState]) -> list[RecordedState]:
    """A load that renames a column in Redshift does so in all rows, as if it had always had that name."""
    renames = max((each.renames for each in shapes), key=len)

    def caught_up(shape: RecordedState) -> RecordedState:
        for old, new, sequence in renames[len(shape.renames) :]:
            shape = shape.renamed({old: new}, sequence)
        return shape

    return list(map(caught_up, shapes))
