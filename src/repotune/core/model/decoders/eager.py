"""Llama, Qwen2 and Qwen3 in eager torch, on any device: fused projections and a static cache."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch.nn import functional

from repotune.core.model import torch_private
from repotune.core.model.config import ModelConfig
from repotune.core.model.decoders.protocol import Feed, StaticCache, bytes_per_token, embed
from repotune.core.model.device import dtype_name, without_cudnn_attention
from repotune.core.model.rotary import rotary_tables, rotate
from repotune.core.model.weights import EMBEDDINGS, FINAL_NORM, HEAD, Weights, fused, layer_weights

Linear = Callable[[torch.Tensor], torch.Tensor]
Attend = Callable[[int, torch.Tensor, torch.Tensor], torch.Tensor]
"""Takes a layer's number, queries [tokens, heads, size], and keys then values [tokens, 2 * kv_heads, size]."""

_NARROW_STEP = 16


@dataclass(frozen=True)
class _Layer:
    attention_norm: torch.Tensor
    qkv: Linear
    qkv_bias: torch.Tensor | None
    qk_norm: torch.Tensor | None  # [heads + kv_heads, head_size]
    out: Linear
    mlp_norm: torch.Tensor
    gate_up: Linear
    down: Linear


class EagerDecoder:
    rolls_back = True

    def __init__(
        self,
        config: ModelConfig,
        weights: Mapping[str, torch.Tensor],
        device: torch.device,
        dtype: torch.dtype,
        int8: bool,
    ) -> None:
        self.config, self.device, self.dtype, self.limit = config, device, dtype, config.limit
        self.precision = "int8" if int8 else dtype_name(dtype)
        self.cache_bytes_per_token = bytes_per_token(config, dtype)

        def placed(tensor: torch.Tensor) -> torch.Tensor:
            return tensor.to(device, dtype)

        def linear(weight: torch.Tensor) -> Linear:
            return _int8_linear(weight.to(device), dtype) if int8 else _float_linear(placed(weight))

        self.embeddings = placed(weights[EMBEDDINGS])
        self._final_norm, self._head = placed(weights[FINAL_NORM]), linear(weights.get(HEAD, self.embeddings))
        self._layers = []
        for number in range(config.layers):
            layer = layer_weights(weights, number)
            self._layers.append(
                _Layer(
                    placed(layer["input_layernorm.weight"]),
                    linear(fused(layer, "q k v")),
                    placed(fused(layer, "q k v", "bias")) if "q_proj.bias" in layer else None,
                    placed(head_norms(layer, config)) if "q_norm.weight" in layer else None,
                    linear(layer["o_proj.weight"]),
                    placed(layer["post_attention_layernorm.weight"]),
                    linear(fused(layer, "gate up")),
                    linear(layer["down_proj.weight"]),
                )
            )
        self._cos = self._sin = self.embeddings.new_empty(0)

    def new_cache(self, capacity: int) -> StaticCache:
        cache = StaticCache(self.config, capacity, self.dtype, self.device)
        if cache.capacity > len(self._cos):
            positions = torch.arange(cache.capacity, device=self.device)
            self._cos, self._sin = rotary_tables(self.config, positions, self.dtype)
        return cache

    @torch.no_grad()
    def forward(self, feeds: Sequence[Feed]) -> list[torch.Tensor]:
        positions: list[int] = []
        wanted: list[int] = []
        attends = []
        for feed in feeds:
            start = len(feed.cache.ids)
            end = start + len(feed.ids)
            positions += range(start, end)
            wanted += range(len(positions) - feed.outputs, len(positions))
            own = torch.arange(start, end, device=self.device)
            attends.append(self.attention(feed.cache, own, end))
        counts = [len(feed.ids) for feed in feeds]

        def attend(layer: int, query: torch.Tensor, key_value: torch.Tensor) -> torch.Tensor:
            parts = zip(attends, query.split(counts), key_value.split(counts), strict=True)
            return torch.cat([attend_feed(layer, q, kv) for attend_feed, q, kv in parts])

        tensor = partial(torch.tensor, device=self.device, dtype=torch.long)
        state = embed(self.embeddings, feeds).to(self.dtype)
        with without_cudnn_attention():
            state = self.backbone(state, tensor(positions), attends[0] if len(feeds) == 1 else attend)[tensor(wanted)]
        normal, logits = self.output(state) if wanted else (state, torch.empty(0, len(self.embeddings)))
        outputs = [feed.outputs for feed in feeds]
        for feed, own in zip(feeds, normal.split(outputs), strict=True):
            feed.cache.ids += feed.ids
            if feed.states is not None:
                feed.states.copy_(own)
        return list(logits.split(outputs))

    def attention(self, cache: StaticCache, positions: torch.Tensor, span: int) -> Attend:
        """Attention for tokens at `positions` over the cache's first `span`. No shape depends on a tensor's values."""
        kv_heads, group = self.config.kv_heads, self.config.heads // self.config.kv_heads
        later = torch.arange(span, device=self.device) > positions.repeat_interleave(group)[:, None]
        mask = torch.zeros(later.shape, dtype=self.dtype, device=self.device).masked_fill_(later, -torch.inf)

        def attend(layer: int, query: torch.Tensor, key_value: torch.Tensor) -> torch.Tensor:
            block = cache.block[layer]  # [2, kv_heads, capacity, size]
            block.index_copy_(2, positions, key_value.unflatten(1, (2, kv_heads)).permute(1, 2, 0, 3))
            # The heads that share a key become rows of one query: [1, kv_heads, tokens * group, size].
            rows = query.unflatten(1, (kv_heads, group)).transpose(0, 1).flatten(1, 2)[None]
            mixed = functional.scaled_dot_product_attention(rows, block[:1, :, :span], block[1:, :, :span], mask)
            return mixed[0].unflatten(1, (-1, group)).transpose(0, 1).flatten(1)

        return attend

    def backbone(self, state: torch.Tensor, positions: torch.Tensor, attend: Attend) -> torch.Tensor:
        """`state` starts as the embeddings, and is changed in place."""
        config = self.config
        cos, sin = self._cos[positions, None], self._sin[positions, None]
        for number, layer in enumerate(self._layers):
            qkv = layer.qkv(self._norm(state, layer.attention_norm))
            qkv = (qkv if layer.qkv_bias is None else qkv + layer.qkv_bias).unflatten(1, (-1, config.head_size))
            turned = qkv[:, : config.heads + config.kv_heads]
            source = turned
            if layer.qk_norm is not None:
                source = functional.rms_norm(turned, (config.head_size,), None, config.norm_eps) * layer.qk_norm
            turned.copy_(rotate(source, cos, sin))
            state += layer.out(attend(number, qkv[:, : config.heads], qkv[:, config.heads :]))
            gate, up = layer.gate_up(self._norm(state, layer.mlp_norm)).chunk(2, -1)
            state += layer.down(functional.silu(gate).mul_(up))
        return state

    def output(self, state: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The states after the final norm, and the logits."""
        normal = self._norm(state, self._final_norm)
        return normal, self._head(normal).float()

    def _norm(self, state: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
        return functional.rms_norm(state, weight.shape, weight, self.config.norm_eps)


def head_norms(layer: Weights, config: ModelConfig) -> torch.Tensor:
    """Qwen3's norm weights, a row for each query head and each key head."""
    return torch.cat(
        [layer["q_norm.weight"].expand(config.heads, -1), layer["k_norm.weight"].expand(config.kv_heads, -1)]
    )


def _float_linear(weight: torch.Tensor) -> Linear:
    if torch_private.can_prepack(weight):
        return torch_private.prepacked_linear(weight)
    return lambda state: functional.linear(state, weight)


def _int8_linear(weight: torch.Tensor, dtype: torch.dtype) -> Linear:
    scales = (weight.abs().amax(1).float() / 127).clamp(min=1e-7).to(dtype)
    integers = (weight.float() / scales.float()[:, None]).round().clamp(-127, 127).to(torch.int8)

    def apply(state: torch.Tensor) -> torch.Tensor:
        if len(state) <= _NARROW_STEP and state.shape[1] % 32 == 0 and len(integers) % 32 == 0:
            return torch_private.int8_linear(state, integers, scales)
        return functional.linear(state, integers.to(dtype) * scales[:, None])

    return apply
