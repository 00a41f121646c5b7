"""An endless, seeded stream of training examples, a window at a time.

Window number n is a function of n and the seed alone, so resuming needs no state but n.
"""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import cycle, islice
from random import Random

from repotune.core.config.settings import ExampleSettings
from repotune.core.corpus.document import Document, Hole
from repotune.core.corpus.holes import HoleFinder
from repotune.core.corpus.languages import Languages
from repotune.core.prompt.builder import FimExample, PromptBuilder
from repotune.core.prompt.sharing import shared_length
from repotune.core.prompt.window import Window, reach_back
from repotune.errors import CorpusError
from repotune.finetune.packing import Example, Pack, pack

CHARACTERS_PER_TOKEN = 3.5
PROSE_SHARE = 0.05
"""The most that prose and data get of a pass, where there is code."""

_LONG_PASS = 3000
_HOLES_PER_WINDOW = {"prefix_first": 16, "suffix_first": 2}


@dataclass(frozen=True)
class Tile:
    """A stretch of one file in which holes open."""

    document: Document
    low: int
    high: int


def tiles_of(documents: Sequence[Document], characters: int) -> list[Tile]:
    return [
        Tile(document, low, min(low + characters, len(document.text)))
        for document in documents
        for low in range(document.start, len(document.text), characters)
    ]


def draw_holes(
    documents: Sequence[Document], languages: Languages, settings: ExampleSettings, count: int, seed: int
) -> Iterator[Hole]:
    """Distinct holes in the training mix, from enough attempts to find `count` if there are that many."""
    random, seen = Random(seed), set()
    longest = int(settings.middle_tokens * CHARACTERS_PER_TOKEN)
    finder = lru_cache(256)(lambda document: HoleFinder(document, languages, longest))
    tiles = one_pass(tiles_of(documents, 1000), random)
    for tile in islice(cycle(tiles), 20 * count + len(tiles)):
        if (hole := finder(tile.document).draw(settings.mix, tile.low, tile.high, random)) and hole not in seen:
            seen.add(hole)
            yield hole


class Stream(ABC):
    """Endless examples, addressed by position."""

    windows_per_pass: int | None
    """Unknown for a large hub dataset."""
    barren: str
    """What to say if it turns out to hold nothing."""
    tally: Counter[str] = Counter()  # noqa: RUF012 - a stream that counts makes its own
    """Of a dataset's rows, how many have been `read`, `cut` and `left_out`."""

    @abstractmethod
    def examples(self, position: int) -> list[Example]:
        """Those of one window or row. They start alike, which `pack` makes use of."""

    def batch(self, position: int, tokens: int, most: float = math.inf) -> tuple[list[Pack], int]:
        """Whole windows from `position` on that come closest to `tokens`, and the position after them."""
        packs: list[Pack] = []
        total = barren = 0
        while not packs or (total + total / len(packs) / 2 < tokens and len(packs) < most):
            if barren >= 3 * (_LONG_PASS if self.windows_per_pass is None else self.windows_per_pass):
                raise CorpusError(self.barren)
            examples = self.examples(position)
            position += 1
            barren = 0 if examples else barren + 1
            if examples:
                packs.append(pack(examples))
                total += len(packs[-1].ids)
        return packs, position


class HoleStream(Stream):
    windows_per_pass: int
    barren = (
        "The files hold nothing to learn from: they are comments, or too short. Add more source code, and see "
        "`repotune scan` for what was skipped."
    )

    def __init__(
        self,
        documents: Sequence[Document],
        languages: Languages,
        builder: PromptBuilder,
        settings: ExampleSettings,
        context_weight: float,
        seed: int,
    ) -> None:
        self._builder, self._no_lead = builder, builder.without_lead()
        self._settings, self._context_weight, self._seed = settings, context_weight, seed
        layout = builder.layout
        self.holes_per_window = settings.holes_per_window or _HOLES_PER_WINDOW[layout.order]
        self._middle_tokens = min(settings.middle_tokens, layout.limit // 4)
        longest = int(self._middle_tokens * CHARACTERS_PER_TOKEN)
        self._finder = lru_cache(256)(lambda document: HoleFinder(document, languages, longest))
        tiles = tiles_of(documents, max(64, int(layout.prefix_tokens * 0.6 * CHARACTERS_PER_TOKEN)))
        self._pass = lru_cache(2)(lambda number: one_pass(tiles, Random(f"{seed}/pass/{number}")))
        self.windows_per_pass = len(self._pass(0))

    def examples(self, position: int) -> list[Example]:
        number, place = divmod(position, self.windows_per_pass)
        random = Random(f"{self._seed}/window/{position}")
        holes = self._draw(self._pass(number)[place], random)
        if not holes:
            return []
        builder, tokenizer, text = self._builder, self._builder.tokenizer, holes[0].text
        # Where few holes share a window, shorter windows buy more of them. Editors send short ones too.
        scale = random.uniform(0.4, 1) ** 2 if builder.layout.order == "suffix_first" else 1
        anchors = [builder.anchor(hole) for hole in holes]
        reach = max(1, int(builder.layout.prefix_tokens * scale))
        start = min(reach_back(tokenizer, text, max(anchors), reach), *anchors)
        retrieves = random.random() < self._settings.retrieval_share
        snippets = builder.retrieve(text[start : min(anchors)], holes[0].path) if retrieves else ()
        window = Window(start, snippets, int(builder.layout.suffix_tokens * scale))
        with_lead = len(holes) - int(len(holes) * self._settings.no_lead_share + random.random())
        if builder.layout.leads_from_start:  # the two layouts would share only the suffix
            with_lead = len(holes) * (random.random() >= self._settings.no_lead_share)
        fim_examples = [
            (builder if n < with_lead else self._no_lead).fim_example(hole, window) for n, hole in enumerate(holes)
        ]
        return [
            weigh(fim_example, fim_examples[:number], self._context_weight)
            for number, fim_example in enumerate(fim_examples)
        ]

    def _draw(self, tile: Tile, random: Random) -> list[Hole]:
        finder = self._finder(tile.document)
        holes: dict[tuple[int, int], Hole] = {}
        for _ in range(2 * self.holes_per_window):
            if holes and self._builder.layout.order == "suffix_first":  # only a common suffix lets holes share
                hole = finder.sharing_suffix(next(iter(holes.values())), random)
            else:
                hole = finder.draw(self._settings.mix, tile.low, tile.high, random)
            if hole and len(self._builder.tokenizer.encode(hole.middle)) <= self._middle_tokens:
                holes[hole.start, hole.end] = hole
            if len(holes) == self.holes_per_window:
                break
        return list(holes.values())


class MixedStream(Stream):
    """A repository's windows with a dataset's rows, or with edits, spread evenly among them."""

    def __init__(self, windows: Stream, rows: Stream, share: float, holes_per_window: int) -> None:
        """`share` is of the examples, and a window has several where a row has one."""
        self._windows, self._rows, self.barren = windows, rows, windows.barren
        self._share = share * holes_per_window / (share * holes_per_window + 1 - share)
        self.windows_per_pass = windows.windows_per_pass and round(windows.windows_per_pass / (1 - self._share))
        self.tally = rows.tally

    def examples(self, position: int) -> list[Example]:
        rows_before = int(position * self._share)
        if int((position + 1) * self._share) == rows_before:
            return self._windows.examples(position - rows_before)
        examples = self._rows.examples(rows_before)
        self.tally = self._rows.tally
        return examples


def one_pass(tiles: list[Tile], random: Random) -> list[Tile]:
    code = [tile for tile in tiles if tile.document.code]
    prose = [tile for tile in tiles if not tile.document.code]
    if code:
        prose = random.sample(prose, min(len(prose), int(len(code) * PROSE_SHARE / (1 - PROSE_SHARE))))
    return random.sample(code + prose, len(code) + len(prose))


def weigh(fim_example: FimExample, earlier: list[FimExample], context_weight: float) -> Example:
    """Context that an earlier example of the window has too is learned there, once."""
    known = max((shared_length(fim_example.ids, other.ids) for other in earlier), default=0)
    weights = [0.0] * fim_example.middle_start + [1.0] * (len(fim_example.ids) - fim_example.middle_start)
    for positions in fim_example.context:
        for position in range(max(known, positions.start), positions.stop):
            weights[position] = context_weight
    return Example(fim_example.ids, tuple(weights))
