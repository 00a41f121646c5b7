"""Snippets of code from elsewhere, and the `ContextProvider` protocol of all that offer them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

_SNIPPET_CHARACTERS = (250, 450)


@dataclass(frozen=True)
class Snippet:
    path: str
    text: str
    whole: bool = False
    """Whether it is an editor's buffer of that whole file, and so newer than what is saved."""


class ContextProvider(Protocol):
    def search(self, query: str, own_path: str, count: int) -> Sequence[Snippet]:
        """Snippets for a cursor in `own_path` with `query` above it, the best first. `count` of them are enough."""


def snippets_of(path: str, text: str) -> Iterator[Snippet]:
    """Runs of whole lines, broken at a blank line where one comes in time."""
    enough, most = _SNIPPET_CHARACTERS
    piece = ""
    for line in text.split("\n"):
        if piece and (len(piece) + len(line) > most or (len(piece) > enough and not line.strip())):
            yield Snippet(path, piece)
            piece = ""
        if piece or line.strip():
            piece += line + "\n"
    if piece:
        yield Snippet(path, piece.rstrip("\n") + "\n")
