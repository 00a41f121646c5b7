"""This module chooses the holes of held-out files. They follow from the corpus and the seed alone."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import zip_longest
from random import Random

from repotune.core.config.sections import Kind
from repotune.core.corpus.document import Document, Hole, line_end, line_start
from repotune.core.corpus.holes import HoleFinder
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.tiles import Tile, tiles_of

HEADLINE: Kind = "rest_of_line"
FILES_WANTED = 20
LONGEST_MIDDLE = 200  # characters

OTHER_KINDS: tuple[Kind, ...] = ("node", "lines", "mid_word", "siblings", "empty", "span")
_HEADLINES_PER_CLUSTER = 4
_DRAWS_PER_CLUSTER = 4 * _HEADLINES_PER_CLUSTER
_CLUSTER_CHARACTERS = 900
_PASSAGE_CHARACTERS = 500
_MAX_PROSE_SHARE = 0.1  # of the clusters


def choose_holes(documents: Sequence[Document], languages: Languages, count: int, seed: int) -> list[list[Hole]]:
    """Return `count` rest-of-line holes and a quarter as many of the other kinds, or as many as there are.

    They come in clusters of neighbours, which share much of their prompts. Files take turns, so that any first part
    of the list is spread over them, and no line has two headline holes.
    """
    random = Random(f"{seed}/holes")
    tiles = _tiles_in_turns(documents, count, random)
    finder_of = cache(partial(HoleFinder, languages=languages, longest=LONGEST_MIDDLE))

    def draw(tile: Tile, kind: Kind) -> Hole | None:
        return finder_of(tile.document).draw({kind: 1}, tile.low, tile.high, random)

    clusters: list[list[Hole]] = []
    used_lines: set[tuple[str, int]] = set()  # the path and the line's offset of each headline hole
    other_holes: set[Hole] = set()
    while len(used_lines) < count:
        num_used_before = len(used_lines)
        for tile in tiles:
            cluster = _draw_headlines(partial(draw, tile, HEADLINE), used_lines, count)
            if not cluster:
                continue
            if len(other_holes) < len(used_lines) // _HEADLINES_PER_CLUSTER:
                kind = OTHER_KINDS[len(clusters) % len(OTHER_KINDS)]
                hole = draw(tile, kind)
                if hole and hole not in other_holes:
                    other_holes.add(hole)
                    cluster.append(hole)
            clusters.append(sorted(cluster, key=lambda hole: hole.start))
        if len(used_lines) == num_used_before:
            break
    return clusters


def _tiles_in_turns(documents: Sequence[Document], count: int, random: Random) -> list[Tile]:
    """Return the files' tiles in random order: one of each file, then a second of each, and so on."""
    shuffled = random.sample(list(documents), len(documents))
    code = [document for document in shuffled if document.code]
    prose = [document for document in shuffled if not document.code]
    if code:
        # Beside code, prose only makes up the number of files, with one cluster each.
        num_missing_files = max(0, FILES_WANTED - len(code))
        max_prose_files = int(count / _HEADLINES_PER_CLUSTER * _MAX_PROSE_SHARE)
        prose = prose[: min(num_missing_files, max_prose_files)]

    tiles_by_file = []
    for document in code + prose:
        tiles = tiles_of([document], _CLUSTER_CHARACTERS)
        is_filler = bool(code) and not document.code
        num_tiles = min(1, len(tiles)) if is_filler else len(tiles)
        tiles_by_file.append(random.sample(tiles, num_tiles))
    return [tile for turn in zip_longest(*tiles_by_file) for tile in turn if tile is not None]


def _draw_headlines(draw: Callable[[], Hole | None], used_lines: set[tuple[str, int]], count: int) -> list[Hole]:
    """Return one cluster's headline holes, and add their lines to `used_lines`, which never grows beyond `count`."""
    holes: list[Hole] = []
    for _ in range(_DRAWS_PER_CLUSTER):
        if len(holes) == _HEADLINES_PER_CLUSTER or len(used_lines) == count:
            break
        hole = draw()
        if hole is None:
            continue
        line = (hole.path, line_start(hole.text, hole.start))
        if line not in used_lines:
            used_lines.add(line)
            holes.append(hole)
    return holes


def choose_passages(documents: Sequence[Document], languages: Languages, count: int, seed: int) -> list[Hole]:
    """Return runs of whole lines, each from another cluster. Their loss varies far less than that of single lines."""
    clusters = choose_holes(documents, languages, count * _HEADLINES_PER_CLUSTER, seed)
    passages = []
    for cluster in clusters[:count]:
        first_line = whole_line(headline_holes(cluster)[0])
        end = line_end(first_line.text, first_line.start + _PASSAGE_CHARACTERS)
        middle = first_line.text[first_line.start : end].rstrip()
        passages.append(replace(first_line, end=first_line.start + len(middle), kind="lines"))
    return passages


def headline_holes(*clusters: Sequence[Hole]) -> list[Hole]:
    return [hole for cluster in clusters for hole in cluster if hole.kind == HEADLINE]


def whole_line(hole: Hole) -> Hole:
    """Return the hole widened to the left, so that it starts at its line's indent."""
    line = hole.text[line_start(hole.text, hole.start) : hole.end]
    return replace(hole, start=hole.end - len(line.lstrip()))
