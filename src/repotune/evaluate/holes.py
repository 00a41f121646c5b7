"""The held-out holes. They follow from the corpus and the seed alone, so no model has a say in them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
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

_OTHER_KINDS: tuple[Kind, ...] = ("node", "lines", "mid_word", "siblings", "empty", "span")
_HEADLINE_PER_CLUSTER = 4
_CLUSTER_CHARACTERS = 900
_PASSAGE_CHARACTERS = 500
_MOST_PROSE = 0.1


def choose_holes(
    documents: Sequence[Document],
    languages: Languages,
    count: int,
    seed: int,
    within: Mapping[str, set[int]] | None = None,
) -> list[list[Hole]]:
    """`count` rest-of-line holes and a quarter as many of the other kinds, or as many as there are.

    They come in clusters of neighbours, which share much of their prompts. Files take turns, so that any first part
    of the list is spread over them, and no line has two headline holes. `within` names the only lines to ask about.
    """
    random = Random(f"{seed}/holes")
    finder = lru_cache(None)(lambda document: HoleFinder(document, languages, LONGEST_MIDDLE))

    @lru_cache(None)
    def allowed(tile: Tile) -> list[tuple[int, int]]:
        text, asked = tile.document.text, within[tile.document.path] if within else ()
        lines = enumerate(text[tile.low : tile.high].split("\n"), text.count("\n", 0, tile.low))
        spans, low = [], tile.low
        for number, line in lines:
            if number in asked and finder(tile.document).has_holes(low, low + len(line)):
                spans.append((low, low + len(line)))
            low += len(line) + 1
        return spans

    def draw(tile: Tile, kind: Kind) -> Hole | None:
        if within is None:
            return finder(tile.document).draw({kind: 1}, tile.low, tile.high, random)
        spans = allowed(tile)
        if not spans or not (hole := finder(tile.document).draw({kind: 1}, *random.choice(spans), random)):
            return None
        first = hole.text.count("\n", 0, hole.start)
        return hole if within[hole.path].issuperset(range(first, first + hole.middle.count("\n") + 1)) else None

    shuffled = random.sample(list(documents), len(documents))
    code = [document for document in shuffled if document.code]
    prose = [document for document in shuffled if not document.code]
    # Prose only makes up the number of files, with one cluster each.
    most_prose = min(max(0, FILES_WANTED - len(code)), int(count / _HEADLINE_PER_CLUSTER * _MOST_PROSE))
    turns = []
    for number, document in enumerate(code + prose[:most_prose] if code else prose):
        tiles = tiles_of([document], _CLUSTER_CHARACTERS)
        tiles = random.sample(tiles, len(tiles) if document.code or not code else min(1, len(tiles)))
        turns += [(turn, number, tile) for turn, tile in enumerate(tiles)]
    order = [tile for *_, tile in sorted(turns, key=lambda turn: turn[:2])]

    clusters: list[list[Hole]] = []
    used: set[tuple[str, int]] = set()
    others: set[Hole] = set()
    while len(used) < count:
        before = len(used)
        for tile in order:
            cluster: list[Hole] = []
            for _ in range(4 * _HEADLINE_PER_CLUSTER):
                if len(cluster) == _HEADLINE_PER_CLUSTER or len(used) == count:
                    break
                hole = draw(tile, HEADLINE)
                if hole and (line := (hole.path, line_start(hole.text, hole.start))) not in used:
                    used.add(line)
                    cluster.append(hole)
            if cluster and len(others) < len(used) // _HEADLINE_PER_CLUSTER:
                kind = _OTHER_KINDS[len(clusters) % len(_OTHER_KINDS)]
                if (hole := draw(tile, kind)) and hole not in others:
                    others.add(hole)
                    cluster.append(hole)
            if cluster:
                clusters.append(sorted(cluster, key=lambda hole: hole.start))
        if len(used) == before:
            break
    return clusters


def choose_passages(documents: Sequence[Document], languages: Languages, count: int, seed: int) -> list[Hole]:
    """Runs of whole lines, each from another cluster. Their loss varies far less than that of as many single lines."""
    passages = []
    for cluster in choose_holes(documents, languages, count * _HEADLINE_PER_CLUSTER, seed)[:count]:
        first = whole_line(headline_holes(cluster)[0])
        text = first.text[first.start : line_end(first.text, first.start + _PASSAGE_CHARACTERS)].rstrip()
        passages.append(replace(first, end=first.start + len(text), kind="lines"))
    return passages


def headline_holes(*clusters: Sequence[Hole]) -> list[Hole]:
    return [hole for cluster in clusters for hole in cluster if hole.kind == HEADLINE]


def spread(clusters: Sequence[Sequence[Hole]]) -> list[list[Hole]]:
    """The same holes, dealt so that the first few lines are each from another file."""
    dealt = [hole for turn in zip_longest(*map(headline_holes, clusters)) for hole in turn if hole]
    others = [hole for cluster in clusters for hole in cluster if hole.kind != HEADLINE]
    starts = range(0, len(dealt), _HEADLINE_PER_CLUSTER)
    return [dealt[start : start + _HEADLINE_PER_CLUSTER] + others[n : n + 1] for n, start in enumerate(starts)]


def whole_line(hole: Hole) -> Hole:
    """The hole's line from its indent."""
    line = hole.text[line_start(hole.text, hole.start) : hole.end]
    return replace(hole, start=hole.end - len(line.lstrip()))
