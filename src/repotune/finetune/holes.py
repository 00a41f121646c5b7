"""This module makes a training source of a repository's holes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import cycle, islice
from random import Random

from repotune.core.config.sections import ExampleSettings, Kind
from repotune.core.corpus.document import Corpus, Document, Hole, line_end, line_start
from repotune.core.corpus.holes import HoleFinder
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.secrets.documents import for_learning, masks_in
from repotune.core.corpus.tiles import CHARACTERS_PER_TOKEN, Tile, TilePasses, one_pass, tiles_of
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.context.snippets import Snippet
from repotune.core.prompt.families import MarkerKind
from repotune.core.prompt.window import Window, reach_back
from repotune.core.runs.generation import RunGeneration
from repotune.core.runs.snapshot import corpus_fingerprint, save_corpus
from repotune.finetune.packing import Example
from repotune.finetune.passages import PassageStream
from repotune.finetune.replayed import ReplayStream, typed_files
from repotune.finetune.source import Streams, StreamSetup
from repotune.finetune.stream import MixedStream, Stream, weigh, without_masks

_HOLES_SHARING_A_SUFFIX = 2
_NEARBY_HOLES = 6
_NEARBY_CHARACTERS = 120  # about three lines, which is as far as one hole's snippets stay useful
_ATTEMPTS_PER_HOLE = 2
_ATTEMPTS_PER_DISTINCT_HOLE = 20
_BARE_SHARE = 0.15  # of the windows with a lead that `retrieval_share` leaves without snippets
_EARLIER_CURSORS = 5
_EXPORT_CURSORS = 16  # the same, in a window that teaches nothing else
_MOST_EXPORT_WINDOWS = 0.35  # their share among passages, if `no_lead_share` is 1
_WITHIN_A_LINE: dict[Kind, float] = {"rest_of_line": 0.8, "mid_word": 0.2}
_TILE_SHARE_OF_PREFIX = 0.6
_SMALLEST_TILE_CHARACTERS = 64
_DISTINCT_TILE_CHARACTERS = 1000
_LEAST_WINDOW_SCALE = 0.4  # before it is squared
_CACHED_FINDERS = 256
_MOST_NAMED_FILES = 10


@dataclass(frozen=True)
class HoleSource:
    corpus: Corpus
    settings: ExampleSettings
    markers: MarkerKind = MarkerKind.FIM

    @property
    def tokens(self) -> float:
        characters = sum(len(document.text) for document in self.corpus.part("train"))
        return characters / CHARACTERS_PER_TOKEN

    @property
    def fingerprints(self) -> dict[str, str]:
        return {"corpus": corpus_fingerprint(self.corpus)}

    def describe(self) -> str:
        corpus = self.corpus
        if corpus.history:
            split_text = corpus.history.describe()
        elif corpus.split_within_files:
            split_text = "each split within itself"
        else:
            split_text = ", ".join(f"{len(corpus.part(split))} {split}" for split in ("train", "validation", "test"))
        description = (
            f"Read {len(corpus.documents)} files ({split_text}); {len(corpus.skipped)} skipped, "
            f"{len(corpus.redactions)} secrets masked."
        )
        if not corpus.not_unicode:
            return description
        files = ", ".join(f"{path} ({encoding})" for path, encoding in corpus.not_unicode[:_MOST_NAMED_FILES])
        num_unnamed = len(corpus.not_unicode) - _MOST_NAMED_FILES
        if num_unnamed > 0:
            files += f" and {num_unnamed} more, which `repotune scan --json` lists"
        return f"{description} Not Unicode: {files}. `corpus.encodings` lists what they may be in."

    def save(self, generation: RunGeneration) -> None:
        save_corpus(self.corpus, generation.corpus)

    def add_to(self, streams: Streams | None, setup: StreamSetup) -> Streams:
        """Return the repository's own streams. A repository is always the first source, so nothing is mixed."""
        train = self.stream(self.corpus.part("train"), setup)
        return Streams(train, self._validation(setup), train.holes_per_window if isinstance(train, HoleStream) else 1)

    def stream(self, documents: Sequence[Document], setup: StreamSetup) -> Stream:
        """A model that suggests from the prefix alone learns passages, and holes only for the sake of its export."""
        builder = setup.builder
        if builder.layout.taught is None:
            return HoleStream(documents, setup.languages, builder, self.settings, setup.context_weight, setup.seed)
        as_exported = PromptBuilder(builder.tokenizer, builder.layout.as_in_llama_server(), builder.codebase)
        settings = self.settings.model_copy(update={"no_lead_share": 1.0})
        holes = HoleStream(documents, setup.languages, as_exported, settings, 0.0, setup.seed, _EXPORT_CURSORS)
        passages = PassageStream(documents, setup)
        return MixedStream(passages, holes, self.settings.no_lead_share * _MOST_EXPORT_WINDOWS)

    def _validation(self, setup: StreamSetup) -> Stream:
        corpus = self.corpus
        if setup.builder.layout.taught:
            documents = typed_files(corpus) if corpus.history else corpus.part("validation")
            return PassageStream(documents, replace(setup, boost=1))
        return ReplayStream(corpus, setup) if corpus.history else self.stream(corpus.part("validation"), setup)


class HoleStream(Stream):
    """A position of this stream is a window: a few holes of one file, whose examples share most of their tokens."""

    windows_per_pass: int

    def __init__(
        self,
        documents: Sequence[Document],
        languages: Languages,
        builder: PromptBuilder,
        settings: ExampleSettings,
        context_weight: float,
        seed: int,
        earlier_cursors: int = _EARLIER_CURSORS,
    ) -> None:
        layout = builder.layout
        self._builder = builder
        self._builder_without_lead = builder.without_lead()
        self._settings = settings
        self._context_weight = context_weight
        self._seed = seed
        self._earlier_cursors = earlier_cursors

        # The export of a base that was taught its markers is stopped at the line's end.
        self._exports_one_line = layout.format.continuous or (layout.format.whole_lead and not layout.lead_lines)
        nearby_holes_share_tokens = self._exports_one_line or layout.format.order == "prefix_first"
        default_holes = _NEARBY_HOLES if nearby_holes_share_tokens else _HOLES_SHARING_A_SUFFIX
        self.holes_per_window = settings.holes_per_window or default_holes
        self._middle_tokens = min(settings.middle_tokens, layout.limit // 4)
        self._finder_of = _cached_finders(languages, self._middle_tokens)

        tile_characters = int(layout.prefix_tokens * _TILE_SHARE_OF_PREFIX * CHARACTERS_PER_TOKEN)
        tiles = tiles_of(list(map(for_learning, documents)), max(_SMALLEST_TILE_CHARACTERS, tile_characters))
        self._tiles = TilePasses(tiles, seed)
        self.windows_per_pass = self._tiles.per_pass

    def examples(self, position: int) -> list[Example]:
        """Return one window's examples. A resumed run gets the same ones only if the draws keep this order."""
        tile = self._tiles.at(position)
        random = Random(f"{self._seed}/window/{position}")
        holes = self._draw_holes(tile, random)
        if not holes:
            return []

        scale = self._draw_scale(random)
        retrieves = random.random() < self._settings.retrieval_share
        num_without_lead = int(len(holes) * self._settings.no_lead_share + random.random())  # rounded at random
        num_with_lead = len(holes) - num_without_lead
        if num_with_lead and not retrieves:  # our own server always retrieves, and llama-server never
            retrieves = random.random() >= _BARE_SHARE
        window = self._window_around(holes, scale, retrieves)

        without_lead = holes[num_with_lead:]
        one_line = self._exports_one_line
        if one_line:
            without_lead += self._draw_earlier_cursors(tile.document, holes[0], window.start, random)
        laid_out = [self._builder.fim_example(hole, window) for hole in holes[:num_with_lead]]
        laid_out += [self._builder_without_lead.fim_example(hole, window, one_line) for hole in without_lead]

        examples = [weigh(example, laid_out[:number], self._context_weight) for number, example in enumerate(laid_out)]
        if not masks_in(tile.document):  # no other file's snippet has one, so any such word is the author's own
            return examples
        return [without_masks(example, self._builder.tokenizer) for example in examples]

    def _draw_holes(self, tile: Tile, random: Random) -> list[Hole]:
        holes_by_span: dict[tuple[int, int], Hole] = {}
        for _ in range(_ATTEMPTS_PER_HOLE * self.holes_per_window):
            first = next(iter(holes_by_span.values()), None)
            hole = self._draw_hole(tile, first, random)
            if hole and len(self._builder.tokenizer.encode(hole.middle)) <= self._middle_tokens:
                holes_by_span[hole.start, hole.end] = hole
            if len(holes_by_span) == self.holes_per_window:
                break
        return list(holes_by_span.values())

    def _draw_hole(self, tile: Tile, first: Hole | None, random: Random) -> Hole | None:
        """Draw a hole that can share a window with `first`, or any hole of the tile if there is no first yet."""
        finder = self._finder_of(tile.document)
        if first is None:
            return finder.draw(self._settings.mix, tile.low, tile.high, random)
        if self._builder.layout.format.order == "suffix_first":  # only a common suffix lets holes share tokens
            return finder.sharing_suffix(first, random)
        low = line_start(first.text, first.start)  # the snippets are found for the first hole
        return finder.draw(self._settings.mix, low, low + _NEARBY_CHARACTERS, random)

    def _draw_scale(self, random: Random) -> float:
        """Draw the share of the usual prefix and suffix lengths that a window gets."""
        if self._builder.layout.format.order != "suffix_first":
            return 1
        # Where few holes share a window, shorter windows buy more of them. Editors send short ones too.
        return random.uniform(_LEAST_WINDOW_SCALE, 1) ** 2

    def _window_around(self, holes: Sequence[Hole], scale: float, retrieves: bool) -> Window:
        builder = self._builder
        anchors = [builder.anchor(hole) for hole in holes]
        prefix_tokens = max(1, int(builder.layout.prefix_tokens * scale))
        prefix_start = reach_back(builder.tokenizer, holes[0].text, max(anchors), prefix_tokens)
        start = min(prefix_start, *anchors)
        snippets: tuple[Snippet, ...] = ()
        if retrieves:
            # One search serves the window, so it must see none of the middles.
            covering = replace(holes[0], start=min(hole.start for hole in holes), end=max(hole.end for hole in holes))
            snippets = builder.retrieve(covering, start)
        return Window(start, snippets, int(builder.layout.suffix_tokens * scale))

    def _draw_earlier_cursors(self, document: Document, hole: Hole, window_start: int, random: Random) -> list[Hole]:
        """Draw holes that end where `hole` does, but start on earlier lines of the window.

        They are more practice in llama-server's layout, and each costs only one line of tokens.
        """
        ends_its_line = hole.end == line_end(hole.text, hole.end)
        if not self._settings.no_lead_share or not ends_its_line:
            return []
        finder = self._finder_of(document)
        own_line_start = line_start(hole.text, hole.start)
        cursors = []
        for _ in range(self._earlier_cursors):
            earlier = finder.draw(_WITHIN_A_LINE, window_start, own_line_start, random)
            if earlier:
                cursors.append(replace(hole, start=earlier.start))
        return cursors


def draw_holes(
    documents: Sequence[Document], languages: Languages, settings: ExampleSettings, count: int, seed: int
) -> Iterator[Hole]:
    """Yield distinct holes in the training mix, with enough attempts to find `count` if there are that many."""
    random = Random(seed)
    finder_of = _cached_finders(languages, settings.middle_tokens)
    tiles = one_pass(tiles_of(documents, _DISTINCT_TILE_CHARACTERS), random)
    attempts = _ATTEMPTS_PER_DISTINCT_HOLE * count + len(tiles)
    seen: set[Hole] = set()
    for tile in islice(cycle(tiles), attempts):
        hole = finder_of(tile.document).draw(settings.mix, tile.low, tile.high, random)
        if hole and hole not in seen:
            seen.add(hole)
            yield hole


def _cached_finders(languages: Languages, middle_tokens: int) -> Callable[[Document], HoleFinder]:
    """Return a function that gives a document's finder. It keeps the recent ones, since each parses its file."""
    middle_characters = int(middle_tokens * CHARACTERS_PER_TOKEN)

    @lru_cache(_CACHED_FINDERS)
    def finder_of(document: Document) -> HoleFinder:
        return HoleFinder(document, languages, middle_characters)

    return finder_of
