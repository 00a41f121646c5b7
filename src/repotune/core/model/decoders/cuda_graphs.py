"""CUDA graphs for the eager decoder's narrow steps, whose time on a GPU is otherwise spent launching kernels."""

import math
from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch

from repotune.core.model.decoders.eager import EagerDecoder, states_and_logits
from repotune.core.model.decoders.protocol import Feed, StaticCache
from repotune.core.model.decoders.states import StatesAndLogits
from repotune.core.model.tensors import as_array

_WIDTHS = (1, 2, 4, 8, 16)
_SPAN_STEP_TOKENS = 1024

Outputs = tuple[torch.Tensor, torch.Tensor]
GraphStep = Callable[[torch.Tensor], Outputs]
"""A captured step gives final states and logits. Each token's row has its id, its slot, and its mask over the span."""


class GraphDecoder:
    """This decoder pads a step to one of a few fixed shapes, and replays the graph of that shape.

    Padding writes past the cache's length, where nothing reads. Off CUDA the same steps run uncaptured.
    """

    rolls_back = True
    can_join = True
    can_branch = True

    def __init__(self, eager: EagerDecoder) -> None:
        self._eager = eager
        self.limit = eager.limit
        self.precision = eager.precision
        self.cache_bytes_per_token = eager.cache_bytes_per_token
        self.output_rows = eager.output_rows
        self._steps: WeakKeyDictionary[StaticCache, dict[tuple[int, int], GraphStep]] = WeakKeyDictionary()
        self._pool: Any = None
        self._longest = 0

    def new_cache(self, capacity: int) -> StaticCache:
        if capacity > self._longest:  # the rotary table is about to move, and graphs hold its address
            self._longest = capacity
            self._steps.clear()
        return self._eager.new_cache(capacity + _WIDTHS[-1])

    def forward(self, feeds: Sequence[Feed]) -> list[np.ndarray]:
        if not _is_narrow(feeds):
            return self._eager.forward(feeds)
        _, logits = self._step(feeds[0])
        return [as_array(logits)]

    def join(self, target: StaticCache, source: StaticCache, start: int, stop: int) -> None:
        self._eager.join(target, source, start, stop)

    def forward_with_states(self, feeds: Sequence[Feed]) -> list[StatesAndLogits]:
        if not _is_narrow(feeds):
            return self._eager.forward_with_states(feeds)
        states, logits = self._step(feeds[0])
        return [states_and_logits(states, logits)]

    @torch.no_grad()
    def _step(self, feed: Feed) -> Outputs:
        """Return a feed's final states, which the next step writes over, and its logits."""
        cache = feed.cache
        count = len(feed.ids)
        start = feed.start
        width = next(width for width in _WIDTHS if width >= count)
        span = min(cache.capacity, math.ceil((start + width) / _SPAN_STEP_TOKENS) * _SPAN_STEP_TOKENS)
        rows = np.zeros((width, 2 + span), np.int32)
        rows[:count, 0] = feed.ids
        rows[:, 1] = range(start, start + width)
        rows[:, 2] = 1  # so that padding attends to something
        rows[:count, 2 : 2 + start + count] = feed.visible()
        inputs = torch.from_numpy(rows)
        if self._eager.device.type == "cuda":
            steps = self._steps.setdefault(cache, {})
            if (width, span) not in steps:
                steps[width, span] = self._capture(cache, inputs)
            states, logits = steps[width, span](inputs)
        else:
            states, logits = self._run(cache, inputs.to(self._eager.device))
        feed.note_in_cache()
        wanted = slice(count - feed.outputs, count)
        return states[wanted], logits[wanted].clone()

    def _run(self, cache: StaticCache, inputs: torch.Tensor) -> Outputs:
        eager = self._eager
        ids = inputs[:, 0].long()
        visible = inputs[:, 2:].bool()
        positions = visible.sum(1) - 1
        attend = eager.attention(cache, inputs[:, 1].long(), visible)
        return eager.output(eager.backbone(eager.embeddings[ids], positions, attend))

    def _capture(self, cache: StaticCache, example: torch.Tensor) -> GraphStep:
        device = self._eager.device
        if not any(self._steps.values()):  # the graphs share their memory, and a pool ends with its last graph
            self._pool = torch.cuda.graph_pool_handle()
        inputs = example.to(device)
        graph = torch.cuda.CUDAGraph()
        side = torch.cuda.Stream(device)
        with torch.cuda.device(device):
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                self._run(cache, inputs)  # libraries set themselves up on a first call, which a graph cannot hold
            torch.cuda.current_stream().wait_stream(side)
            # Any thread may drop the last reference to an old model. By default, freeing it would ruin the capture.
            with torch.cuda.graph(graph, pool=self._pool, stream=side, capture_error_mode="thread_local"):
                outputs = self._run(cache, inputs)

        def replay(given: torch.Tensor) -> Outputs:
            inputs.copy_(given)
            graph.replay()
            return outputs

        return replay


def _is_narrow(feeds: Sequence[Feed]) -> bool:
    return len(feeds) == 1 and len(feeds[0].ids) <= _WIDTHS[-1]
