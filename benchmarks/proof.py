"""What it costs to prove a copy right and to repair it, beside loading it again."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from benchmarks import tables, target
from benchmarks.target import SCHEMA
from benchmarks.workbench import Times, Workbench
from rowferry import Replication

_OPTIONS = {"cursor": "updated_at", "deletes": "remove"}
_FEW_FAULTS = (
    f"UPDATE {SCHEMA}.orders SET amount = amount + 0.01 WHERE id = 123456",
    f"DELETE FROM {SCHEMA}.orders WHERE id = 1234567",
    f"INSERT INTO {SCHEMA}.orders (id) VALUES (99999999)",
)


def report(bench: Workbench) -> Iterator[str]:
    bench.forget()
    yield "| Work | Rows | Seconds | As a share of a reload | rowferry's CPU seconds |\n|---|--:|--:|--:|--:|"
    yield from _beside_a_reload(
        bench,
        tables.ORDERS,
        {"`verify`": ((), 0), "`verify --repair` of a changed, a missing and an extra row": (_FEW_FAULTS, 3)},
    )
    some = tables.orders(500_000, "some_orders")
    all_faulty = [f"UPDATE {SCHEMA}.{some.name} SET amount = amount + 0.01"]
    yield from _beside_a_reload(bench, some, {"`verify --repair` when every row differs": (all_faulty, some.rows)})
    yield "\n| Repair of every other row, by a key with no index | Rows that MySQL examined | For each row |"
    yield "|---|--:|--:|"
    for rows in (2_000, 20_000, 200_000):
        examined = _examined_without_an_index(bench, rows)
        yield f"| {rows:,} rows | {examined:,} | {examined / rows:.1f} |"


def _beside_a_reload(bench: Workbench, table: tables.BenchTable, cases: dict[str, tuple]) -> Iterator[str]:
    """Each case has the statements that damage the copy, and the number of rows that they damage."""

    def line(work: str, times: Times) -> str:
        share = times.seconds / reload.seconds
        return f"| {work} | {table.rows:,} | {times.seconds:.1f} | {share:.2f} | {times.cpu_seconds:.1f} |"

    def vacuum() -> None:  # otherwise each figure would include the dead rows of those before it
        target.execute(bench.sandbox, f"VACUUM FULL {SCHEMA}.{table.name}")

    table.ensure(bench.mysql)
    with bench.replication({table.name: _OPTIONS}) as replication:
        replication.run()
        reload = bench.times(lambda: replication.run(reload=True), vacuum)
        yield line("`run --reload`", reload)
        for work, (faults, differing) in cases.items():

            def damage(faults: tuple[str, ...] = faults) -> None:
                target.execute(bench.sandbox, *faults)
                vacuum()

            yield line(work, bench.times(_verifying(replication, differing), damage))


def _examined_without_an_index(bench: Workbench, rows: int) -> int:
    model = tables.orders(rows, f"unindexed_{rows}")
    table = replace(model, columns=model.columns | {"id": ("BIGINT NOT NULL", "seq")})
    table.ensure(bench.mysql)
    with bench.replication({table.name: _OPTIONS | {"key": ["id"]}}) as replication:
        replication.run()
        target.execute(bench.sandbox, f"DELETE FROM {SCHEMA}.{table.name} WHERE MOD(id, 2) = 1")
        before = bench.rows_examined()
        _verifying(replication, rows // 2)()
        return bench.rows_examined() - before


def _verifying(replication: Replication, differing: int) -> Callable[[], None]:
    def verify() -> None:
        (found,) = replication.verify(repair=bool(differing), allow_mass_delete=bool(differing))
        if (found.differences + found.pending, found.outcome) != (differing, "repaired" if differing else "match"):
            raise SystemExit(f"verify should have found {differing:,} rows, and reported {found}")

    return verify
