"""CUDA graphs for the eager decoder's narrow steps, whose time on a GPU is otherwise spent launching kernels."""

from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import torch

from repotune.core.model.decoders.eager import EagerDecoder
from repotune.core.model.decoders.protocol import Feed, StaticCache

_WIDTHS = (1, 2, 4, 8, 16)
_SPAN_STEP = 1024

Outputs = tuple[torch.Tensor, torch.Tensor]
GraphStep = Callable[[torch.Tensor], Outputs]
"""Takes ids and positions as [2, width], and gives final states and logits."""


class GraphDecoder:
    """Pads a step to one of a few fixed shapes, and replays the graph of that shape.

    Padding writes past the cache's length, where nothing reads. Off CUDA the same steps run uncaptured.
    """

    rolls_back = True

    def __init__(self, eager: EagerDecoder) -> None:
        self._eager = eager
        self.limit, self.precision, self.cache_bytes_per_token = (
            eager.limit,
            eager.precision,
            eager.cache_bytes_per_token,
        )
        self._steps: WeakKeyDictionary[StaticCache, dict[tuple[int, int], GraphStep]] = WeakKeyDictionary()
        self._pool: Any = None
        self._longest = 0

    def new_cache(self, capacity: int) -> StaticCache:
        if capacity > self._longest:  # the rotary table is about to move, and graphs hold its address
            self._longest = capacity
            self._steps.clear()
        return self._eager.new_cache(capacity + _WIDTHS[-1])

    @torch.no_grad()
    def forward(self, feeds: Sequence[Feed]) -> list[torch.Tensor]:
        count, cache = len(feeds[0].ids), feeds[0].cache
        if len(feeds) > 1 or count > _WIDTHS[-1]:
            return self._eager.forward(feeds)
        start, width = len(cache.ids), next(width for width in _WIDTHS if width >= count)
        span = min(cache.capacity, -(-(start + width) // _SPAN_STEP) * _SPAN_STEP)
        inputs = torch.tensor([[*feeds[0].ids, *[0] * (width - count)], range(start, start + width)])
        steps = self._steps.setdefault(cache, {})
        if self._eager.device.type != "cuda":
            states, logits = self._run(cache, span, inputs.to(self._eager.device))
        else:
            if (width, span) not in steps:
                steps[width, span] = self._capture(cache, span, inputs)
            states, logits = steps[width, span](inputs)
        cache.ids += feeds[0].ids
        if feeds[0].states is not None:
            feeds[0].states.copy_(states[count - feeds[0].outputs : count])
        return [logits[count - feeds[0].outputs : count].clone()]

    def _run(self, cache: StaticCache, span: int, inputs: torch.Tensor) -> Outputs:
        eager = self._eager
        return eager.output(
            eager.backbone(eager.embeddings[inputs[0]], inputs[1], eager.attention(cache, inputs[1], span))
        )

    def _capture(self, cache: StaticCache, span: int, example: torch.Tensor) -> GraphStep:
        device = self._eager.device
        if not any(self._steps.values()):  # the graphs share their memory, and a pool ends with its last graph
            self._pool = torch.cuda.graph_pool_handle()
        inputs, graph, side = example.to(device), torch.cuda.CUDAGraph(), torch.cuda.Stream(device)
        with torch.cuda.device(device):
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                self._run(cache, span, inputs)  # libraries set themselves up on a first call, which a graph cannot hold
            torch.cuda.current_stream().wait_stream(side)
            with torch.cuda.graph(graph, pool=self._pool, stream=side):
                outputs = self._run(cache, span, inputs)

        def replay(given: torch.Tensor) -> Outputs:
            inputs.copy_(given)
            graph.replay()
            return outputs

        return replay
