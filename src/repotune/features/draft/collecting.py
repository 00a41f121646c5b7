"""Running the target model once over each passage, and keeping what a head learns from."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import ml_dtypes
import numpy as np
import torch

from repotune.core.engine.engine import Engine
from repotune.core.engine.generation import Request
from repotune.core.engine.jobs import Steps
from repotune.core.engine.scheduler import run_all
from repotune.core.engine.states import StateTrace
from repotune.core.model.decoders.protocol import Feed
from repotune.core.model.decoders.states import with_states
from repotune.core.model.loading import Model
from repotune.core.prompt.builder import Prompt
from repotune.features.draft.passages import Passage
from repotune.features.draft.triples import Triples

CHUNK = 192
"""The number of tokens that are read at a time, and so the most rows of logits that are ever held."""


class _Collector(StateTrace):
    """A trace from the last prompt token on, which keeps only the likeliest tokens of each row of logits."""

    def __init__(self, vocabulary_size: int, topk: int) -> None:
        super().__init__()
        self._vocabulary_size = vocabulary_size
        self._topk = min(topk, vocabulary_size)
        self._top_ids: list[torch.Tensor] = []
        self._top_logs: list[torch.Tensor] = []

    def add(self, state: np.ndarray, logits: np.ndarray) -> None:
        self.add_rows(state[None], logits[None])

    def add_rows(self, states: np.ndarray, logits: np.ndarray) -> None:
        top_logs, top_ids = torch.from_numpy(logits)[:, : self._vocabulary_size].log_softmax(-1).topk(self._topk)
        self.states += list(states)
        self._top_ids.append(top_ids)
        self._top_logs.append(top_logs.half())

    def triples(self, tokens: Sequence[int]) -> Triples:
        """Pair each state with the prediction that comes one token later."""
        states = np.stack(self.states)[:-1].astype(ml_dtypes.bfloat16).view(np.uint16)
        top_ids = torch.cat(self._top_ids)[1:].numpy().astype(np.uint32)
        top_logs = torch.cat(self._top_logs)[1:].numpy()
        return Triples(states, np.array(tokens, np.uint32), top_ids, top_logs)


def read_passages(model: Model, passages: Iterable[Passage], context: int, topk: int) -> Iterator[Triples]:
    """Yield each passage's triples. Each starts from an empty cache, so that none depends on what came before."""
    decoder = with_states(model.decoder)
    cache = model.decoder.new_cache(context)
    for passage in passages:
        ids = [*passage.prompt, *passage.completion[:-1]]
        first_output = len(passage.prompt) - 1
        collector = _Collector(model.tokenizer.size, topk)
        cache.truncate(0)
        for start in range(0, len(ids), CHUNK):
            chunk = ids[start : start + CHUNK]
            num_outputs = max(0, start + len(chunk) - max(start, first_output))
            [output] = decoder.forward_with_states([Feed(cache, chunk, num_outputs)])
            if num_outputs:
                collector.add_rows(output.states, output.logits)
        yield collector.triples([passage.prompt[-1], *passage.completion])


def write_passages(engine: Engine, passages: Iterable[Passage], done: int, topk: int) -> Iterator[Triples]:
    """Let the target model write each completion after the first `done`: greedily, and no longer than the passage's.

    Batches lie at fixed places, since rounding can depend on what shares a step.
    """
    num_repeated = done % engine.batch_size
    remaining = islice(passages, done - num_repeated, None)
    while batch := list(islice(remaining, engine.batch_size)):
        engine.caches.clear()
        yield from run_all([_write_passage(engine, passage, topk) for passage in batch])[num_repeated:]
        num_repeated = 0


def _write_passage(engine: Engine, passage: Passage, topk: int) -> Steps[Triples]:
    collector = _Collector(engine.tokenizer.size, topk)
    generation = engine.open(Request(Prompt(passage.prompt), len(passage.completion)))
    yield from engine.generate_steps(generation, trace=collector)
    ending = [] if generation.end_token is None else [generation.end_token]
    return collector.triples([passage.prompt[-1], *generation.tokens, *ending])
