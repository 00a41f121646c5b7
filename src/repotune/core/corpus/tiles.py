"""Files cut into tiles, which are the units in which training and evaluation go over a corpus."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from repotune.core.corpus.document import Document

CHARACTERS_PER_TOKEN = 3.5
PROSE_SHARE = 0.05
"""The largest share of a pass that prose and data get, where there is code."""


@dataclass(frozen=True)
class Tile:
    """A stretch of one file in which holes open."""

    document: Document
    low: int
    high: int


def tiles_of(documents: Sequence[Document], characters: int) -> list[Tile]:
    tiles = []
    for document in documents:
        for low in range(document.start, len(document.text), characters):
            high = min(low + characters, len(document.text))
            if not _is_boilerplate(document, low, high):
                tiles.append(Tile(document, low, high))
    return tiles


def one_pass(tiles: list[Tile], random: Random) -> list[Tile]:
    code = [tile for tile in tiles if tile.document.code]
    prose = [tile for tile in tiles if not tile.document.code]
    if code:
        max_prose_tiles = int(len(code) * PROSE_SHARE / (1 - PROSE_SHARE))
        prose = random.sample(prose, min(len(prose), max_prose_tiles))
    return random.sample(code + prose, len(code) + len(prose))


def _is_boilerplate(document: Document, low: int, high: int) -> bool:
    num_before = bisect_left(document.boilerplate, (low + 1,))
    return num_before > 0 and high <= document.boilerplate[num_before - 1][1]
