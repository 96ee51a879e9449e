"""Runs reading, parsing, encoding and uploading at the same time, in memory that does not grow with the table."""

import os
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import chain

from more_itertools import peekable

from rowferry import waiting
from rowferry.extract.convert import Converter
from rowferry.mysql.session import RawColumn
from rowferry.staging.parts import PartWriter
from rowferry.staging.rows import Extraction, Statistics
from rowferry.staging.upload import StagedFile

WORKERS = min((os.cpu_count() or 1) + 1, 4)

Progress = Callable[[int], None]  # called with the number of rows completed since the last call
Chunk = Sequence[RawColumn]


def no_progress(rows: int) -> None:
    pass


def write_parts(
    chunks: Generator[Chunk, None, None],
    converter: Converter,
    new_writer: Callable[[], PartWriter],
    progress: Progress = no_progress,
    workers: int = WORKERS,
) -> Extraction:
    """Writes the chunks to files. Workers take chunks from the shared stream in turn, and each has its own files."""
    turn = threading.Lock()

    def work(stream: Iterator[Chunk]) -> tuple[list[StagedFile], Statistics]:
        statistics = Statistics()
        with new_writer() as writer:
            while True:
                with turn:
                    chunk = next(stream, None)
                if chunk is None:
                    break
                rows, counted = converter.convert(chunk)
                del chunk
                writer.write(rows)
                statistics += counted
                progress(counted.rows)
                waiting.note_progress()
        return writer.files, statistics

    with closing(chunks):
        stream = peekable(chunks)
        results = waiting.together([partial(work, stream)] * workers) if stream[1:2] else [work(stream)]
    files, statistics = zip(*results, strict=True)
    return Extraction(files=tuple(chain(*files)), statistics=sum(statistics, Statistics()))
