"""Files cut into tiles, which are the units in which training and evaluation go over a corpus."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from random import Random

from repotune.core.corpus.document import Document

CHARACTERS_PER_TOKEN = 3.5
PROSE_SHARE = 0.05
"""The largest share of a pass that prose and data get, where there is code."""

_HALF_LIFE_COMMITS = 60
_OLD_LINE_WEIGHT = 0.1  # a line that has just been written has 1 more
_CACHED_PASSES = 2


@dataclass(frozen=True)
class Tile:
    """A stretch of one file in which holes open."""

    document: Document
    low: int
    high: int
    recency: float = 0.0
    """This is 1 if all of its lines have just been written, and falls towards 0 as they age."""


class TilePasses:
    """Tiles without end, each pass in an order of its own."""

    def __init__(self, tiles: list[Tile], seed: int) -> None:
        self._of_pass = lru_cache(_CACHED_PASSES)(lambda number: one_pass(tiles, Random(f"{seed}/pass/{number}")))
        self.per_pass = len(self._of_pass(0))

    def at(self, position: int) -> Tile:
        pass_number, tile_number = divmod(position, self.per_pass)
        return self._of_pass(pass_number)[tile_number]


def tiles_of(documents: Sequence[Document], characters: int) -> list[Tile]:
    tiles = []
    for document in documents:
        ages = dict(document.recent_lines)
        first_line = document.text.count("\n", 0, document.start)
        for low in range(document.start, len(document.text), characters):
            high = min(low + characters, len(document.text))
            last_line = first_line + document.text.count("\n", low, high)
            if not _is_boilerplate(document, low, high):
                tiles.append(Tile(document, low, high, _recency(ages, range(first_line, last_line + 1))))
            first_line = last_line
    return tiles


def one_pass(tiles: list[Tile], random: Random) -> list[Tile]:
    """Return the tiles in a random order. Recent ones tend to come first, since a budget may end before the pass."""
    code = [tile for tile in tiles if tile.document.code]
    prose = [tile for tile in tiles if not tile.document.code]
    if code:
        max_prose_tiles = int(len(code) * PROSE_SHARE / (1 - PROSE_SHARE))
        prose = random.sample(prose, min(len(prose), max_prose_tiles))
    shuffled = random.sample(code + prose, len(code) + len(prose))
    if any(tile.recency for tile in shuffled):
        shuffled.sort(key=lambda tile: random.expovariate((_OLD_LINE_WEIGHT + tile.recency) ** 2))
    return shuffled


def _recency(ages: Mapping[int, int], lines: range) -> float:
    return sum(0.5 ** (ages[line] / _HALF_LIFE_COMMITS) for line in lines if line in ages) / len(lines) if ages else 0.0


def _is_boilerplate(document: Document, low: int, high: int) -> bool:
    num_before = bisect_left(document.boilerplate, (low + 1,))
    return num_before > 0 and high <= document.boilerplate[num_before - 1][1]
