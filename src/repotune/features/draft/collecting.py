"""Running the target model once over each passage, and keeping what a head learns from."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np
import torch

from repotune.core.engine.engine import Engine
from repotune.core.engine.generation import Request
from repotune.core.model.decoders.protocol import Feed
from repotune.core.model.loading import Model
from repotune.core.prompt.builder import Prompt
from repotune.features.draft.passages import Passage
from repotune.features.draft.triples import Triples

CHUNK = 192
"""Tokens read at a time, and so the most rows of logits that are ever held."""


class _Collector:
    """Takes the target model's outputs from the last prompt token on, and drops the logits as they come."""

    def __init__(self, vocabulary_size: int, topk: int) -> None:
        self._size, self._topk = vocabulary_size, min(topk, vocabulary_size)
        self._parts: list[tuple[torch.Tensor, ...]] = []

    def add(self, states: torch.Tensor, logits: torch.Tensor) -> None:
        best, ids = logits[:, : self._size].log_softmax(-1).topk(self._topk)
        self._parts.append((states.bfloat16().cpu(), ids.cpu(), best.half().cpu()))

    def triples(self, tokens: Sequence[int]) -> Triples:
        states, ids, best = map(torch.cat, zip(*self._parts, strict=True))
        hiddens = states[:-1].view(torch.uint16).numpy()
        return Triples(hiddens, np.array(tokens, np.uint32), ids[1:].numpy().astype(np.uint32), best[1:].numpy())


def read_passages(model: Model, passages: Iterable[Passage], context: int, topk: int) -> Iterator[Triples]:
    """Each passage starts from an empty cache, so that its triples do not depend on what came before."""
    cache, hidden = model.decoder.new_cache(context), model.embeddings.shape[1]
    for passage in passages:
        ids, first = [*passage.prompt, *passage.completion[:-1]], len(passage.prompt) - 1
        collector = _Collector(model.tokenizer.size, topk)
        cache.truncate(0)
        for start in range(0, len(ids), CHUNK):
            chunk = ids[start : start + CHUNK]
            states = torch.empty(max(0, start + len(chunk) - max(start, first)), hidden)
            [logits] = model.decoder.forward([Feed(cache, chunk, len(states), states)])
            if len(states):
                collector.add(states, logits)
        yield collector.triples([passage.prompt[-1], *passage.completion])


def write_passages(engine: Engine, passages: Iterable[Passage], done: int, topk: int) -> Iterator[Triples]:
    """Let the target model write each completion after the first `done`: greedily, and no longer than the passage's.

    Batches lie at fixed places, since rounding can depend on what shares a step.
    """
    skipped = done % engine.batch_size
    remaining = islice(passages, done - skipped, None)
    while batch := list(islice(remaining, engine.batch_size)):
        collectors = [_Collector(engine.tokenizer.size, topk) for _ in batch]
        requests = [
            Request(Prompt(passage.prompt), len(passage.completion), observe=collector.add)
            for passage, collector in zip(batch, collectors, strict=True)
        ]
        engine.caches.clear()
        for collector, written in list(zip(collectors, engine.generate_batch(requests), strict=True))[skipped:]:
            ending = [] if written.end_token is None else [written.end_token]
            yield collector.triples([written.request.prompt.ids[-1], *written.tokens, *ending])
        skipped = 0
