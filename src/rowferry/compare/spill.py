"""Keeps rows in a temporary file, in parts by their identity, so that any number of them can be matched in memory."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import pyarrow as pa
import pyarrow.compute as pc

from rowferry.errors import MachineError

MAX_PARTS = 16**3
_PREFIXES = [f"{number:03x}" for number in range(MAX_PARTS)]


@contextmanager
def _on_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise MachineError(
            f"Comparing the rows needs temporary files, which cannot be kept in {tempfile.tempdir or 'any folder'}: "
            f"{error.strerror or error}. Free some space there, or set TMPDIR to a folder that has room."
        ) from error


class Spill:
    @_on_disk()
    def __init__(self, parts: int) -> None:
        self._parts, self._file = parts, tempfile.TemporaryFile()  # noqa: SIM115 - see `close`
        self._places: dict[int, list[tuple[int, int]]] = defaultdict(list)
        self._schema = pa.schema({"identity": pa.string()})
        self.rows = 0

    def close(self) -> None:
        with suppress(OSError):  # it may try again to write what did not fit
            self._file.close()

    def add(self, rows: pa.Table) -> None:
        """All must have one schema, with the column `identity`."""
        if self._parts == 1 or not len(rows):
            return self.add_to_part(0, rows)
        prefix = pc.index_in(pc.utf8_slice_codeunits(rows["identity"], 0, 3), pa.array(_PREFIXES))
        part = pc.divide(pc.multiply(prefix, self._parts), MAX_PARTS)
        order, start = pc.sort_indices(part), 0
        rows = rows.take(order)
        for counted in pc.value_counts(part.take(order)).to_pylist():
            self.add_to_part(counted["values"], rows.slice(start, counted["counts"]))
            start += counted["counts"]
        return None

    @_on_disk()
    def add_to_part(self, part: int, rows: pa.Table) -> None:
        self._schema, self.rows = rows.schema, self.rows + len(rows)
        for batch in rows.to_batches():
            self._places[part].append((self._file.seek(0, 2), self._file.write(batch.serialize())))

    @_on_disk()
    def part(self, number: int) -> pa.Table:
        batches = []
        for offset, size in self._places[number]:
            self._file.seek(offset)
            batches.append(pa.ipc.read_record_batch(self._file.read(size), self._schema))
        return pa.Table.from_batches(batches, self._schema)
