"""The decoder that runs `native/decode.c`: 8-bit weights on a CPU. Without it, `eager.py` does the same work."""

import ctypes
from collections.abc import Mapping, Sequence
from ctypes import c_float, c_int32, c_void_p

import torch
from torch.nn import functional

from repotune.core.model.config import ModelConfig
from repotune.core.model.decoders.eager import head_norms
from repotune.core.model.decoders.protocol import Feed, Interrupted, StaticCache, bytes_per_token, embed
from repotune.core.model.decoders.states import StatesAndLogits
from repotune.core.model.native.library import packed, padded, usable_builds, whole_blocks
from repotune.core.model.weights import EMBEDDINGS, FINAL_NORM, HEAD, Weights, fused, layer_weights

_INTERRUPTED = 2  # as in decode.c


class _CLayer(ctypes.Structure):
    _fields_ = [
        (name, c_void_p)
        for name in ("attention_norm", "qkv_bias", "qk_norm", "mlp_norm", "qkv", "out", "gate_up", "down")
    ]


class _CModel(ctypes.Structure):
    _fields_ = [
        *((name, c_int32) for name in ("depth", "hidden", "heads", "kv_heads", "size", "intermediate", "vocabulary")),
        ("epsilon", c_float),
        *((name, c_void_p) for name in ("layers", "final_norm", "head", "cos", "sin")),
    ]


class _CFeed(ctypes.Structure):
    _fields_ = [("cache", c_void_p), *((name, c_int32) for name in ("capacity", "start", "count", "outputs"))]


class KernelDecoder:
    rolls_back = True
    can_join = True
    precision = "int8"

    def __init__(self, config: ModelConfig, weights: Mapping[str, torch.Tensor], build: str | None = None) -> None:
        self._config = config
        self.limit = config.limit
        self.cache_bytes_per_token = bytes_per_token(config, torch.float16)
        builds = usable_builds()
        self._library = builds[build or next(iter(builds))]
        self._held: list[torch.Tensor] = []  # the kernel has only their addresses
        self._embeddings = weights[EMBEDDINGS]
        self._final_norm = weights[FINAL_NORM].float()
        self.output_rows = weights.get(HEAD, self._embeddings)
        layers = [self._layer(layer_weights(weights, number)) for number in range(config.layers)]
        self._layers = (_CLayer * config.layers)(*layers)
        self._model = _CModel(
            depth=config.layers,
            hidden=config.hidden,
            heads=config.heads,
            kv_heads=config.kv_heads,
            size=config.head_size,
            intermediate=whole_blocks(config.intermediate),
            vocabulary=whole_blocks(len(self.output_rows)),
            epsilon=config.norm_eps,
            layers=ctypes.addressof(self._layers),
            final_norm=self._floats(weights[FINAL_NORM]),
            head=self._packed(self.output_rows),
        )
        self._cos = torch.empty(0)
        self._sin = torch.empty(0)

    def new_cache(self, capacity: int) -> StaticCache:
        cache = StaticCache(self._config, capacity, torch.float16, torch.device("cpu"))
        if cache.capacity > len(self._cos):
            angles = self._config.rotary_angles(torch.arange(cache.capacity))
            self._cos = angles.cos()
            self._sin = angles.sin()
            self._model.cos = self._cos.data_ptr()
            self._model.sin = self._sin.data_ptr()
        return cache

    def forward(self, feeds: Sequence[Feed]) -> list[torch.Tensor]:
        return self._forward(feeds, embed(self._embeddings, feeds).float())

    def join(self, target: StaticCache, source: StaticCache, start: int, stop: int) -> None:
        target.check_join(source, start, stop)  # the kernel itself checks no bounds
        self._library.kernel_join(
            ctypes.byref(self._model),
            ctypes.byref(_CFeed(target.block.data_ptr(), target.capacity, len(target.ids), stop - start, 0)),
            ctypes.byref(_CFeed(source.block.data_ptr(), source.capacity, start, stop - start, 0)),
            torch.get_num_threads(),
        )
        target.ids += source.ids[start:stop]

    def forward_with_states(self, feeds: Sequence[Feed], inputs: torch.Tensor | None = None) -> list[StatesAndLogits]:
        """A draft head gives `inputs` [tokens, hidden], which are read in place of the embeddings and written over."""
        if inputs is None:
            inputs = embed(self._embeddings, feeds)
        states = inputs.float().contiguous()
        results = []
        end = 0
        for feed, logits in zip(feeds, self._forward(feeds, states), strict=True):
            end += len(feed.ids)
            last = states[end - feed.outputs : end]
            normal = functional.rms_norm(last, self._final_norm.shape, self._final_norm, self._config.norm_eps)
            results.append(StatesAndLogits(normal, logits))
        return results

    def _forward(self, feeds: Sequence[Feed], states: torch.Tensor) -> list[torch.Tensor]:
        """Return each feed's logits. `states` [tokens, hidden] start as the inputs, and end as the last layer's."""
        c_feeds = (_CFeed * len(feeds))()
        for number, feed in enumerate(feeds):
            cache = feed.cache
            count = len(feed.ids)
            if len(cache.ids) + count > cache.capacity or not 0 <= feed.outputs <= count:
                raise IndexError("the feed does not fit its cache")  # the kernel itself checks no bounds
            c_feeds[number] = _CFeed(cache.block.data_ptr(), cache.capacity, len(cache.ids), count, feed.outputs)
        counts = [feed.outputs for feed in feeds]
        logits = torch.empty(sum(counts), self._model.vocabulary, dtype=torch.float32)
        interrupt = feeds[0].interrupt
        failure = self._library.kernel_forward(
            ctypes.byref(self._model),
            c_feeds,
            len(feeds),
            c_void_p(states.data_ptr()),
            c_void_p(logits.data_ptr()),
            torch.get_num_threads(),
            ctypes.byref(interrupt.flag) if interrupt else None,
        )
        if failure == _INTERRUPTED:
            raise Interrupted
        if failure:
            raise MemoryError
        for feed in feeds:
            feed.cache.ids += feed.ids
        return list(logits[:, : len(self._embeddings)].split(counts))

    def _layer(self, layer: Weights) -> _CLayer:
        # Each panel of the packed matrix holds some rows of the gate, and then the same rows of the up projection.
        lanes = self._library.kernel_panel() // 2
        gate = padded(layer["gate_proj.weight"]).unflatten(0, (-1, lanes))
        up = padded(layer["up_proj.weight"]).unflatten(0, (-1, lanes))
        return _CLayer(
            attention_norm=self._floats(layer["input_layernorm.weight"]),
            qkv_bias=self._floats(fused(layer, "q k v", "bias")) if "q_proj.bias" in layer else None,
            qk_norm=self._floats(head_norms(layer, self._config)) if "q_norm.weight" in layer else None,
            mlp_norm=self._floats(layer["post_attention_layernorm.weight"]),
            qkv=self._packed(fused(layer, "q k v")),
            out=self._packed(layer["o_proj.weight"]),
            gate_up=self._packed(torch.cat([gate, up], 1).flatten(0, 1)),
            down=self._packed(layer["down_proj.weight"]),
        )

    def _floats(self, tensor: torch.Tensor) -> int:
        self._held.append(tensor.float().contiguous())
        return self._held[-1].data_ptr()

    def _packed(self, matrix: torch.Tensor) -> int:
        self._held.append(packed(self._library, matrix))
        return self._held[-1].data_ptr()
