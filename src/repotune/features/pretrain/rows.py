"""Pretraining's rows: full-length sequences cut from shards, some of their documents rearranged to fill in the middle.

Row number n is a function of n and the seed alone, so resuming needs no state but n.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from random import Random
from typing import NamedTuple

import numpy as np

from repotune.core.config.sections import ExampleSettings, Kind
from repotune.core.corpus.document import Document
from repotune.core.corpus.holes import HoleFinder
from repotune.core.corpus.languages import Languages
from repotune.core.prompt.builder import FimExample, PromptBuilder
from repotune.core.prompt.families import with_markers
from repotune.core.prompt.formats import fim_format
from repotune.core.prompt.layout import Layout
from repotune.core.prompt.masks import unmasked_weights
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.core.prompt.window import Window
from repotune.errors import CorpusError, ModelError
from repotune.features.pretrain.params import DataParams
from repotune.features.pretrain.shards import Shards

_HOLES = ExampleSettings()
_ANYWHERE: dict[Kind, float] = {"span": 1}
_MAX_MIDDLE_CHARACTERS = 400
_DRAW_RANGE = 2**32  # each document has a random number below this


class TokenRow(NamedTuple):
    ids: np.ndarray
    positions: np.ndarray
    """The positions start again at 0 with each document."""
    targets: np.ndarray
    weights: np.ndarray


class _WeightedIds(NamedTuple):
    ids: list[int]
    weights: list[float]


class _DocumentSpan:
    """The documents of one side of the split, end to end, each without its last token: that one predicts nothing."""

    def __init__(self, numbers: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> None:
        self._numbers = numbers
        self._starts = starts[numbers]
        lengths = ends[numbers] - self._starts - 1
        self._offsets = np.concatenate([[0], np.cumsum(lengths)])
        self.length = int(self._offsets[-1])

    def spans(self, offset: int, count: int) -> Iterator[tuple[int, int, int]]:
        """Yield the document, start and stop of each stretch that makes up `count` inputs from `offset` on.

        After the last document comes the first.
        """
        while count:
            offset %= self.length
            index = int(self._offsets.searchsorted(offset, "right")) - 1
            num_taken = min(count, int(self._offsets[index + 1]) - offset)
            start = int(self._starts[index] + offset - self._offsets[index])
            yield int(self._numbers[index]), start, start + num_taken + 1
            offset += num_taken
            count -= num_taken


class Rows:
    def __init__(self, shards: Shards, tokenizer: Tokenizer, params: DataParams, seed: int) -> None:
        self.shards = shards
        self._tokenizer = tokenizer
        self._params = params
        self._seed = seed
        self._train, self._held_out = _split(shards, params)
        self.per_epoch = max(1, self._train.length // params.seq_length)
        self._plan_of = lru_cache(2)(self._plan_epoch)
        self._languages = Languages()

        _, family = with_markers(tokenizer)
        ample_tokens = 8 * params.seq_length  # the builder cuts nothing, since `_cut_to` does
        layout = Layout(
            format=fim_format(family.order),
            family=family.name,
            lead_lines=1,
            prefix_tokens=ample_tokens,
            suffix_tokens=ample_tokens,
            retrieved_tokens=0,
            limit=4 * ample_tokens,
        )
        self._builder = PromptBuilder(tokenizer, layout)
        self._builder_without_lead = self._builder.without_lead()
        if self._builder.markers is None:
            raise ModelError("A tokenizer needs FIM markers for pretraining.")
        self._markers = self._builder.markers
        self._padding = tokenizer.id_of(tokenizer.config.get("pad_token", "")) or self._markers.end

        self._edits = None
        if params.edit_rate:  # imported only then, so that pretraining works without the edits feature
            from repotune.features.pretrain.edit_rows import EditRows

            within_row = replace(layout, prefix_tokens=params.seq_length // 2, suffix_tokens=0, limit=params.seq_length)
            self._edits = EditRows(PromptBuilder(tokenizer, within_row), self._languages)

    def row(self, position: int) -> TokenRow:
        epoch, number = divmod(position, self.per_epoch)
        order, shift = self._plan_of(epoch)
        length = self._params.seq_length
        random = Random(f"{self._seed}/row/{position}")
        pieces = []
        for document, start, stop in self._train.spans(int(order[number]) * length + shift, length):
            ids, weights = self._lay_out(self.shards.read(start, stop).tolist(), document, random)
            pieces.append(_WeightedIds(ids, unmasked_weights(self._tokenizer, ids, weights)))
        return self._joined(pieces)

    def validation(self) -> list[TokenRow]:
        """Return rows of plain text, spread evenly over the held-out documents."""
        offsets = range(0, self._held_out.length, self._params.seq_length)
        num_rows = min(len(offsets), math.ceil(self._params.max_validation_tokens / self._params.seq_length))
        return [self._validation_row(offsets[number * len(offsets) // num_rows]) for number in range(num_rows)]

    def tokens_per_byte(self, rows: list[TokenRow]) -> float:
        targets = np.concatenate([row.targets[row.weights > 0] for row in rows])
        return len(targets) / len(self._tokenizer.to_bytes(targets.tolist()))

    def _validation_row(self, offset: int) -> TokenRow:
        length = min(self._params.seq_length, self._held_out.length - offset)
        pieces = []
        for _, start, stop in self._held_out.spans(offset, length):
            ids = self.shards.read(start, stop).tolist()
            # Only the tokens that stand for bytes have a loss.
            weights = [0.0 if token in self._tokenizer.control_ids else 1.0 for token in ids]
            pieces.append(_WeightedIds(ids, weights))
        return self._joined(pieces)

    def _plan_epoch(self, epoch: int) -> tuple[np.ndarray, int]:
        """Return the order of an epoch's rows, and a shift that makes each epoch cut its rows at other places."""
        random = np.random.default_rng([self._seed, epoch])
        order = random.permutation(np.arange(self.per_epoch, dtype=np.uint32))
        return order, int(random.integers(self._train.length))

    def _lay_out(self, ids: list[int], document: int, random: Random) -> _WeightedIds:
        """Return a stretch of a document as an edit, as a hole or as it is."""
        if self._edits and random.random() < self._params.edit_rate:
            edit = self._edits.draw(self._as_document(ids, document), len(ids), random)
            if edit is not None:
                return _WeightedIds(*edit)
        if random.random() < self._params.fim_rate:
            hole = self._draw_hole(self._as_document(ids, document), len(ids), random)
            if hole is not None:
                return hole
        return _WeightedIds(ids, [1.0] * len(ids))

    def _as_document(self, ids: list[int], document: int) -> Document:
        content = (token for token in ids if token not in self._tokenizer.control_ids)
        language = self.shards.languages[self.shards.documents["language"][document]]
        return Document("", language, self._tokenizer.to_bytes(content).decode("utf-8", "ignore"))

    def _draw_hole(self, stretch: Document, max_tokens: int, random: Random) -> _WeightedIds | None:
        """Return the stretch as a hole with its answer, or None if the stretch is too short to make one."""
        longest_middle = min(_MAX_MIDDLE_CHARACTERS, len(stretch.text) // 2)
        finder = HoleFinder(stretch, self._languages, longest_middle, fragment=True)
        mix = _ANYWHERE if stretch.language == "text" else _HOLES.mix
        hole = finder.draw(mix, 0, len(stretch.text), random)
        if hole is None:
            return None
        builder = self._builder_without_lead if random.random() < _HOLES.no_lead_share else self._builder
        return self._cut_to(builder.fim_example(hole, Window(0)), max_tokens)

    def _cut_to(self, example: FimExample, max_tokens: int) -> _WeightedIds | None:
        # The markers take their room from the far ends: the prefix's start, and then the suffix's end.
        prefix, suffix = self._prefix_and_suffix(example)
        expendable = [*prefix, *reversed(suffix)]
        num_excess_tokens = max(0, len(example.ids) - max_tokens)
        if num_excess_tokens > len(expendable):
            return None
        dropped = set(expendable[:num_excess_tokens])
        text_start = min(prefix.start, suffix.start)
        read_only_markers = self._markers.opening
        kept = _WeightedIds([], [])
        for position, token in enumerate(example.ids):
            if position not in dropped:
                kept.ids.append(token)
                kept.weights.append(0.0 if position < text_start or token in read_only_markers else 1.0)
        return kept

    def _prefix_and_suffix(self, example: FimExample) -> tuple[range, range]:
        if self._builder.layout.format.order == "suffix_first":
            suffix, prefix, _ = example.context
            return prefix, suffix
        # A suffix behind the prefix is not among the context. It lies between the suffix marker and the middle one.
        prefix, lead = example.context
        suffix_end = lead.start if self._markers.middle is None else lead.start - 1
        return prefix, range(prefix.stop + 1, suffix_end)

    def _joined(self, pieces: list[_WeightedIds]) -> TokenRow:
        num_spare_tokens = self._params.seq_length - sum(len(piece.ids) - 1 for piece in pieces)
        if num_spare_tokens:
            length = num_spare_tokens + 1
            pieces = [*pieces, _WeightedIds([self._padding] * length, [0.0] * length)]
        return TokenRow(
            ids=np.concatenate([piece.ids[:-1] for piece in pieces], dtype=np.int64),
            positions=np.concatenate([np.arange(len(piece.ids) - 1) for piece in pieces], dtype=np.int64),
            targets=np.concatenate([piece.ids[1:] for piece in pieces], dtype=np.int64),
            weights=np.concatenate([piece.weights[1:] for piece in pieces], dtype=np.float32),
        )


def _split(shards: Shards, params: DataParams) -> tuple[_DocumentSpan, _DocumentSpan]:
    """Return the training documents and the held-out ones. Each document's draw decides its side."""
    ends = np.array(shards.documents["end"])
    starts = np.concatenate([[0], ends[:-1]])
    if params.max_tokens:
        ends = np.minimum(ends, params.max_tokens)
    numbers = np.flatnonzero(ends - starts > 2)
    draws = shards.documents["draw"][numbers].astype(np.int64)
    if len(numbers) == 0 or draws.min() == draws.max():
        advice = "Raise `data.max_tokens`" if params.max_tokens else "Tokenize more files"
        raise CorpusError(f"Pretraining needs two different documents at least, one of them to validate on. {advice}.")
    # If chance would leave a side empty, that side gets the document that came closest.
    bound = np.clip(params.split_ratio * _DRAW_RANGE, draws.min() + 1, draws.max())
    return _DocumentSpan(numbers[draws < bound], starts, ends), _DocumentSpan(numbers[draws >= bound], starts, ends)
