"""Passages of plain code, for a model that is served with the prefix alone. Every token that is read is learned."""

from bisect import bisect_left
from collections.abc import Sequence

from repotune.core.corpus.document import Document, Span, line_start
from repotune.core.corpus.secrets.documents import for_learning, masks_in
from repotune.core.corpus.tiles import CHARACTERS_PER_TOKEN, Tile, TilePasses, tiles_of
from repotune.finetune.packing import Example
from repotune.finetune.source import StreamSetup
from repotune.finetune.stream import Stream, without_masks

_SHARE_OF_PREFIX = 0.55
_SMALLEST_CHARACTERS = 64
_LEAST_COUNTED_SHARE = 0.1  # of the tokens outside boilerplate; a passage with less is not worth reading


class PassageStream(Stream):
    """A position of this stream is one tile of a file. Its comments and boilerplate are read, but not learned."""

    windows_per_pass: int
    redraws = False

    def __init__(self, documents: Sequence[Document], setup: StreamSetup) -> None:
        self._builder = setup.builder
        self._languages = setup.languages
        self._boost = setup.boost
        characters = int(setup.builder.layout.prefix_tokens * _SHARE_OF_PREFIX * CHARACTERS_PER_TOKEN)
        tiles = tiles_of(list(map(for_learning, documents)), max(_SMALLEST_CHARACTERS, characters))
        self._tiles = TilePasses(tiles, setup.seed)
        self.windows_per_pass = self._tiles.per_pass

    def examples(self, position: int) -> list[Example]:
        tile = self._tiles.at(position)
        document = tile.document
        tokenizer = self._builder.tokenizer
        start = _start_of(tile)
        text = document.text[start : tile.high]
        opening = tokenizer.opening()
        # The last token may be cut short, and then is not what the file has.
        num_tokens = self._builder.layout.limit - len(opening)
        ids = tokenizer.encode(text)[: num_tokens + 1]
        if len(ids) > num_tokens or tile.high < len(document.text):
            ids = ids[:-1]

        offsets = [start + offset for offset in tokenizer.token_starts(text)[: len(ids)]]
        # For a refresh and for validation, all but the new lines is boilerplate, and one new line must do.
        boilerplate = [(0, document.start), *document.boilerplate]
        weights = _weights(offsets, [*boilerplate, *self._unlearned(document, offsets)])
        if sum(weights[1:]) <= _LEAST_COUNTED_SHARE * sum(_weights(offsets, boilerplate)):
            return []
        example = Example((*opening, *ids), (0.0,) * len(opening) + tuple(weights), self._boost)
        if masks_in(document):
            example = without_masks(example, tokenizer)
        return [example] if any(example.weights[1:]) else []

    def _unlearned(self, document: Document, offsets: list[int]) -> list[Span]:
        """Return a passage's comment lines, and a mask that its end cuts off."""
        if not offsets:
            return []
        text = document.text
        comments = self._languages[document.language].comments if document.code else ()
        unlearned = [(low - 1, high) for low, high in masks_in(document) if low <= offsets[-1] + 1 <= high]
        start = offsets[0]
        for line in text[start : offsets[-1] + 1].split("\n"):
            if line.lstrip().startswith(comments):
                unlearned.append((start, start + len(line) + 1))
            start += len(line) + 1
        return unlearned


def _weights(offsets: list[int], unlearned: list[Span]) -> list[float]:
    """Return 0 for each token that starts in one of the spans, and 1 for the others."""
    weights = [1.0] * len(offsets)
    for low, high in unlearned:
        for number in range(bisect_left(offsets, low), bisect_left(offsets, high)):
            weights[number] = 0.0
    return weights


def _start_of(tile: Tile) -> int:
    """Return the start of the tile's first line, unless that line is far longer than the tile."""
    start = line_start(tile.document.text, tile.low)
    return start if tile.low - start <= tile.high - tile.low else tile.low
