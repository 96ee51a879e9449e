"""A column is hidden while another run, which still shows it, is under way or has been killed."""

import pytest

from rowferry import Replication
from rowferry.config import load_config
from rowferry.load.pack import PART, Pack
from rowferry.run import reads
from rowferry.staging.area import StagingArea
from rowferry.staging.parts import PartWriter
from tests.hazards.test_hidden_data import HIDING, shown
from tests.support.hidden import hashed

pytestmark = pytest.mark.usefixtures("mask_key")

UNFIT_SSN = r"UPDATE t SET ssn = '078-05\0' WHERE id = 3"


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
