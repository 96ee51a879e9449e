"""With an id cursor, a row that commits late costs a few rows, however the ids are spread."""

import pytest

COUNT = 3000
IDS = {
    "billions": [5_000_000_000 + n for n in range(COUNT)],
    "a jump": [*range(1, 11), *(9 * 10**15 + n for n in range(COUNT))],
    "clusters": [10 ** (n % 6 * 3 + 3) + n // 6 for n in range(COUNT)],
    "sparse": [n * 9973 * 2**22 for n in range(1, COUNT)],
    "unsigned": [1, *(2**64 - 1 - n for n in range(COUNT))],
}


@pytest.mark.server_matters
@pytest.mark.parametrize("spread", IDS)
def test_ids_that_start_in_the_billions_and_one_late_row(replica, spread):
    ids = sorted(IDS[spread])
    late = ids[len(ids) // 2 + 7]
    replica.mysql.run(f"CREATE TABLE t (id BIGINT {'UNSIGNED' if spread == 'unsigned' else ''} PRIMARY KEY)")
    replica.mysql.run(f"INSERT INTO t VALUES {', '.join(f'({id})' for id in ids if id != late)}")
    assert replica.configure(cursor="id", cursor_unit="id").call("run").status == 0
    replica.mysql.run(f"INSERT INTO t VALUES ({late})")
    assert replica.call("run", "--json").json[0]["rows_read"] <= 20
    assert replica.ids() == ids
    assert replica.call("run", "--json").json[0]["rows_read"] == 0
