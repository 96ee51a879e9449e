from collections.abc import Callable
from typing import Any

def new(description: bytes, open_stream: Callable[[str, memoryview], Any], /) -> object:
    """A decoder. `open_stream(codec, compressed)` gives something with `read(size)`."""

def begin(
    decoder: object,
    connection: object,
    request: tuple[bytes, int, bytes],
    goal: tuple[int, ...],
    /,
) -> bool | None:
    """Asks for a dump: see DumpRequest and Goal in native/. Returns whether it was sent, or None if it cannot be."""

def fill(decoder: object, connection: object, sequence: int, chunk_size: int, /) -> tuple[Any, ...]:
    """Decodes the next chunk, numbering on from `sequence`. Returns the fields of `Report` in decoder.py."""
