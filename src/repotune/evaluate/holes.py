"""This module chooses the held-out holes. They follow from the corpus and the seed alone, so no model has a say."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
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
_HEADLINES_PER_CLUSTER = 4
_DRAWS_PER_CLUSTER = 4 * _HEADLINES_PER_CLUSTER
_CLUSTER_CHARACTERS = 900
_PASSAGE_CHARACTERS = 500
_MAX_PROSE_SHARE = 0.1  # of the clusters


class _HoleSampler:
    """The sampler draws holes from tiles. If `within` is given, it keeps to the lines that are listed there."""

    def __init__(self, languages: Languages, random: Random, within: Mapping[str, set[int]] | None) -> None:
        self._languages = languages
        self._random = random
        self._within = within
        self._finders: dict[Document, HoleFinder] = {}
        self._allowed_spans: dict[Tile, list[tuple[int, int]]] = {}

    def draw(self, tile: Tile, kind: Kind) -> Hole | None:
        if self._within is None:
            return self._finder(tile).draw({kind: 1}, tile.low, tile.high, self._random)
        allowed_lines = self._within[tile.document.path] if self._within else set()
        if tile not in self._allowed_spans:
            self._allowed_spans[tile] = self._spans_with_holes(tile, allowed_lines)
        spans = self._allowed_spans[tile]
        if not spans:
            return None
        low, high = self._random.choice(spans)
        hole = self._finder(tile).draw({kind: 1}, low, high, self._random)
        if hole and allowed_lines.issuperset(_line_numbers(hole)):
            return hole
        return None

    def _finder(self, tile: Tile) -> HoleFinder:
        document = tile.document
        if document not in self._finders:
            self._finders[document] = HoleFinder(document, self._languages, LONGEST_MIDDLE)
        return self._finders[document]

    def _spans_with_holes(self, tile: Tile, allowed_lines: set[int]) -> list[tuple[int, int]]:
        """Return the start and end of each line of a tile that is allowed and has a hole."""
        text = tile.document.text
        first_number = text.count("\n", 0, tile.low)
        spans = []
        low = tile.low
        for number, line in enumerate(text[tile.low : tile.high].split("\n"), first_number):
            high = low + len(line)
            if number in allowed_lines and self._finder(tile).has_holes(low, high):
                spans.append((low, high))
            low = high + 1
        return spans


def choose_holes(
    documents: Sequence[Document],
    languages: Languages,
    count: int,
    seed: int,
    within: Mapping[str, set[int]] | None = None,
) -> list[list[Hole]]:
    """Return `count` rest-of-line holes and a quarter as many of the other kinds, or as many as there are.

    They come in clusters of neighbours, which share much of their prompts. Files take turns, so that any first part
    of the list is spread over them, and no line has two headline holes. `within` names the only lines to ask about.
    """
    random = Random(f"{seed}/holes")
    tiles = _tiles_in_turns(documents, count, random)
    sampler = _HoleSampler(languages, random, within)
    clusters: list[list[Hole]] = []
    used_lines: set[tuple[str, int]] = set()  # the path and the line's offset of each headline hole
    other_holes: set[Hole] = set()
    while len(used_lines) < count:
        num_used_before = len(used_lines)
        for tile in tiles:
            cluster = _draw_headlines(sampler, tile, used_lines, count)
            if not cluster:
                continue
            if len(other_holes) < len(used_lines) // _HEADLINES_PER_CLUSTER:
                kind = _OTHER_KINDS[len(clusters) % len(_OTHER_KINDS)]
                hole = sampler.draw(tile, kind)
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


def _draw_headlines(sampler: _HoleSampler, tile: Tile, used_lines: set[tuple[str, int]], count: int) -> list[Hole]:
    """Return one cluster's headline holes, and add their lines to `used_lines`, which never grows beyond `count`."""
    holes: list[Hole] = []
    for _ in range(_DRAWS_PER_CLUSTER):
        if len(holes) == _HEADLINES_PER_CLUSTER or len(used_lines) == count:
            break
        hole = sampler.draw(tile, HEADLINE)
        if hole is None:
            continue
        line = (hole.path, line_start(hole.text, hole.start))
        if line not in used_lines:
            used_lines.add(line)
            holes.append(hole)
    return holes


def _line_numbers(hole: Hole) -> range:
    first = hole.text.count("\n", 0, hole.start)
    return range(first, first + hole.middle.count("\n") + 1)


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


def spread(clusters: Sequence[Sequence[Hole]]) -> list[list[Hole]]:
    """Return the same holes in new groups, dealt so that the first few lines are each from another file."""
    headlines_by_cluster = [headline_holes(cluster) for cluster in clusters]
    headlines = [hole for turn in zip_longest(*headlines_by_cluster) for hole in turn if hole]
    other_holes = [hole for cluster in clusters for hole in cluster if hole.kind != HEADLINE]
    groups = []
    for number, start in enumerate(range(0, len(headlines), _HEADLINES_PER_CLUSTER)):
        groups.append(headlines[start : start + _HEADLINES_PER_CLUSTER] + other_holes[number : number + 1])
    return groups


def whole_line(hole: Hole) -> Hole:
    """Return the hole widened to the left, so that it starts at its line's indent."""
    line = hole.text[line_start(hole.text, hole.start) : hole.end]
    return replace(hole, start=hole.end - len(line.lstrip()))
