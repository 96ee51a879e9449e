"""Finds our key for an old row whose key has lost a part, such as the microseconds of a time."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from rowferry.model.schema import Columns, holds
from rowferry.model.types import DATE, Form, WarehouseType
from rowferry.names import OWN_PREFIX
from rowferry.redshift.in_place.casts import Casts
from rowferry.redshift.keys import exact_terms, exactly_equal
from rowferry.redshift.session import quote

_WAY, _AGE = f"{OWN_PREFIX}_way", f"{OWN_PREFIX}_age"

Loss = Callable[[str], str]  # SQL for what the old tool keeps of a value, both in our type


def losses_of(casts: Casts, old: WarehouseType, ours: WarehouseType, time_units: Sequence[str]) -> list[Loss]:
    """The mildest comes first."""

    def through_old_type(value: str) -> str:
        return casts(casts(value, ours, old), old, ours)

    def cut(unit: str, value: str) -> str:
        return f"DATE_TRUNC('{unit}', {through_old_type(value)})"

    if ours.form is Form.TIME and ours != DATE:
        return [partial(cut, unit) for unit in time_units]
    if ours.form is old.form is Form.TEXT:
        return ["RTRIM({})".format]
    return [through_old_type] if ours.form in (Form.NUMBER, Form.FLOAT) and not holds(old, ours) else []


def joining_whole_keys(key: Columns, losses: Mapping[str, Sequence[Loss]], our_keys: str, their_keys: str) -> str:
    """Returns what follows old rows called `lossy`, so that `whole` has our key for each that lost a part of its own.

    A key that both sides have pairs only with itself. Of several of ours that became one, the highest is taken.
    """
    ours, theirs, lost = partial(quote, "ours"), partial(quote, "theirs"), "{}_lost".format
    ways = range(1, 1 + max(map(len, losses.values())))

    def left_of(name: str) -> str:
        own = losses.get(name) or [str]
        cases = (f"WHEN {way} THEN {own[min(way, len(own)) - 1](ours(name))}" for way in ways)
        return f"CASE {_WAY} {' '.join(cases)} ELSE {ours(name)} END AS {lost(name)}"

    candidates = (
        f"SELECT ours.*, {_WAY}, {', '.join(map(left_of, key))} FROM ({our_keys}) AS ours "
        f"LEFT JOIN ({their_keys}) AS theirs ON {exactly_equal(key, ours, theirs)} "
        f"CROSS JOIN ({' UNION ALL '.join(f'SELECT {way} AS {_WAY}' for way in (0, *ways))}) AS ways "
        f"WHERE {_WAY} = 0 OR {theirs(next(iter(key)))} IS NULL"
    )
    order = ", ".join([_WAY, *(f"{name} DESC" for name in key)])
    age = f"ROW_NUMBER() OVER (PARTITION BY {', '.join(exact_terms(key, lost))} ORDER BY {order})"
    ranked = f"SELECT *, {age} AS {_AGE} FROM ({candidates}) AS candidates"
    is_same = exactly_equal(key, partial(quote, "lossy"), lambda name: quote("whole", lost(name)))
    return f"LEFT JOIN (SELECT * FROM ({ranked}) AS ranked WHERE {_AGE} = 1 AND {_WAY} > 0) AS whole ON {is_same}"
