"""PostgreSQL's wire protocol, which Redshift shares: framing, errors, and the proxy's own queries."""

import socket
import struct
from collections.abc import Iterable, Iterator

_READ_SIZE = 1 << 16
_HEADER = struct.Struct("!ci")

Row = list[bytes | None]


class SqlError(Exception):
    """An error for the client, from PostgreSQL or from the proxy. `fields` are keyed by the protocol's letters."""

    def __init__(self, message: str, state: str = "0A000", detail: str = "", *, severity: str = "ERROR") -> None:
        super().__init__(message)
        self.fields = {"S": severity, "C": state, "M": message} | ({"D": detail} if detail else {})

    @classmethod
    def parse(cls, body: bytes) -> "SqlError":
        fields = {chr(field[0]): field[1:].decode(errors="replace") for field in body.split(b"\0") if field}
        error = cls(fields["M"])
        error.fields = fields
        return error

    def encode(self) -> bytes:
        return "".join(f"{letter}{text}\0" for letter, text in self.fields.items()).encode() + b"\0"


def unsupported(what: str) -> SqlError:
    return SqlError(f"{what} is not supported by Redshift")


def pack_values(values: Row) -> bytes:
    cells = (struct.pack("!i", -1) if value is None else struct.pack("!i", len(value)) + value for value in values)
    return struct.pack("!H", len(values)) + b"".join(cells)


def unpack_values(body: bytes, at: int = 0) -> tuple[Row, int]:
    """A counted list of values, as in a data row or a Bind message, and the position after it."""
    (count,) = struct.unpack_from("!H", body, at)
    at += 2
    values: Row = []
    for _ in range(count):
        (size,) = struct.unpack_from("!i", body, at)
        values.append(None if size < 0 else body[at + 4 : at + 4 + size])
        at += 4 + max(size, 0)
    return values, at


class Channel:
    """One socket. Output is buffered until we need to read from the peer."""

    def __init__(self, connected: socket.socket) -> None:
        connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket = connected
        self._incoming = bytearray()
        self._outgoing = bytearray()

    @property
    def has_input(self) -> bool:
        return bool(self._incoming)

    def read(self, size: int) -> bytes:
        while len(self._incoming) < size:
            self.flush()
            chunk = self._socket.recv(_READ_SIZE)
            if not chunk:
                raise ConnectionResetError
            self._incoming += chunk
        data = bytes(self._incoming[:size])
        del self._incoming[:size]
        return data

    def receive(self) -> tuple[bytes, bytes]:
        kind, size = _HEADER.unpack(self.read(_HEADER.size))
        return kind, self.read(size - 4)

    def write(self, data: bytes) -> None:
        self._outgoing += data
        if len(self._outgoing) > _READ_SIZE:
            self.flush()

    def send(self, kind: bytes, body: bytes = b"") -> None:
        self.write(kind + struct.pack("!i", len(body) + 4) + body)

    def flush(self) -> None:
        if self._outgoing:
            self._socket.sendall(self._outgoing)
            self._outgoing.clear()


class Backend(Channel):
    """A client's own connection to PostgreSQL, so that whatever runs here has that client's privileges."""

    status = b"I"

    @property
    def in_transaction(self) -> bool:
        return self.status != b"I"

    def replies(self) -> Iterator[tuple[bytes, bytes]]:
        """Messages until the server is ready again; an error among them is raised at the end."""
        error = None
        while True:
            kind, body = self.receive()
            if kind == b"Z":
                self.status = body
                break
            if kind == b"E":
                error = SqlError.parse(body)
                if error.fields["S"] != "ERROR":
                    raise error
            else:
                yield kind, body
        if error:
            raise error

    def query(self, sql: str) -> list[list[str]]:
        self.send(b"Q", sql.encode() + b"\0")
        rows = [unpack_values(body)[0] for kind, body in self.replies() if kind == b"D"]
        return [[(value or b"").decode() for value in row] for row in rows]

    def copy_in(self, sql: str, chunks: Iterable[bytes]) -> None:
        self.send(b"Q", sql.encode() + b"\0")
        replies = self.replies()
        next(kind for kind, _ in replies if kind == b"G")
        try:
            for chunk in chunks:
                self.send(b"d", chunk)
        except Exception:
            self.send(b"f", b"the load failed\0")
            try:
                list(replies)
            except SqlError as error:
                if error.fields["C"] != "57014":  # 57014 only echoes our abort; others came earlier
                    raise
            raise
        self.send(b"c")
        list(replies)
