"""Folds the outcomes of many sources, so that a target takes one row and the same note is not printed for each."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol, TypeVar

from more_itertools import map_reduce

_SOURCES_SHOWN = 10
_NAMES_SHOWN = 3


class OfSource(Protocol):
    @property
    def source(self) -> str: ...

    @property
    def target(self) -> str: ...


Outcome = TypeVar("Outcome", bound=OfSource)


def by_target(outcomes: Iterable[Outcome]) -> list[list[Outcome]]:
    return list(map_reduce(outcomes, lambda each: each.target).values())


def some_of(names: Sequence[str], shown: int = 5) -> str:
    names = list(dict.fromkeys(names))
    return ", ".join(names[:shown]) + (f" and {len(names) - shown:,} more" if len(names) > shown else "")


def counted(words: Sequence[str]) -> str:
    """Returns "loaded" for one source, and "19 loaded, 1 failed" for several."""
    return ", ".join(f"{count:,} {word}" for word, count in Counter(words).most_common()) if words[1:] else words[0]


def notes_on(own: Sequence[Outcome], notes: Callable[[Outcome], Iterable[str]]) -> Iterator[str]:
    """Takes the outcomes of one target. Leaves out the notes of all but the first few sources that have their own."""
    target = own[0].target
    if not own[1:]:
        yield from (f"{target}: {note}" for note in notes(own[0]))
        return
    noted = map_reduce(own, lambda each: tuple(notes(each)), lambda each: each.source)
    noted.pop((), None)
    for said, sources in list(noted.items())[:_SOURCES_SHOWN]:
        names = f" ({some_of(sources, _NAMES_SHOWN)})"
        yield from (f"{target}{'' if sources[0] in note else names}: {note}" for note in said)
    if left_out := sum(map(len, list(noted.values())[_SOURCES_SHOWN:])):
        yield f"{target}: {left_out:,} more sources have notes, which --json lists."
