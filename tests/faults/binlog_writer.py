"""An application that changes three MySQL tables at random, in every way that the binary log treats differently."""

from contextlib import closing
from dataclasses import dataclass

import MySQLdb

from tests.faults.oracle import SECRET_PREFIX

KEYS = {"parent": range(1, 9), "child": range(1, 13), "tag": ["a", "A", "a ", "a  ", "", " ", "é", "e", "b", "😀"]}
TABLES = tuple(KEYS)
TEXTS = [None, "", "a", "a ", "é😀", "\\N"]
UNFIT = "x" * 70_000
_STYLES = {None: 8, "binlog_format = STATEMENT": 1, "binlog_row_image = MINIMAL": 2, "binlog_row_image = NOBLOB": 1}
_KINDS = {"insert": 8, "update": 6, "delete": 3, "new key": 5, "replace": 2, "all rows": 1}
_LOCKED, _DUPLICATE, _NO_PARENT = 1205, 1062, 1452
_COLUMNS = """n INT NOT NULL, v MEDIUMTEXT, secret VARCHAR(20), parent_id INT,
    upd DATETIME(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6) ON UPDATE CURRENT_TIMESTAMP(6)"""


def varied(chance, weights):
    """Leaves out some choices and favours others. With all in every history, checksums would cover up most faults."""
    first, *others = weights
    return {first: weights[first]} | {choice: weights[choice] * chance.choice([0, 0, 1, 1, 3]) for choice in others}


def pick(chance, weights):
    return chance.choices(list(weights), weights.values())[0]


@dataclass
class Prepared:
    xid: str
    connection: MySQLdb.Connection
    versions: set
    locks: set


class Writer:
    """Each write gives `n` a new number, its version. `states` has the tables' rows after every commit."""

    def __init__(self, mysql, chance, tell):
        self.mysql, self.chance, self.tell = mysql, chance, tell
        self.version, self.states, self.prepared = 0, [], []
        self._styles, self._kinds = varied(chance, _STYLES), varied(chance, _KINDS)
        self.uncommitted = set()  # versions
        self.added = {table: [] for table in TABLES}
        compression = "log_bin_compress" if mysql.is_mariadb else "binlog_transaction_compression"
        self._choices = {"binlog_row_metadata": ["FULL", "MINIMAL"], compression: [0, 1]}
        self._settings = {name: mysql.rows(f"SELECT @@global.{name}")[0][0] for name in self._choices}
        exact = "utf8mb4_nopad_bin" if mysql.is_mariadb else "utf8mb4_0900_bin"
        collation = chance.choice([exact, exact, "utf8mb4_general_ci"])
        on_delete = chance.choice(["CASCADE", "CASCADE", "SET NULL"])
        tell(f"tag's key is in {collation}; ON DELETE {on_delete}")
        mysql.run(
            f"""CREATE TABLE parent (id INT PRIMARY KEY, {_COLUMNS});
            CREATE TABLE child (id INT PRIMARY KEY, {_COLUMNS},
                FOREIGN KEY (parent_id) REFERENCES parent (id) ON DELETE {on_delete} ON UPDATE CASCADE);
            CREATE TABLE tag (id VARCHAR(4) COLLATE {collation} PRIMARY KEY, {_COLUMNS})"""
        )
        self._note_state()
        with closing(self._session()) as session:
            for table in TABLES * chance.choice([0, 6, 6, 6, 6, 6]):
                self._attempt(session, *self._insert(table, chance.choice(KEYS[table])))
        self._note_state()

    def close(self):
        self.end_every_xa()
        for name, value in self._settings.items():
            self.mysql.run(f"SET GLOBAL {name} = %s", [value])

    @property
    def unfit_rows(self):
        return [(table, id) for table in TABLES for id, row in self.states[-1][table].items() if row[1] == UNFIT]

    # Rows

    def transaction(self):
        with closing(self._session(style := pick(self.chance, self._styles))) as session:
            self._execute(session, "BEGIN")
            versions, _ = self._work(session, may_use_temporary_table=style != "binlog_format = STATEMENT")
            if self.chance.random() < 0.2:
                self._execute(session, "ROLLBACK")
                self.uncommitted |= versions
            else:
                self._execute(session, "COMMIT")
        self._note_state()

    def prepare_xa(self):
        session, xid = (
            self._session(pick(self.chance, self._styles)),
            f"'{self.mysql.name}-{len(self.states)}-{self.version}'",
        )
        self.version += 1
        self._execute(session, f"XA START {xid}")
        versions, locks = self._work(session, may_use_temporary_table=False)
        self._execute(session, f"XA END {xid}")
        self._execute(session, f"XA PREPARE {xid}")
        self.prepared.append(Prepared(xid, session, versions, locks))
        self.uncommitted |= versions

    def end_xa(self):
        if not self.prepared:
            return
        ended, commits = self.prepared.pop(self.chance.randrange(len(self.prepared))), self.chance.random() < 0.6
        with closing(ended.connection) as session:
            self._execute(session, f"XA {'COMMIT' if commits else 'ROLLBACK'} {ended.xid}")
        if commits:
            self.uncommitted -= ended.versions
        self._note_state()

    def end_every_xa(self):
        while self.prepared:
            self.end_xa()

    def set_or_correct_unfit_value(self):
        unfit, table = self.unfit_rows, self.chance.choice(TABLES)
        with closing(self._session()) as session:
            for each, id in unfit or [(table, self._some_key(table))]:
                self._attempt(session, *self._update(each, id, "fit" if unfit else UNFIT))
                self._note_state()

    # Definitions

    def alter(self):
        table, column = self.chance.choice(TABLES), self.chance.choice(["c1", "c2"])
        place = self.chance.choice(["", "FIRST", "AFTER id"])
        self.version += 1
        add, drop = f"ADD {column} INT NOT NULL DEFAULT {self.version} {place}", f"DROP {column}"
        changes = [drop, f"{drop}, {add}"] if column in self.added[table] else [add, add]
        change = self.chance.choice([*changes, f"MODIFY n BIGINT NOT NULL {place}", f"MODIFY parent_id INT {place}"])
        if self._define(f"ALTER TABLE {table} {change}") and change in (add, drop):
            self.added[table] = sorted(set(self.added[table]) ^ {column})

    def truncate(self):
        self._define(f"TRUNCATE {self.chance.choice(['child', 'tag'])}")

    def swap_in_a_copy(self):
        """As an online schema change does, but with other rows."""
        self._define(
            "DROP TABLE IF EXISTS ghost, old",
            "CREATE TABLE ghost LIKE tag",
            "INSERT INTO ghost SELECT * FROM tag WHERE MOD(n, 4) > 0",
            "RENAME TABLE tag TO old, ghost TO tag",
        )

    # The log

    def rotate_log(self):
        self.tell("FLUSH BINARY LOGS")
        self.mysql.run("FLUSH BINARY LOGS")

    def purge_log(self):
        self.rotate_log()
        kept = self.chance.choice(self.mysql.rows("SHOW BINARY LOGS")[-2:])[0]
        self.tell(f"PURGE BINARY LOGS TO '{kept}'")
        self.mysql.run("PURGE BINARY LOGS TO %s", [kept])

    def change_a_setting(self):
        name = self.chance.choice(list(self._choices))
        value = self.chance.choice(self._choices[name])
        self.tell(f"SET GLOBAL {name} = {value}")
        self.mysql.run(f"SET GLOBAL {name} = %s", [value])

    def _session(self, style=None):
        session = self.mysql.connect()
        session.query("SET innodb_lock_wait_timeout = 0, lock_wait_timeout = 0")  # on MySQL, a second
        if style:
            self._execute(session, f"SET {style}")
        return session

    def _work(self, session, may_use_temporary_table):
        """Returns the versions that a commit would publish, and the rows that it has locked."""
        first, savepoints, locks = self.version + 1, [], set()
        if may_use_temporary_table and self.chance.random() < 0.5:
            self._execute(session, "CREATE TEMPORARY TABLE scratch (a INT)")  # now the log gets what is rolled back
        for _ in range(self.chance.choice([1, 2, 4, 8])):
            if (luck := self.chance.random()) < 0.3:
                name = self.chance.choice(["one", "ONE", "two"])
                self._execute(session, f"SAVEPOINT {name}")
                savepoints = [*(each for each in savepoints if each[0] != name.lower()), (name.lower(), self.version)]
            locks |= self._attempt(session, *self._some_write())
            if savepoints and not 0.1 < luck < 0.7:
                del savepoints[self.chance.randrange(len(savepoints)) + 1 :]
                name, version = savepoints[-1]
                self._execute(session, f"ROLLBACK TO {name}")
                self.uncommitted.update(range(version + 1, self.version + 1))
        return set(range(first, self.version + 1)) - self.uncommitted, locks

    def _some_write(self):
        """Returns its SQL, its parameters, and the rows that it needs."""
        table = self.chance.choice(TABLES)
        old, new = self._some_key(table), self.chance.choice(KEYS[table])
        kind = pick(self.chance, self._kinds)
        if kind in ("insert", "replace"):
            return self._insert(table, new, kind.upper())
        if kind == "update":
            return self._update(table, old, self.chance.choice(TEXTS))
        if kind == "delete":
            return f"DELETE FROM {table} WHERE id = %s", [old], {(table, old)}
        if kind == "new key":
            return f"UPDATE {table} SET id = %s WHERE id = %s", [new, old], {(table, old), (table, new)}
        self.version += 1
        shift = "" if table == "tag" else ", id = id + 1"  # each row takes the key that another has just left
        rows = {(table, id) for id in (*KEYS[table], *self.states[-1][table])}
        return f"UPDATE {table} SET n = {self.version}{shift} ORDER BY id DESC", [], rows

    def _insert(self, table, id, verb="INSERT"):
        self.version += 1
        parents = [parent for (parent,) in self.mysql.rows("SELECT id FROM parent ORDER BY id") if table == "child"]
        parent = self.chance.choice([*parents, None])
        row = [id, self.version, self.chance.choice(TEXTS), f"{SECRET_PREFIX}{self.version}", parent]
        sql = f"{verb} INTO {table} (id, n, v, secret, parent_id) VALUES (%s, %s, %s, %s, %s)"
        return sql, row, {(table, id), *([("parent", parent)] if parent else [])}

    def _update(self, table, id, v):
        self.version += 1
        return f"UPDATE {table} SET n = %s, v = %s WHERE id = %s", [self.version, v, id], {(table, id)}

    def _some_key(self, table):
        return self.chance.choice([*self.states[-1][table], self.chance.choice(KEYS[table])])

    def _attempt(self, session, sql, params, rows):
        if any(rows & each.locks for each in self.prepared):
            return set()
        try:
            self._execute(session, sql, params)
        except MySQLdb.Error as error:
            if error.args[0] not in (_LOCKED, _DUPLICATE, _NO_PARENT):
                raise
            self.tell(f"-- which failed with {error.args[0]}")
        return rows

    def _define(self, *statements):
        """Returns False if a reader's snapshot stood in the way."""
        self.end_every_xa()
        with closing(self._session()) as session:
            for sql in statements:
                try:
                    self._execute(session, sql)
                except MySQLdb.OperationalError as error:
                    if error.args[0] != _LOCKED:
                        raise
                    self.tell(f"-- which failed with {_LOCKED}")
                    return False
        self._note_state()
        return True

    def _execute(self, session, sql, params=()):
        self.tell((sql % tuple(map(repr, params)))[:160])
        session.cursor().execute(sql, params)

    def _note_state(self):
        rows = {table: self.mysql.rows(f"SELECT id, n, v, parent_id, upd FROM {table} ORDER BY id") for table in TABLES}
        self.states.append({table: {id: tuple(rest) for id, *rest in rows[table]} for table in TABLES})
