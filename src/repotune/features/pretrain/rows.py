"""Pretraining's rows: full-length sequences cut from shards, some of their documents rearranged to fill in the middle.

Row number n is a function of n and the seed alone, so resuming needs no state but n.
"""

from collections.abc import Iterator
from functools import lru_cache
from random import Random
from typing import NamedTuple

import numpy as np

from repotune.core.config.sections import ExampleSettings, Kind
from repotune.core.corpus.document import Document
from repotune.core.corpus.holes import HoleFinder
from repotune.core.corpus.languages import Languages
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.families import with_markers
from repotune.core.prompt.layout import Layout
from repotune.core.prompt.masks import unmasked_weights
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.core.prompt.window import Window
from repotune.errors import CorpusError, ModelError
from repotune.features.pretrain.params import DataParams
from repotune.features.pretrain.shards import Shards

_HOLES = ExampleSettings()
_ANYWHERE: dict[Kind, float] = {"span": 1}
_LONGEST_MIDDLE = 400  # characters


class TokenRow(NamedTuple):
    ids: np.ndarray
    positions: np.ndarray
    """They start again at 0 with each document."""
    targets: np.ndarray
    weights: np.ndarray


class _DocumentSpan:
    """The documents of one side of the split, end to end, each without its last token: that one predicts nothing."""

    def __init__(self, numbers: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> None:
        self._numbers, self._starts = numbers, starts[numbers]
        self._offsets = np.concatenate([[0], np.cumsum(ends[numbers] - self._starts - 1)])
        self.length = int(self._offsets[-1])

    def spans(self, offset: int, count: int) -> Iterator[tuple[int, int, int]]:
        """The document, start and stop of each stretch of `count` inputs. After the last document comes the first."""
        while count:
            offset %= self.length
            place = int(self._offsets.searchsorted(offset, "right")) - 1
            taken = min(count, int(self._offsets[place + 1]) - offset)
            start = int(self._starts[place] + offset - self._offsets[place])
            yield int(self._numbers[place]), start, start + taken + 1
            offset, count = offset + taken, count - taken


class Rows:
    def __init__(self, shards: Shards, tokenizer: Tokenizer, params: DataParams, seed: int) -> None:
        self.shards, self._tokenizer, self._params, self._seed = shards, tokenizer, params, seed
        self._train, self._held_out = _split(shards, params)
        self.per_epoch = max(1, self._train.length // params.seq_length)
        self._epoch = lru_cache(2)(self._order)
        self._languages = Languages()
        family, room = with_markers(tokenizer)[1], 8 * params.seq_length  # `_filled` does the cutting
        with_lead = PromptBuilder(tokenizer, Layout(family.name, family.order, 1, room, room, 0, 4 * room))
        self._builders = (with_lead, with_lead.without_lead())
        if with_lead.markers is None:
            raise ModelError("A tokenizer needs FIM markers for pretraining.")
        self._markers = with_lead.markers
        within_a_row = Layout(family.name, family.order, 1, params.seq_length // 2, 0, 0, params.seq_length)
        self._edits = None
        if params.edit_rate:  # imported only then, so that pretraining works without the edits feature
            from repotune.features.pretrain.edit_rows import EditRows

            self._edits = EditRows(PromptBuilder(tokenizer, within_a_row), self._languages)
        self._padding = tokenizer.id_of(tokenizer.config.get("pad_token", "")) or self._markers.end

    def row(self, position: int) -> TokenRow:
        epoch, place = divmod(position, self.per_epoch)
        order, shift = self._epoch(epoch)
        length, random, pieces = self._params.seq_length, Random(f"{self._seed}/row/{position}"), []
        for document, start, stop in self._train.spans(int(order[place]) * length + shift, length):
            ids = self.shards.read(start, stop).tolist()
            filled = None
            if self._edits and random.random() < self._params.edit_rate:
                filled = self._edits.draw(self._stretch(ids, document), len(ids), random)
            if not filled and random.random() < self._params.fim_rate:
                filled = self._filled(ids, document, random)
            laid_out, weights = filled or (ids, [1.0] * len(ids))
            pieces.append((laid_out, unmasked_weights(self._tokenizer, laid_out, weights)))
        return self._joined(pieces)

    def validation(self) -> list[TokenRow]:
        """Plain text, spread evenly over the held-out documents, with loss on the tokens that stand for bytes."""
        length, total, control = self._params.seq_length, self._held_out.length, self._tokenizer.control_ids
        offsets = range(0, total, length)
        wanted = min(len(offsets), -(-self._params.max_validation_tokens // length))
        rows = []
        for offset in (offsets[number * len(offsets) // wanted] for number in range(wanted)):
            spans = self._held_out.spans(offset, min(length, total - offset))
            texts = [self.shards.read(start, stop).tolist() for _, start, stop in spans]
            rows.append(self._joined([(ids, [float(token not in control) for token in ids]) for ids in texts]))
        return rows

    def tokens_per_byte(self, rows: list[TokenRow]) -> float:
        targets = np.concatenate([row.targets[row.weights > 0] for row in rows])
        return len(targets) / len(self._tokenizer.to_bytes(targets.tolist()))

    def _order(self, epoch: int) -> tuple[np.ndarray, int]:
        """Each epoch has an order of its own, and cuts its rows at other places."""
        random = np.random.default_rng([self._seed, epoch])
        order = random.permutation(np.arange(self.per_epoch, dtype=np.uint32))
        return order, int(random.integers(self._train.length))

    def _stretch(self, ids: list[int], document: int) -> Document:
        content = (token for token in ids if token not in self._tokenizer.control_ids)
        language = self.shards.languages[self.shards.documents["language"][document]]
        return Document("", language, self._tokenizer.to_bytes(content).decode("utf-8", "ignore"))

    def _filled(self, ids: list[int], document: int, random: Random) -> tuple[list[int], list[float]] | None:
        """The same stretch as a hole with its answer, in no more tokens. None if it is too short to make one."""
        stretch = self._stretch(ids, document)
        finder = HoleFinder(stretch, self._languages, min(_LONGEST_MIDDLE, len(stretch.text) // 2), fragment=True)
        hole = finder.draw(_ANYWHERE if stretch.language == "text" else _HOLES.mix, 0, len(stretch.text), random)
        if hole is None:
            return None
        fim_example = self._builders[random.random() < _HOLES.no_lead_share].fim_example(hole, Window(0))
        laid, prefix, lead = list(fim_example.ids), fim_example.context[0], fim_example.context[-1]
        # The markers take their room from the far ends: the prefix's start, and then the suffix's end.
        excess = max(0, len(laid) - len(ids))
        suffix = range(prefix.stop + 1, lead.start - (self._markers.middle is not None))
        if self._builders[0].layout.order == "suffix_first":
            suffix, prefix = prefix, fim_example.context[1]
        dropped = {*[*prefix, *reversed(suffix)][:excess]}
        if len(dropped) < excess:
            return None
        kept = [place for place in range(len(laid)) if place not in dropped]
        first, opening = min(prefix.start, suffix.start), self._markers.opening
        return [laid[place] for place in kept], [float(place >= first and laid[place] not in opening) for place in kept]

    def _joined(self, pieces: list[tuple[list[int], list[float]]]) -> TokenRow:
        if spare := self._params.seq_length - sum(len(ids) - 1 for ids, _ in pieces):
            pieces = [*pieces, ([self._padding] * (spare + 1), [0.0] * (spare + 1))]
        return TokenRow(
            np.concatenate([ids[:-1] for ids, _ in pieces], dtype=np.int64),
            np.concatenate([np.arange(len(ids) - 1) for ids, _ in pieces], dtype=np.int64),
            np.concatenate([ids[1:] for ids, _ in pieces], dtype=np.int64),
            np.concatenate([weights[1:] for _, weights in pieces], dtype=np.float32),
        )


def _split(shards: Shards, params: DataParams) -> tuple[_DocumentSpan, _DocumentSpan]:
    """Whole documents, by their draw. If chance leaves a side empty, it gets the document that came closest."""
    ends = np.array(shards.documents["end"])
    starts = np.concatenate([[0], ends[:-1]])
    ends = np.minimum(ends, params.max_tokens) if params.max_tokens else ends
    numbers = np.flatnonzero(ends - starts > 2)
    draws = shards.documents["draw"][numbers].astype(np.int64)
    if len(numbers) == 0 or draws.min() == draws.max():
        mend = "Raise `data.max_tokens`" if params.max_tokens else "Tokenize more files"
        raise CorpusError(f"Pretraining needs two different documents at least, one of them to validate on. {mend}.")
    bound = np.clip(params.split_ratio * 2**32, draws.min() + 1, draws.max())
    return _DocumentSpan(numbers[draws < bound], starts, ends), _DocumentSpan(numbers[draws >= bound], starts, ends)
