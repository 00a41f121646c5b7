"""Triples as batches for the training loop, read from the shards as they are needed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch

from repotune.errors import CorpusError
from repotune.features.draft.head import CONTEXT
from repotune.features.draft.triples import Shard, Triples

_HELD_OUT_EVERY = 25  # documents
_MOST_VALIDATION_ROWS = 128
_SAMPLED_POSITIONS = 200_000
_COVERED = 0.99  # of the target model's probability, by the draft vocabulary


@dataclass(frozen=True)
class Batch:
    """Rows of `CONTEXT` positions. Each tensor but the first two has the depth as its first dimension."""

    states: torch.Tensor  # [rows, CONTEXT, hidden]
    starts: torch.Tensor  # where each position's document starts in its row
    tokens: torch.Tensor
    targets: torch.Tensor
    topk_ids: torch.Tensor
    topk_lp: torch.Tensor
    valid: torch.Tensor  # False past the end of a document

    @property
    def weight(self) -> float:
        return float(self.valid[0].sum())

    @classmethod
    def of(cls, rows: Sequence[Sequence[Triples]], depth: int) -> "Batch":
        """Each row is the stretches of documents that it holds. A stretch may run on past the row's end."""
        first = rows[0][0]
        states = np.zeros((len(rows), CONTEXT, first.hiddens.shape[1]), np.uint16)
        starts = np.zeros((len(rows), CONTEXT), np.int64)
        tokens, targets, valid = (np.zeros((depth, *starts.shape), kind) for kind in (np.int64, np.int64, bool))
        ids, best = (np.zeros((*tokens.shape, first.topk_ids.shape[1]), kind) for kind in (np.int64, np.float32))
        for number, row in enumerate(rows):
            low = 0
            for stretch in row:
                count = min(len(stretch.hiddens), CONTEXT - low)
                states[number, low : low + count], starts[number, low:] = stretch.hiddens[:count], low
                for ahead in range(min(depth, len(stretch.hiddens))):
                    known = min(count, len(stretch.hiddens) - ahead)
                    here, there = (ahead, number, slice(low, low + known)), slice(ahead, ahead + known)
                    tokens[here], targets[here], valid[here] = (
                        stretch.tokens[1:][there],
                        stretch.tokens[2:][there],
                        True,
                    )
                    ids[here], best[here] = stretch.topk_ids[there], stretch.topk_lp[there]
                low += count
        rest = map(torch.from_numpy, (starts, tokens, targets, ids, best, valid))
        return cls(torch.from_numpy(states).view(torch.bfloat16), *rest)


class _TripleSpan:
    """Some of the documents, end to end."""

    def __init__(self, shards: Sequence[Shard], members: np.ndarray, lengths: np.ndarray) -> None:
        self._shards, self._members, self._offsets = shards, members, np.cumsum([0, *lengths])
        self.length = int(self._offsets[-1])

    def row(self, offset: int, wrapping: bool = True) -> list[Triples]:
        stretches, room = [], CONTEXT if wrapping else min(CONTEXT, self.length - offset)
        while room > 0:
            place = int(self._offsets.searchsorted(offset := offset % self.length, "right")) - 1
            shard, number = self._members[place]
            skipped = offset - int(self._offsets[place])
            stretches.append(Triples(*(array[skipped:] for array in self._shards[shard].document(number))))
            offset, room = offset + len(stretches[-1].hiddens), room - len(stretches[-1].hiddens)
        return stretches


class TripleBatches:
    """A position counts rows."""

    def __init__(self, shards: Sequence[Shard], rows_per_step: int, depth: int, seed: int) -> None:
        self._rows_per_step, self._depth, self._seed = rows_per_step, depth, seed
        members = np.array([(n, number) for n, shard in enumerate(shards) for number in range(len(shard.lengths))])
        if len(members) < 2:
            raise CorpusError("A head needs two documents at least, one of them to validate on. Dump more.")
        lengths = np.concatenate([shard.lengths for shard in shards])
        held = np.arange(len(members)) % _HELD_OUT_EVERY == 1
        self._train, held_out = (_TripleSpan(shards, members[side], lengths[side]) for side in (~held, held))
        self.rows_per_pass = -(-self._train.length // CONTEXT)
        self._pass = lru_cache(2)(self._order)
        rows = [held_out.row(offset, False) for offset in range(0, held_out.length, CONTEXT)[:_MOST_VALIDATION_ROWS]]
        self.validation = [Batch.of(rows[n : n + rows_per_step], depth) for n in range(0, len(rows), rows_per_step)]

    def batch(self, position: int) -> tuple[list[Batch], int]:
        after = position + self._rows_per_step
        return [Batch.of([self._row(number) for number in range(position, after)], self._depth)], after

    def draft_vocabulary(self, size: int, most: int) -> torch.Tensor:
        """The tokens to which the target model gives nearly all of its probability, in whole blocks of 32."""
        mass = torch.zeros(size, dtype=torch.float64)
        for position in range(min(self.rows_per_pass, _SAMPLED_POSITIONS // CONTEXT)):
            batch = Batch.of([self._row(position)], 1)
            mass.index_add_(0, batch.topk_ids.flatten(), batch.topk_lp.flatten().double().exp())
            mass.index_add_(0, batch.targets.flatten(), batch.valid.flatten().double())
        ranked, tokens = mass.sort(descending=True, stable=True)
        needed = int((ranked.cumsum(0) < _COVERED * ranked.sum()).sum()) + 1
        return tokens[: min(most, -(-needed // 32) * 32)].sort().values

    def _row(self, position: int) -> list[Triples]:
        number, place = divmod(position, self.rows_per_pass)
        return self._train.row(int(self._pass(number)[place]))

    def _order(self, number: int) -> np.ndarray:
        random = np.random.default_rng([self._seed, number])
        return random.permutation(self.rows_per_pass) * CONTEXT + random.integers(CONTEXT)
