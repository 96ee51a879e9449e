"""A column or a row is hidden while another run, which still shows it, is under way or has been killed."""

from contextlib import nullcontext, suppress

import pytest

from rowferry import Replication, TablesFailedError
from rowferry.config import load_config
from rowferry.errors import BatchGoneError
from rowferry.load.pack import PART, Pack
from rowferry.run import reads
from rowferry.run.loading import load
from rowferry.staging.area import StagingArea
from rowferry.staging.parts import PartWriter
from tests.hazards.test_hidden_data import HIDING, shown
from tests.support.hidden import hashed

pytestmark = pytest.mark.usefixtures("mask_key")

UNFIT_SSN = r"UPDATE t SET ssn = '078-05\0' WHERE id = 3"
TOKEN = "ab" * 32


class Killed(BaseException):
    """Nothing tidies up after it."""


def kill(*_):
    raise Killed


def run_killed(replica, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(StagingArea, "seal", kill)
        replica.capture()


@pytest.fixture
def meanwhile(monkeypatch):
    """`meanwhile(action)` has it done just before the next run reads its rows."""
    read_table = reads.read_table

    def arrange(action):
        def interrupted(*arguments, **options):
            monkeypatch.setattr(reads, "read_table", read_table)
            action()
            return read_table(*arguments, **options)

        monkeypatch.setattr(reads, "read_table", interrupted)

    return arrange


@pytest.fixture
def earlier(replica):
    """Opens the config as it is now, for a process that will not see a later edit."""
    opened = []
    yield lambda: opened.append(Replication(load_config(replica.path), connections=replica.connections)) or opened[-1]
    for each in opened:
        each.close()


@pytest.mark.parametrize("is_first_load", [True, False])
def test_a_run_that_began_before_the_hiding_leaves_nothing(
    replica, people, everything, earlier, meanwhile, is_first_load
):
    people(on_unfit="set_aside")
    if not is_first_load:
        replica.run()
    replica.mysql.run(f"UPDATE t SET upd = '2026-02-01'; {UNFIT_SSN}")
    showing = earlier()
    meanwhile(lambda: replica.configure(cursor="upd", on_unfit="set_aside", **HIDING).run())
    assert [each.outcome for each in showing.run()] == ["loaded"]
    assert shown(everything()) == []
    replica.mysql.run("UPDATE t SET upd = '2026-02-02'")
    showing.run()
    assert shown(everything()) == []
    assert replica.rows("id, email") == [(n, hashed(f"{n}@example.com")) for n in range(1, 6)]


@pytest.mark.parametrize("has_changed", [True, False])
def test_what_it_wrote_before_it_was_killed_goes_with_the_next_run(
    replica, people, everything, earlier, meanwhile, monkeypatch, has_changed
):
    hiding = {"cursor": "upd", "on_unfit": "set_aside", "exclude": ["ssn", "email", "phone"]}
    people(on_unfit="set_aside").run()
    replica.mysql.run(f"UPDATE t SET upd = '2026-02-01'; {UNFIT_SSN}")
    showing = earlier()
    with monkeypatch.context() as patch, pytest.raises(Killed):
        meanwhile(lambda: (replica.configure(**hiding).run(), patch.setattr(StagingArea, "write", kill)))
        showing.run()
    assert shown(everything())
    replica.mysql.run(f"UPDATE t SET note = 'new' WHERE {has_changed}")
    assert replica.run().is_unchanged != has_changed
    assert shown(everything()) == []


def test_a_run_whose_files_are_deleted_as_it_writes_reads_again(replica, people, monkeypatch):
    people()
    seal = StagingArea.seal

    def delete_then_seal(area, batch):
        monkeypatch.setattr(StagingArea, "seal", seal)
        area.discard(batch.folder)
        return seal(area, batch)

    monkeypatch.setattr(StagingArea, "seal", delete_then_seal)
    assert (replica.run().rows_written, replica.ids()) == (5, [1, 2, 3, 4, 5])


def test_the_originals_of_a_column_that_was_renamed_before_its_first_load(replica, people, everything, monkeypatch):
    people(on_unfit="set_aside").mysql.run(UNFIT_SSN)
    run_killed(replica, monkeypatch)
    replica.mysql.run("ALTER TABLE t CHANGE ssn tax TEXT")
    replica.configure(cursor="upd", on_unfit="set_aside", exclude=["tax", "email", "phone"]).run()
    assert shown(everything()) == []


@pytest.mark.parametrize("hiding", [{"exclude": "ssn"}, {"columns": ["id", "note", "made", "upd"]}])
@pytest.mark.parametrize("is_first_load", [True, False])
def test_the_originals_of_a_column_that_only_a_later_source_has(replica, tenants, everything, hiding, is_first_load):
    tenants.add("ab").configure(on_unfit="set_aside", include="ssn" if not is_first_load else [])
    tenants.change("b", r"ALTER TABLE orders ADD ssn TEXT")
    if not is_first_load:
        tenants.sync()
    tenants.change("b", r"UPDATE orders SET ssn = '078-05\0'")
    tenants.configure(on_unfit="set_aside", include="ssn")
    replica.extract_all()
    assert shown(everything())
    assert {each.outcome for each in tenants.configure(on_unfit="set_aside", **hiding).call("run")} == {"loaded"}
    assert shown(everything()) == []


def test_hiding_spares_the_originals_of_a_listed_column_with_any_name(replica, everything):
    replica.mysql.run(
        r"CREATE TABLE t (id INT PRIMARY KEY, `größe x` TEXT, ssn TEXT); INSERT INTO t VALUES (1, 'kept\0', '078-05\0')"
    )
    replica.configure(on_unfit="set_aside").run()
    replica.configure(on_unfit="set_aside", columns=["id", "größe x"]).run()
    replica.run()
    assert shown(everything()) == [] and "kept" in everything()


@pytest.mark.parametrize("how", ["hide", "erase"])
def test_the_file_that_a_killed_load_had_made_for_several_tables(replica, people, everything, monkeypatch, how):
    people().mysql.run("CREATE TABLE u (id INT PRIMARY KEY); INSERT INTO u VALUES (1)")
    replica.configure({"t": {}, "u": {}}).capture()
    replica.mysql.run("UPDATE t SET note = 'new'; INSERT INTO u VALUES (2)")
    stage = Pack.stage
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(Pack, "stage", lambda *arguments: kill(stage(*arguments)))
        patch.setattr(StagingArea, "discard", lambda *_: [])
        replica.capture()
    assert replica.servers.packs.count_batches() == 1
    if how == "hide":
        replica.configure({"t": HIDING, "u": {}}).run()
    else:
        replica.mysql.run("DELETE FROM t WHERE id = 3")
        replica.replication.erase("t", [{"id": 3}], yes=True)
    assert "078-05-3" not in everything()


@pytest.mark.parametrize(("has_changed", "is_described"), [(True, False), (False, False), (False, True)])
def test_such_a_file_that_was_written_after_the_hiding_goes_with_the_next_run(
    replica, people, everything, earlier, monkeypatch, has_changed, is_described
):
    hiding = {"t": {"cursor": "upd", "exclude": ["ssn", "email", "phone"]}, "u": {}}
    people().mysql.run("CREATE TABLE u (id INT PRIMARY KEY); INSERT INTO u VALUES (1)")
    replica.configure({"t": {"cursor": "upd"}, "u": {}}).capture()
    replica.mysql.run("UPDATE t SET upd = '2026-02-01'; INSERT INTO u VALUES (2)")
    showing, write = earlier(), PartWriter.write

    def hide_then_write(writer, rows):
        if PART in rows.column_names:  # the batches have been read back
            patch.setattr(PartWriter, "write", write)
            ((key, _),) = replica.servers.bucket.listing(f"{replica.servers.packs.root}/")
            description = replica.servers.bucket.get(key)
            replica.configure(hiding).run()
            if is_described:  # as if the pack had been begun after the hiding
                replica.servers.bucket.put(key, description)
            patch.setattr(StagingArea, "write_manifest", kill)
            patch.setattr(StagingArea, "discard", lambda *_: [])
        write(writer, rows)

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(PartWriter, "write", hide_then_write)
        showing.run()
    assert shown(everything())
    replica.mysql.run(f"UPDATE t SET note = 'new' WHERE {has_changed}")
    assert replica.run().is_unchanged != has_changed
    assert shown(everything()) == []


@pytest.fixture
def overlap(replica, meanwhile):
    """A first run under the old config is planned, and commits once another under the new one has been planned."""

    def run_both(old, new):
        job = replica.configure(**old).job()
        meanwhile(lambda: load(reads.extract_all(job)))
        assert replica.configure(**old | new).run().outcome == "loaded"

    replica.mysql.run("CREATE TABLE t (id INT PRIMARY KEY, token CHAR(64), upd DATE)")
    replica.mysql.run("INSERT INTO t VALUES (1, %s, '2026-01-01')", [TOKEN])
    return run_both


def test_a_first_load_that_commits_while_a_run_with_an_exclude_reads(replica, overlap, everything):
    overlap({"cursor": "upd"}, {"exclude": "token"})
    assert TOKEN not in everything()


def test_a_first_load_that_commits_while_a_run_with_a_mask_reads(replica, overlap):
    overlap({"cursor": "upd", "history": True}, {"mask": {"token": "hash"}})
    replica.run()
    assert set(replica.versions("token")) == {(hashed(TOKEN),)}


def test_a_masked_batch_that_loads_after_a_first_load_in_clear_is_not_hashed_again(replica, people, earlier):
    people()
    showing = earlier()
    masked = replica.configure(cursor="upd", mask={"email": "hash"}).extract()
    replica.mysql.run("DELETE FROM t WHERE id = 3")
    showing.run()
    with pytest.raises(BatchGoneError, match="hid other columns"):
        replica.load(masked)
    replica.run()
    replica.verify(repair=True)
    assert replica.rows("id, email") == [(n, hashed(f"{n}@example.com")) for n in (1, 2, 4, 5)]
    assert replica.ids(deleted=True) == []


@pytest.mark.parametrize("is_first_load", [True, False])
def test_a_run_that_began_before_a_new_where_loads_no_row_that_it_leaves_out(
    replica, people, earlier, meanwhile, is_first_load
):
    people(history=True)
    if not is_first_load:
        replica.run()
    replica.mysql.run("INSERT INTO t (id, email, upd) VALUES (6, '6@example.com', '2026-01-06')")
    unfiltered = earlier()
    meanwhile(lambda: replica.configure(cursor="upd", history=True, where="id < 3").run())
    with suppress(TablesFailedError):
        unfiltered.run()
    ids = replica.ids()
    replica.run()
    assert (ids, (6,) in replica.versions("id")) == ([1, 2], False)


def test_a_run_that_began_before_a_new_where_does_not_make_the_ledger_forget_it(replica, people, earlier, meanwhile):
    people().run()
    replica.mysql.run("UPDATE t SET note = 'new'")
    unfiltered = earlier()
    meanwhile(lambda: replica.configure(cursor="upd", where="id < 3").run())
    with suppress(TablesFailedError):
        unfiltered.run()
    done = replica.configure(cursor="upd").call("run")
    assert (replica.ids(), "had a `where`" in done.err) == ([1, 2], True)


def test_a_first_load_with_hashes_that_commits_while_a_run_with_an_exclude_reads(overlap, everything):
    overlap({"cursor": "upd", "mask": {"token": "hash"}}, {"mask": {}, "exclude": "token"})
    assert hashed(TOKEN) not in everything()


def test_a_first_load_that_commits_while_a_run_with_a_where_reads(overlap, everything):
    overlap({"cursor": "upd"}, {"where": "id > 1"})
    assert TOKEN not in everything()


def test_a_first_load_of_all_rows_that_commits_before_a_third_run_records_the_where(replica, people, earlier):
    people()
    unfiltered = earlier()
    filtered = replica.configure(cursor="upd", where="id < 3").extract()
    unfiltered.run()
    replica.job()
    with pytest.raises(BatchGoneError, match="another `where`"):
        replica.load(filtered)
    replica.run()
    assert replica.ids() == [1, 2]


@pytest.mark.parametrize("mode", ["upsert", "replace"])
def test_a_batch_is_not_made_stale_by_the_entry_that_records_its_own_where(replica, people, mode):
    people(mode=mode).run()
    replica.load(replica.configure(mode=mode, cursor="upd", where="id < 3").extract())
    assert replica.ids() == [1, 2]


@pytest.mark.parametrize("hiding", [{"where": "id < 2"}, {"exclude": "ssn"}])
@pytest.mark.parametrize("is_hiding_first", [True, False])
def test_two_first_loads_of_many_sources_that_hide_differently(replica, tenants, everything, hiding, is_hiding_first):
    table = "CREATE TABLE t (id INT PRIMARY KEY, ssn TEXT, upd DATE); INSERT INTO t VALUES (2, '078-05', '2026-01-01')"
    tenants.add("ab", f"{table}, (1, NULL, '2026-01-01')")
    tenants.configure(tables={"t": {"cursor": "upd", "include": "ssn"}})
    showing = replica.job()
    tenants.configure(tables={"t": {"cursor": "upd"} | hiding})
    hidden = replica.job()
    first, second = (hidden, showing) if is_hiding_first else (showing, hidden)
    load(reads.extract_all(first))
    assert {type(each) for each in load(reads.extract_all(second)).staged.values()} == {BatchGoneError}
    tenants.call("run")
    assert shown(everything()) == []


@pytest.mark.parametrize("where", ["id < 3", "id < 2"])
def test_a_batch_of_an_earlier_release_loads_unless_the_where_has_changed(replica, people, where):
    people(where="id < 3").run()
    staged = replica.extract().but(sequence_before=None, withheld=None)
    replica.configure(cursor="upd", where=where).job()
    with nullcontext() if where == "id < 3" else pytest.raises(BatchGoneError, match="another `where`"):
        assert replica.load(staged).outcome == "loaded"


def test_a_batch_that_was_extracted_before_a_new_where_is_not_loaded(replica, people, everything):
    batch = people().extract()
    with pytest.raises(BatchGoneError, match="another `where`"):
        replica.configure(cursor="upd", where="id < 3").load(batch)
    assert "3@example.com" not in everything()


def test_overlapping_backfills_of_a_masked_table_after_an_empty_day(replica, people):
    people(mask={"email": "hash"}).run("2025-01-01")
    for batch in [replica.extract(f"2026-01-0{n}") for n in (2, 3)]:
        replica.load(batch)
    assert {2, 3} <= set(replica.ids())
