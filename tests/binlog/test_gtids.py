"""Sets of GTIDs, in both servers' forms."""

import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rowferry.binlog import gtids

A, B = "3e11fa47-71ca-11e1-9e33-c80aa9429562", "aaaaaaaa-0000-0000-0000-000000000001"
transactions = st.lists(st.tuples(st.sampled_from([A, B]), st.sampled_from(["", "x", "_y9"]), st.integers(1, 8)))
seeded = settings(derandomize=True, max_examples=100, deadline=None)


def text_of(listed):
    return ",\n".join(":".join(filter(None, (uuid.upper(), tag.upper(), str(n)))) for uuid, tag, n in listed)


@pytest.mark.parametrize(
    ("whole", "part", "expected"),
    [
        (f"{A}:1-5:7,\n{B}:1", f"{A.upper()}:2-4:7", True),
        (f"{A}:1-5:7", f"{A}:5-7", False),
        (f"{A}:1-5", f"{A}:x:1", False),
        (f"{A}:x:1-3:y:9", f"{A}:Y:9", True),
        ("0-1-10,7-2-3", "0-2-10", False),  # another server has used the same number
        ("0-1-10,7-2-3", "0-1-10", True),
        ("0-1-10", "0-1-11", False),
        ("0-1-10", "0-1-1,7-1-1", False),
        ("0-2-12,0-1-10", "0-1-11", False),
        ("0-2-12,0-1-10", "0-1-9", True),
        ("", "", True),
        (f"{A}:1", "", True),
        ("0-1-1", "", True),
        ("", f"{A}:1", False),
        ("", "0-1-1", False),
        ("0-1-1", f"{A}:1", False),
        (f"{A}:1", "0-1-1", False),
    ],
)
def test_contains(whole, part, expected):
    assert gtids.contains(whole, part) is expected


def test_canonical_text():
    assert gtids.canonical(f"{B}:2:1,\n{A.upper()}:X:4,{A}:7:1-3:2-5") == f"{A}:1-5:7:x:4,{B}:1-2"
    assert gtids.canonical("10-1-5, 9-2-7") == "9-2-7,10-1-5"


@seeded
@given(transactions, transactions)
def test_texts_behave_as_sets(one, other):
    assert gtids.contains(text_of(one), text_of(other)) == (set(one) >= set(other))
    assert (gtids.canonical(text_of(one)) == gtids.canonical(text_of(other))) == (set(one) == set(other))


@seeded
@given(transactions)
def test_encoding_is_read_back_whole_or_refused(listed):
    encoded = gtids.encode(text_of(listed))
    assert gtids.decode(encoded, is_mariadb=False) == gtids.canonical(text_of(listed))
    with pytest.raises(ValueError, match="cut short"):
        gtids.decode(encoded[:-1], is_mariadb=False)


def test_mariadb_file_start_gives_the_last_of_each_domain():
    listed = struct.pack("<I" + "IIQ" * 3, 3, *(7, 1, 3), *(0, 2, 50), *(0, 1, 40))
    assert gtids.decode(listed, is_mariadb=True) == "0-1-40,7-1-3"
