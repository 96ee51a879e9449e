"""One client's session. Its messages are translated, sent to PostgreSQL, and answered in their order."""

import socket
import struct
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

from rowferry.sandbox.standin.database import Database
from rowferry.sandbox.standin.loader import Loader
from rowferry.sandbox.standin.names import stored_name, with_long_names
from rowferry.sandbox.standin.pace import Pace
from rowferry.sandbox.standin.statements import translate
from rowferry.sandbox.standin.steps import Copy, Passed, Script, Step
from rowferry.sandbox.standin.wire import Backend, Channel, Row, SqlError, pack_values, unpack_values

_CANCEL, _SSL, _GSS = (struct.pack("!i", code) for code in (80877102, 80877103, 80877104))
_MAX_STARTUP_BYTES = 10_000
_MAX_STATEMENT_BYTES = 16 << 20
_STARTUP_PARAMETERS = (b"user", b"application_name", b"client_encoding")
_LOGIN_NEEDS_NO_ANSWER = (0, 12)
_BYTEA, _NAME = 17, 19
# The replies that end each message of the extended protocol.
_LAST_REPLIES = {b"P": b"1", b"B": b"2", b"C": b"3", b"D": b"Tn", b"E": b"CIs"}
# So many failures in a row lock a user, until its password is set again or the stand-in restarts.
_MAX_FAILED_LOGINS = 5
_failed_logins: Counter[str] = Counter()


@dataclass
class _Prepared:
    step: Step
    parameter_types: tuple[int, ...] = ()
    column_types: list[int] = field(default_factory=list)


class Session:
    def __init__(
        self, client: socket.socket, server: socket.socket, database: Database, loader: Loader, pace: Pace
    ) -> None:
        self._client, self._backend = Channel(client), Backend(server)
        self._database, self._loader, self._pace = database, loader, pace
        self._statements: dict[bytes, _Prepared] = {}
        self._portals: dict[bytes, _Prepared] = {}
        self._unanswered: list[tuple[bytes, _Prepared]] = []  # sent on, so that one round trip serves several
        self._from_psql = False
        self._skipping = False  # after an error, the protocol ignores all up to the next Sync

    def run(self) -> None:
        with suppress(OSError):
            try:
                if self._log_in():
                    while (message := self._client.receive())[0] != b"X":
                        self._handle(*message)
            except SqlError as fatal:
                self._client.send(b"E", fatal.encode())
            self._client.flush()

    def _log_in(self) -> bool:
        while (packet := self._startup_packet()) in (_SSL, _GSS):
            self._client.write(b"N")
        if packet.startswith(_CANCEL):
            self._backend.send(b"", packet)
            self._backend.flush()
            return False
        words = packet[4:].split(b"\0")
        given = dict(zip(words[::2], words[1::2], strict=False))
        self._from_psql = given.get(b"application_name") == b"psql"
        database = given.get(b"database", b"").decode(errors="replace")
        if database != self._database.name:
            raise SqlError(f'database "{database}" does not exist', "3D000", severity="FATAL")
        user = given.get(b"user", b"").decode(errors="replace")
        if _failed_logins[user] >= _MAX_FAILED_LOGINS:
            raise SqlError(f'user "{user}" is locked after too many failed logins', "28000", severity="FATAL")
        kept = b"".join(b"%s\0%s\0" % (name, given[name]) for name in _STARTUP_PARAMETERS if name in given)
        self._backend.send(b"", packet[:4] + kept + b"database\0%s\0\0" % database.encode())
        try:
            self._authenticate(is_aws_driver=b"driver_version" in given)
        except SqlError as refusal:
            if refusal.fields["C"] == "28P01" and user != self._database.user:  # never lock the superuser
                _failed_logins[user] += 1
            raise
        _failed_logins.pop(user, None)
        return True

    def _authenticate(self, *, is_aws_driver: bool) -> None:
        for kind, body in self._backend.replies():
            if kind == b"S" and body.startswith(b"server_version\0") and is_aws_driver:
                body = b"server_version\x008.0.2\0"  # Redshift's version; psql gets the real one, so that \d works
            self._client.send(kind, body)
            if kind == b"R" and struct.unpack_from("!i", body)[0] not in _LOGIN_NEEDS_NO_ANSWER:
                self._backend.send(*self._client.receive())
        self._client.send(b"Z", self._backend.status)

    def _startup_packet(self) -> bytes:
        (size,) = struct.unpack("!i", self._client.read(4))
        if not 8 <= size <= _MAX_STARTUP_BYTES:
            raise SqlError("invalid length of startup packet", "08P01", severity="FATAL")
        return self._client.read(size - 4)

    def _handle(self, kind: bytes, body: bytes) -> None:
        try:
            if kind in b"PBCQ":  # these may depend on the replies so far
                self._await_replies()
            if kind == b"S":
                self._skipping = False
                self._await_replies(syncs=True)
            elif kind == b"Q":
                self._simple_query(body)
            elif kind in _LAST_REPLIES and not self._skipping:
                self._extended(kind, body)
            if not self._client.has_input:
                self._await_replies()
        except SqlError as error:
            if error.fields["S"] != "ERROR":
                raise
            if self._backend.status == b"T":
                with suppress(SqlError):
                    self._backend.query("fail")  # the proxy's own errors must abort the transaction too
            self._client.send(b"E", _as_redshift(error).encode())
            self._skipping = kind not in b"SQ"
        if kind in b"SQ":
            self._client.send(b"Z", self._backend.status)

    def _translate(self, sql: bytes) -> list[Step]:
        if len(sql) > _MAX_STATEMENT_BYTES:
            raise SqlError("Statement is too large: the limit is 16 MB", "42601")
        try:
            steps = translate(sql.decode(), self._from_psql)
        except UnicodeDecodeError:
            raise SqlError("The statement is not valid UTF-8", "22021") from None
        except (ValueError, RecursionError):
            raise SqlError("syntax error, or more nesting than the stand-in can read", "42601") from None
        self._database.save_long_names()
        return steps or [Passed("")]

    def _simple_query(self, body: bytes) -> None:
        for step in self._translate(body[:-1]):
            self._pace.wait_before(step, in_transaction=self._backend.in_transaction)
            if isinstance(step, Passed):
                self._backend.send(b"Q", step.sql.encode() + b"\0")
                prepared = _Prepared(step)
                for reply in self._backend.replies():
                    self._relay(*reply, prepared)
            else:
                self._perform(step)

    def _extended(self, kind: bytes, body: bytes) -> None:
        name, _, rest = body.partition(b"\0")
        prepared = _Prepared(Passed(""))
        if kind == b"P":
            sql, _, types = rest.partition(b"\0")
            step, *more = self._translate(sql)
            if more:
                raise SqlError("cannot insert multiple commands into a prepared statement", "42601")
            # PostgreSQL prepares an empty statement in place of one that the proxy will perform.
            body = b"\0".join([name, step.sql.encode() if isinstance(step, Passed) else b"", types])
            self._statements[name] = _Prepared(step)
        elif kind == b"B":
            prepared = self._portals[name] = self._statements.get(rest.partition(b"\0")[0], prepared)
            body = _with_stored_values(body, prepared.parameter_types)
        elif kind == b"E":
            prepared = self._portals.get(name, prepared)
            self._pace.wait_before(prepared.step, in_transaction=self._backend.in_transaction)
            if not isinstance(prepared.step, Passed):
                self._await_replies()
                self._perform(prepared.step)
                return
        else:
            known = self._statements if name.startswith(b"S") else self._portals
            prepared = known.pop(name[1:], prepared) if kind == b"C" else known.get(name[1:], prepared)
        self._backend.send(kind, body)
        self._unanswered.append((kind, prepared))

    def _await_replies(self, *, syncs: bool = False) -> None:
        unanswered, self._unanswered = self._unanswered, []
        if syncs or unanswered:
            self._backend.send(b"S" if syncs else b"H")
        for kind, prepared in unanswered:
            reply = b"?"
            while reply not in _LAST_REPLIES[kind]:
                reply, content = self._backend.receive()
                if reply == b"E":
                    error = SqlError.parse(content)
                    if error.fields["S"] == "ERROR":  # PostgreSQL skips all up to a Sync
                        if not syncs:
                            self._backend.send(b"S")
                        self._relay_until_ready()
                    raise error
                self._relay(reply, content, prepared)
        if syncs:
            self._relay_until_ready()

    def _relay_until_ready(self) -> None:
        for reply in self._backend.replies():
            self._client.send(*reply)

    def _relay(self, kind: bytes, body: bytes, prepared: _Prepared) -> None:
        if kind == b"D":
            if _BYTEA in prepared.column_types or _NAME in prepared.column_types:
                body = pack_values(_as_shown(unpack_values(body)[0], prepared.column_types))
        elif kind == b"T":
            body, prepared.column_types = _describe_columns(body)
        elif kind == b"t":
            prepared.parameter_types = struct.unpack_from(f"!{len(body) // 4}I", body, 2)
        self._client.send(kind, body)

    def _perform(self, step: Script | Copy) -> None:
        backend = self._backend
        if isinstance(step, Copy):
            self._loader.copy(step, backend)
        elif step.outside_block and backend.in_transaction:
            raise SqlError(f"{step.outside_block} cannot run inside a transaction block", "25001")
        else:
            commit = ["COMMIT", "BEGIN"] if step.commits and backend.in_transaction else []
            backend.query("; ".join(step.sql + commit))
            if step.unlocks:
                _failed_logins.pop(step.unlocks, None)
        self._client.send(b"C", b"COPY\0" if isinstance(step, Copy) else step.tag.encode() + b"\0")


def _as_redshift(error: SqlError) -> SqlError:
    if error.fields["C"] == "40001":
        return SqlError("1023", "XX000", f"Serializable isolation violation on table: {error}")
    # Positions and contexts would point into the translated SQL.
    error.fields = {letter: with_long_names(text) for letter, text in error.fields.items() if letter in "SCMDH"}
    return error


def _describe_columns(body: bytes) -> tuple[bytes, list[int]]:
    """A row description with long names restored, and its columns' types."""
    parts, types, at = [body[:2]], [], 2
    while at < len(body):
        end = body.index(b"\0", at)
        parts += [with_long_names(body[at:end].decode()).encode(), body[end : end + 19]]
        types.append(struct.unpack_from("!I", body, end + 7)[0])
        at = end + 19
    return b"".join(parts), types


def _as_shown(values: Row, types: list[int]) -> Row:
    for at, (value, kind) in enumerate(zip(values, types, strict=True)):
        if value and kind == _BYTEA:
            values[at] = value.removeprefix(b"\\x")
        elif value and kind == _NAME:
            values[at] = with_long_names(value.decode()).encode()
    return values


def _with_stored_values(bind: bytes, types: tuple[int, ...]) -> bytes:
    """Rewrites bound values: the driver's bare hex gets PostgreSQL's prefix, and long names become their aliases."""
    if _BYTEA not in types and _NAME not in types:
        return bind
    formats = bind.index(b"\0", bind.index(b"\0") + 1) + 1
    start = formats + 2 + 2 * struct.unpack_from("!H", bind, formats)[0]
    values, end = unpack_values(bind, start)
    for at, (value, kind) in enumerate(zip(values, types, strict=False)):
        if value and kind == _BYTEA:
            values[at] = b"\\x" + value
        elif value and kind == _NAME:
            values[at] = stored_name(value.decode()).encode()
    return bind[:start] + pack_values(values) + bind[end:]
