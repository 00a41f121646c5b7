"""A repository's holes as a training source."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import cycle, islice
from random import Random

from repotune.core.config.sections import ExampleSettings, Kind
from repotune.core.corpus.document import Corpus, Document, Hole, line_end, line_start
from repotune.core.corpus.holes import HoleFinder
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.tiles import CHARACTERS_PER_TOKEN, Tile, one_pass, tiles_of
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.context.snippets import Snippet
from repotune.core.prompt.families import MarkerKind
from repotune.core.prompt.window import Window, reach_back
from repotune.core.runs.run import Run
from repotune.core.runs.snapshot import corpus_fingerprint, save_corpus
from repotune.finetune.packing import Example
from repotune.finetune.source import Streams, StreamSetup
from repotune.finetune.stream import Stream, weigh, without_masks

_HOLES_PER_WINDOW = {"prefix_first": 16, "suffix_first": 2}
_BARE_SHARE = 0.15  # of the windows that `retrieval_share` leaves
_NAMED_FILES = 10
_EARLIER_CURSORS = 5
_WITHIN_A_LINE: dict[Kind, float] = {"rest_of_line": 0.8, "mid_word": 0.2}
_NEARBY_HOLES, _SNIPPET_REACH = 6, 120  # the second in characters, which is about three lines


@dataclass(frozen=True)
class HoleSource:
    corpus: Corpus
    settings: ExampleSettings
    markers: MarkerKind = MarkerKind.FIM

    @property
    def tokens(self) -> float:
        return sum(len(document.text) for document in self.corpus.part("train")) / CHARACTERS_PER_TOKEN

    @property
    def fingerprints(self) -> dict[str, str]:
        return {"corpus": corpus_fingerprint(self.corpus)}

    def describe(self) -> str:
        corpus = self.corpus
        counts = [len(corpus.part(split)) for split in ("train", "validation", "test")]
        sides = "each split within itself" if corpus.split_within_files else "{} train, {} validation, {} test"
        description = (
            f"Read {len(corpus.documents)} files ({sides.format(*counts)}); {len(corpus.skipped)} skipped, "
            f"{len(corpus.redactions)} secrets masked."
        )
        if not corpus.not_unicode:
            return description
        files = ", ".join(f"{path} ({encoding})" for path, encoding in corpus.not_unicode[:_NAMED_FILES])
        if (more := len(corpus.not_unicode) - _NAMED_FILES) > 0:
            files += f" and {more} more, which `repotune scan --json` lists"
        return f"{description} Not Unicode: {files}. `corpus.encodings` lists what they may be in."

    def save(self, run: Run) -> None:
        save_corpus(self.corpus, run.corpus)

    def add_to(self, streams: Streams | None, setup: StreamSetup) -> Streams:
        """A repository is always the first source."""
        train = self.stream(self.corpus.part("train"), setup)
        return Streams(train, self.stream(self.corpus.part("validation"), setup), train.holes_per_window)

    def stream(self, documents: Sequence[Document], setup: StreamSetup) -> "HoleStream":
        return HoleStream(documents, setup.languages, setup.builder, self.settings, setup.context_weight, setup.seed)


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
        nearby = layout.omits_middle or (layout.follows_cursor and layout.order == "prefix_first")
        usual = _NEARBY_HOLES if nearby else _HOLES_PER_WINDOW[layout.order]
        self.holes_per_window = settings.holes_per_window or usual
        self._middle_tokens = min(settings.middle_tokens, layout.limit // 4)
        longest = int(self._middle_tokens * CHARACTERS_PER_TOKEN)
        self._finder = lru_cache(256)(lambda document: HoleFinder(document, languages, longest))
        tiles = tiles_of(documents, max(64, int(layout.prefix_tokens * 0.6 * CHARACTERS_PER_TOKEN)))
        self._pass = lru_cache(2)(lambda number: one_pass(tiles, Random(f"{seed}/pass/{number}")))
        self.windows_per_pass = len(self._pass(0))

    def examples(self, position: int) -> list[Example]:
        number, place = divmod(position, self.windows_per_pass)
        random = Random(f"{self._seed}/window/{position}")
        holes = self._draw(tile := self._pass(number)[place], random)
        if not holes:
            return []
        builder, tokenizer, text = self._builder, self._builder.tokenizer, holes[0].text
        # Where few holes share a window, shorter windows buy more of them. Editors send short ones too.
        scale = random.uniform(0.4, 1) ** 2 if builder.layout.order == "suffix_first" else 1
        anchors = [builder.anchor(hole) for hole in holes]
        reach = max(1, int(builder.layout.prefix_tokens * scale))
        start = min(reach_back(tokenizer, text, max(anchors), reach), *anchors)
        retrieves = random.random() < self._settings.retrieval_share
        with_lead = len(holes) - int(len(holes) * self._settings.no_lead_share + random.random())
        if builder.layout.leads_from_start and not builder.layout.omits_middle:  # the two would share only the suffix
            with_lead = len(holes) if random.random() >= self._settings.no_lead_share else 0
        snippets: tuple[Snippet, ...] = ()
        if with_lead and builder.layout.cursor_context:  # our own server always retrieves, and llama-server never
            retrieves = retrieves or random.random() >= _BARE_SHARE
        if retrieves:
            # One search serves the window, so it must see none of the middles.
            around = replace(holes[0], start=min(hole.start for hole in holes), end=max(hole.end for hole in holes))
            snippets = builder.retrieve(around, start, text[start : min(anchors)])
        window = Window(start, snippets, int(builder.layout.suffix_tokens * scale))
        one_line = builder.layout.omits_middle  # as the export of such a base is run
        without_lead = holes[with_lead:]
        if one_line:
            without_lead += self._earlier_cursors(tile.document, holes[0], start, random)
        laid_out = [builder.fim_example(hole, window) for hole in holes[:with_lead]]
        laid_out += [self._no_lead.fim_example(hole, window, one_line) for hole in without_lead]
        weighed = (weigh(example, laid_out[:number], self._context_weight) for number, example in enumerate(laid_out))
        return [without_masks(example, tokenizer) for example in weighed]

    def _earlier_cursors(self, document: Document, hole: Hole, start: int, random: Random) -> list[Hole]:
        """More practice in llama-server's layout, on lines of the window's prefix. Each costs one line of tokens."""
        if not self._settings.no_lead_share or hole.end != line_end(hole.text, hole.end):
            return []
        finder, above = self._finder(document), line_start(hole.text, hole.start)
        drawn = (finder.draw(_WITHIN_A_LINE, start, above, random) for _ in range(_EARLIER_CURSORS))
        return [replace(hole, start=line.start) for line in drawn if line]

    def _draw(self, tile: Tile, random: Random) -> list[Hole]:
        finder, layout = self._finder(tile.document), self._builder.layout
        holes: dict[tuple[int, int], Hole] = {}
        for _ in range(2 * self.holes_per_window):
            first = next(iter(holes.values()), None)
            if first and layout.order == "suffix_first":  # only a common suffix lets holes share
                hole = finder.sharing_suffix(first, random)
            elif first and layout.follows_cursor:  # the snippets are found for the first hole, and reach so far on
                low = line_start(first.text, first.start)
                hole = finder.draw(self._settings.mix, low, low + _SNIPPET_REACH, random)
            else:
                hole = finder.draw(self._settings.mix, tile.low, tile.high, random)
            if hole and len(self._builder.tokenizer.encode(hole.middle)) <= self._middle_tokens:
                holes[hole.start, hole.end] = hole
            if len(holes) == self.holes_per_window:
                break
        return list(holes.values())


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
