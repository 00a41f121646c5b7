"""The decoder that runs `native/decode.c`: 8-bit weights on a CPU. Without it, `eager.py` does the same work."""

import ctypes
from collections.abc import Mapping, Sequence
from ctypes import c_float, c_int32, c_void_p

import torch
from torch.nn import functional

from repotune.core.model.config import ModelConfig
from repotune.core.model.decoders.eager import head_norms
from repotune.core.model.decoders.protocol import Feed, StaticCache, bytes_per_token, embed
from repotune.core.model.native.library import packed, padded, usable_builds, whole_blocks
from repotune.core.model.weights import EMBEDDINGS, FINAL_NORM, HEAD, Weights, fused, layer_weights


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
    precision = "int8"

    def __init__(self, config: ModelConfig, weights: Mapping[str, torch.Tensor], build: str | None = None) -> None:
        self._config, self.limit = config, config.limit
        self.cache_bytes_per_token = bytes_per_token(config, torch.float16)
        self._library = usable_builds()[build or next(iter(usable_builds()))]
        self._held: list[torch.Tensor] = []  # the kernel has only their addresses
        self._embeddings, self._final_norm = weights[EMBEDDINGS], weights[FINAL_NORM].float()
        self._layers = (_CLayer * config.layers)(
            *(self._layer(layer_weights(weights, n)) for n in range(config.layers))
        )
        head = weights.get(HEAD, self._embeddings)
        self._model = _CModel(
            *(config.layers, config.hidden, config.heads, config.kv_heads, config.head_size),
            *(whole_blocks(config.intermediate), whole_blocks(len(head)), config.norm_eps),
            *(ctypes.addressof(self._layers), self._floats(weights[FINAL_NORM]), self._packed(head)),
        )
        self._rotary = (torch.empty(0), torch.empty(0))

    def new_cache(self, capacity: int) -> StaticCache:
        cache = StaticCache(self._config, capacity, torch.float16, torch.device("cpu"))
        if cache.capacity > len(self._rotary[0]):
            angles = self._config.rotary_angles(torch.arange(cache.capacity))
            self._rotary = angles.cos(), angles.sin()
            self._model.cos, self._model.sin = (table.data_ptr() for table in self._rotary)
        return cache

    def forward(self, feeds: Sequence[Feed]) -> list[torch.Tensor]:
        described = (_CFeed * len(feeds))()
        for number, feed in enumerate(feeds):
            cache, count = feed.cache, len(feed.ids)
            if len(cache.ids) + count > cache.capacity or not 0 <= feed.outputs <= count:
                raise IndexError("the feed does not fit its cache")  # the kernel itself checks no bounds
            described[number] = _CFeed(cache.block.data_ptr(), cache.capacity, len(cache.ids), count, feed.outputs)
        state = embed(self._embeddings, feeds).float()
        outputs = [feed.outputs for feed in feeds]
        logits = torch.empty(sum(outputs), self._model.vocabulary, dtype=torch.float32)
        pointers = (c_void_p(state.data_ptr()), c_void_p(logits.data_ptr()))
        model = ctypes.byref(self._model)
        if self._library.kernel_forward(model, described, len(feeds), *pointers, torch.get_num_threads()):
            raise MemoryError
        end = 0
        for feed in feeds:
            feed.cache.ids += feed.ids
            end += len(feed.ids)
            if feed.states is not None:  # the kernel has left the last layer's output in `state`
                last, weight = state[end - feed.outputs : end], self._final_norm
                feed.states.copy_(functional.rms_norm(last, weight.shape, weight, self._config.norm_eps))
        return list(logits[:, : len(self._embeddings)].split(outputs))

    def _layer(self, layer: Weights) -> _CLayer:
        lanes = self._library.kernel_panel() // 2
        gate, up = (padded(layer[f"{name}_proj.weight"]).unflatten(0, (-1, lanes)) for name in ("gate", "up"))
        return _CLayer(
            self._floats(layer["input_layernorm.weight"]),
            self._floats(fused(layer, "q k v", "bias")) if "q_proj.bias" in layer else None,
            self._floats(head_norms(layer, self._config)) if "q_norm.weight" in layer else None,
            self._floats(layer["post_attention_layernorm.weight"]),
            self._packed(fused(layer, "q k v")),
            self._packed(layer["o_proj.weight"]),
            self._packed(torch.cat([gate, up], 1).flatten(0, 1)),
            self._packed(layer["down_proj.weight"]),
        )

    def _floats(self, tensor: torch.Tensor) -> int:
        self._held.append(tensor.float().contiguous())
        return self._held[-1].data_ptr()

    def _packed(self, matrix: torch.Tensor) -> int:
        self._held.append(packed(self._library, matrix))
        return self._held[-1].data_ptr()
