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
    """Whether the literal is the name's value.

    One that only stands near the name, as in `password = load("x")`, must itself look like a secret.
    """
    kind: str = "Secret Keyword"


def merge_spans(spans: Iterable[Span]) -> list[Span]:
    """Join the spans that overlap. They must come in the order of their starts."""
    merged: list[Span] = []
    for start, end in spans:
        if merged and start <= merged[-1][1]:
            previous_start, previous_end = merged[-1]
            merged[-1] = (previous_start, max(previous_end, end))
        else:
            merged.append((start, end))
    return merged
