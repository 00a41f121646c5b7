"""What the readers of code and configs hand to the judge."""

from collections.abc import Iterable
from dataclasses import dataclass

Span = tuple[int, int]


@dataclass(frozen=True)
class Binding:
    """A literal, without its quotes, and the name that it is bound to."""

    name: str
    start: int
    end: int
    direct: bool = True
    """False where the literal only stands near the name, as in `password = load("x")`. Its look must then convince."""
    kind: str = "Secret Keyword"


def merge_spans(spans: Iterable[Span]) -> list[Span]:
    """Joins those that overlap. They come in order of their starts."""
    merged: list[Span] = []
    for start, end in spans:
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged
