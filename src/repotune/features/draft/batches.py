"""Triples as batches for the training loop, read from the shards as they are needed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch

from repotune.errors import CorpusError
from repotune.features.draft.head import CONTEXT
from repotune.features.draft.triples import Shard, Triples

_DOCUMENTS_PER_HELD_OUT = 25
_MAX_VALIDATION_ROWS = 128
_SAMPLED_POSITIONS = 200_000
_COVERED_SHARE = 0.99  # of the target model's probability lies in the draft vocabulary
_VOCABULARY_BLOCK_TOKENS = 32


@dataclass(frozen=True)
class Batch:
    """Rows of `CONTEXT` positions, with what the head must draft at each depth."""

    states: torch.Tensor  # [rows, CONTEXT, hidden]
    starts: torch.Tensor  # [rows, CONTEXT]: where each position's document starts in its row
    tokens: torch.Tensor  # [depth, rows, CONTEXT]
    targets: torch.Tensor  # [depth, rows, CONTEXT]
    topk_ids: torch.Tensor  # [depth, rows, CONTEXT, K]
    topk_lp: torch.Tensor  # [depth, rows, CONTEXT, K]
    valid: torch.Tensor  # [depth, rows, CONTEXT]: False past the end of a document

    @property
    def weight(self) -> float:
        return float(self.valid[0].sum())

    @classmethod
    def of(cls, rows: Sequence[Sequence[Triples]], depth: int) -> "Batch":
        """Make a batch of rows that are each given as stretches of documents. The last may run past the row's end."""
        hidden_size = rows[0][0].hiddens.shape[1]
        topk = rows[0][0].topk_ids.shape[1]
        shape = (depth, len(rows), CONTEXT)
        states = np.zeros((len(rows), CONTEXT, hidden_size), np.uint16)
        starts = np.zeros((len(rows), CONTEXT), np.int64)
        tokens = np.zeros(shape, np.int64)
        targets = np.zeros(shape, np.int64)
        topk_ids = np.zeros((*shape, topk), np.int64)
        topk_lp = np.zeros((*shape, topk), np.float32)
        valid = np.zeros(shape, bool)
        for row, stretches in enumerate(rows):
            start = 0
            for stretch in stretches:
                length = len(stretch.hiddens)
                num_positions = min(length, CONTEXT - start)
                states[row, start : start + num_positions] = stretch.hiddens[:num_positions]
                starts[row, start:] = start
                for ahead in range(min(depth, length)):
                    num_valid = min(num_positions, length - ahead)
                    in_batch = (ahead, row, slice(start, start + num_valid))
                    in_stretch = slice(ahead, ahead + num_valid)
                    tokens[in_batch] = stretch.tokens[1:][in_stretch]
                    targets[in_batch] = stretch.tokens[2:][in_stretch]
                    topk_ids[in_batch] = stretch.topk_ids[in_stretch]
                    topk_lp[in_batch] = stretch.topk_lp[in_stretch]
                    valid[in_batch] = True
                start += num_positions
        return cls(
            states=torch.from_numpy(states).view(torch.bfloat16),
            starts=torch.from_numpy(starts),
            tokens=torch.from_numpy(tokens),
            targets=torch.from_numpy(targets),
            topk_ids=torch.from_numpy(topk_ids),
            topk_lp=torch.from_numpy(topk_lp),
            valid=torch.from_numpy(valid),
        )


class _TripleSpan:
    """Some of the documents, end to end."""

    def __init__(self, shards: Sequence[Shard], documents: np.ndarray, lengths: np.ndarray) -> None:
        self._shards = shards
        self._documents = documents  # [documents, 2]: the shard's number, and the document's number in that shard
        self._offsets = np.cumsum([0, *lengths])
        self.length = int(self._offsets[-1])

    def row(self, offset: int, wrapping: bool = True) -> list[Triples]:
        """Return the stretches that fill a row from `offset` on. With `wrapping`, they go on past the end."""
        room = CONTEXT if wrapping else min(CONTEXT, self.length - offset)
        stretches = []
        while room > 0:
            offset %= self.length
            index = int(self._offsets.searchsorted(offset, "right")) - 1
            shard, number = self._documents[index]
            num_skipped = offset - int(self._offsets[index])
            stretch = Triples(*(array[num_skipped:] for array in self._shards[shard].document(number)))
            stretches.append(stretch)
            offset += len(stretch.hiddens)
            room -= len(stretch.hiddens)
        return stretches


class TripleBatches:
    """An endless, seeded stream of batches, in which a position counts rows."""

    def __init__(self, shards: Sequence[Shard], rows_per_step: int, depth: int, seed: int) -> None:
        self._rows_per_step = rows_per_step
        self._depth = depth
        self._seed = seed
        self._train, held_out = _split(shards)
        self.rows_per_pass = math.ceil(self._train.length / CONTEXT)
        self._offsets_of = lru_cache(2)(self._draw_offsets)

        offsets = range(0, held_out.length, CONTEXT)[:_MAX_VALIDATION_ROWS]
        rows = [held_out.row(offset, wrapping=False) for offset in offsets]
        firsts = range(0, len(rows), rows_per_step)
        self.validation = [Batch.of(rows[first : first + rows_per_step], depth) for first in firsts]

    def batch(self, position: int) -> tuple[list[Batch], int]:
        after = position + self._rows_per_step
        return [Batch.of([self._row(number) for number in range(position, after)], self._depth)], after

    def draft_vocabulary(self, size: int, most: int) -> torch.Tensor:
        """Return the tokens to which the target model gives nearly all of its probability, in whole blocks."""
        mass = torch.zeros(size, dtype=torch.float64)
        for position in range(min(self.rows_per_pass, _SAMPLED_POSITIONS // CONTEXT)):
            batch = Batch.of([self._row(position)], 1)
            mass.index_add_(0, batch.topk_ids.flatten(), batch.topk_lp.flatten().double().exp())
            mass.index_add_(0, batch.targets.flatten(), batch.valid.flatten().double())
        ranked, tokens = mass.sort(descending=True, stable=True)
        num_needed = int((ranked.cumsum(0) < _COVERED_SHARE * ranked.sum()).sum()) + 1
        num_blocks = math.ceil(num_needed / _VOCABULARY_BLOCK_TOKENS)
        return tokens[: min(most, num_blocks * _VOCABULARY_BLOCK_TOKENS)].sort().values

    def _row(self, position: int) -> list[Triples]:
        pass_number, row = divmod(position, self.rows_per_pass)
        return self._train.row(int(self._offsets_of(pass_number)[row]))

    def _draw_offsets(self, pass_number: int) -> np.ndarray:
        random = np.random.default_rng([self._seed, pass_number])
        return random.permutation(self.rows_per_pass) * CONTEXT + random.integers(CONTEXT)


def _split(shards: Sequence[Shard]) -> tuple[_TripleSpan, _TripleSpan]:
    """Return the training documents and the held-out ones."""
    documents = np.array(
        [(index, number) for index, shard in enumerate(shards) for number in range(len(shard.lengths))]
    )
    if len(documents) < 2:
        raise CorpusError("A head needs two documents at least, one of them to validate on. Dump more.")
    lengths = np.concatenate([shard.lengths for shard in shards])
    is_held_out = np.arange(len(documents)) % _DOCUMENTS_PER_HELD_OUT == 1
    train = _TripleSpan(shards, documents[~is_held_out], lengths[~is_held_out])
    held_out = _TripleSpan(shards, documents[is_held_out], lengths[is_held_out])
    return train, held_out
