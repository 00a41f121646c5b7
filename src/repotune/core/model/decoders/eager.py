"""Llama, Qwen2 and Qwen3 in eager torch, on any device: fused projections and a static cache."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from repotune.core.model import torch_private
from repotune.core.model.config import ModelConfig
from repotune.core.model.decoders.protocol import Feed, Interrupt, StaticCache, bytes_per_token, ids_of
from repotune.core.model.decoders.states import StatesAndLogits
from repotune.core.model.device import dtype_name, without_cudnn_attention
from repotune.core.model.rotary import rotary_angles, rotary_tables, rotate, shifted
from repotune.core.model.tensors import Weights, as_array, fused
from repotune.core.model.weights import EMBEDDINGS, FINAL_NORM, HEAD, layer_weights

Linear = Callable[[torch.Tensor], torch.Tensor]
Attend = Callable[[int, torch.Tensor, torch.Tensor], torch.Tensor]
"""Attention takes a layer, queries [tokens, heads, size], and keys then values [tokens, 2 * kv_heads, size]."""

_MAX_INT8_KERNEL_TOKENS = 16  # a wider step is faster with the weights turned back into floats
_INT8_KERNEL_BLOCK = 32
_INT8_MAX = 127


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
    can_join = True
    can_branch = True

    def __init__(
        self,
        config: ModelConfig,
        weights: Mapping[str, torch.Tensor],
        device: torch.device,
        dtype: torch.dtype,
        int8: bool,
    ) -> None:
        self.config = config
        self.device = device
        self.dtype = dtype
        self.limit = config.limit
        self.precision = "int8" if int8 else dtype_name(dtype)
        self.cache_bytes_per_token = bytes_per_token(config, dtype.itemsize)

        def placed(tensor: torch.Tensor) -> torch.Tensor:
            return tensor.to(device, dtype)

        def linear(weight: torch.Tensor) -> Linear:
            return _int8_linear(weight.to(device), dtype) if int8 else _float_linear(placed(weight))

        self.embeddings = placed(weights[EMBEDDINGS])
        self.output_rows = as_array(weights.get(HEAD, weights[EMBEDDINGS]))
        self._final_norm = placed(weights[FINAL_NORM])
        self._head = linear(weights.get(HEAD, self.embeddings))
        self._layers = []
        for number in range(config.layers):
            layer = layer_weights(weights, number)
            self._layers.append(
                _Layer(
                    attention_norm=placed(layer["input_layernorm.weight"]),
                    qkv=linear(fused(layer, "q k v")),
                    qkv_bias=placed(fused(layer, "q k v", "bias")) if "q_proj.bias" in layer else None,
                    qk_norm=placed(_head_norms(layer, config)) if "q_norm.weight" in layer else None,
                    out=linear(layer["o_proj.weight"]),
                    mlp_norm=placed(layer["post_attention_layernorm.weight"]),
                    gate_up=linear(fused(layer, "gate up")),
                    down=linear(layer["down_proj.weight"]),
                )
            )
        self._cos = self.embeddings.new_empty(0)
        self._sin = self.embeddings.new_empty(0)

    def new_cache(self, capacity: int) -> StaticCache:
        cache = StaticCache(self.config, capacity, self.embeddings.new_zeros)
        if cache.capacity > len(self._cos):
            positions = torch.arange(cache.capacity, device=self.device)
            self._cos, self._sin = rotary_tables(self.config, positions, self.dtype)
        return cache

    def forward(self, feeds: Sequence[Feed]) -> list[np.ndarray]:
        return [as_array(logits) for _, logits in self._forward(feeds, self._embed(feeds))]

    def join(self, target: StaticCache, source: StaticCache, start: int, stop: int) -> None:
        target.check_join(source, start, stop)
        position = len(target.ids)
        keys, values = source.block[..., start:stop, :].unbind(1)
        joined = target.block[..., position : position + stop - start, :]
        joined[:, 0] = shifted(keys, rotary_angles(self.config, self._indices([position - start])))
        joined[:, 1] = values
        target.ids += source.ids[start:stop]

    def forward_with_states(self, feeds: Sequence[Feed], inputs: np.ndarray | None = None) -> list[StatesAndLogits]:
        """A draft head gives `inputs` [tokens, hidden], which are read in place of the embeddings."""
        embedded = self._embed(feeds) if inputs is None else torch.tensor(inputs)
        return [states_and_logits(states, logits) for states, logits in self._forward(feeds, embedded)]

    def _embed(self, feeds: Sequence[Feed]) -> torch.Tensor:
        return self.embeddings[self._indices(ids_of(feeds))]

    @torch.no_grad()
    def _forward(self, feeds: Sequence[Feed], inputs: torch.Tensor) -> list[tuple[torch.Tensor, torch.Tensor]]:
        """Return each feed's final states and logits."""
        positions: list[int] = []
        output_places: list[int] = []
        attends = []
        for feed in feeds:
            slots = torch.arange(feed.start, feed.start + len(feed.ids), device=self.device)
            if feed.parents:
                visible = torch.from_numpy(feed.visible())
                positions += (visible.sum(1) - 1).tolist()
            else:
                visible = torch.arange(feed.start + len(feed.ids), device=self.device) <= slots[:, None]
                positions += range(feed.start, feed.start + len(feed.ids))
            output_places += range(len(positions) - feed.outputs, len(positions))
            attends.append(self.attention(feed.cache, slots, visible.to(self.device)))
        attend = attends[0] if len(feeds) == 1 else _side_by_side(attends, [len(feed.ids) for feed in feeds])
        if feeds[0].interrupt:
            attend = _until(feeds[0].interrupt, attend)

        with without_cudnn_attention():
            states = self.backbone(inputs.to(self.device, self.dtype), self._indices(positions), attend)
        states = states[self._indices(output_places)]
        if output_places:
            states, logits = self.output(states)
        else:
            logits = torch.empty(0, len(self.embeddings))
        for feed in feeds:
            feed.note_in_cache()
        counts = [feed.outputs for feed in feeds]
        return list(zip(states.split(counts), logits.split(counts), strict=True))

    def attention(self, cache: StaticCache, slots: torch.Tensor, visible: torch.Tensor) -> Attend:
        """Return attention for tokens in `slots`, over the `visible` [tokens, span]. No shape depends on a value."""
        span = visible.shape[1]
        kv_heads = self.config.kv_heads
        group = self.config.heads // kv_heads
        hidden = ~visible.repeat_interleave(group, 0)
        mask = torch.zeros(hidden.shape, dtype=self.dtype, device=self.device).masked_fill_(hidden, -torch.inf)

        def attend(layer: int, query: torch.Tensor, key_value: torch.Tensor) -> torch.Tensor:
            block = cache.block[layer]  # [2, kv_heads, capacity, size]
            block.index_copy_(2, slots, key_value.unflatten(1, (2, kv_heads)).permute(1, 2, 0, 3))
            # The heads that share a key become rows of one query: [1, kv_heads, tokens * group, size].
            rows = query.unflatten(1, (kv_heads, group)).transpose(0, 1).flatten(1, 2)[None]
            mixed = functional.scaled_dot_product_attention(rows, block[:1, :, :span], block[1:, :, :span], mask)
            return mixed[0].unflatten(1, (-1, group)).transpose(0, 1).flatten(1)

        return attend

    def backbone(self, state: torch.Tensor, positions: torch.Tensor, attend: Attend) -> torch.Tensor:
        """Run all layers. `state` [tokens, hidden] starts as the embeddings, and is changed in place."""
        config = self.config
        cos = self._cos[positions, None]
        sin = self._sin[positions, None]
        for number, layer in enumerate(self._layers):
            qkv = layer.qkv(self._norm(state, layer.attention_norm))
            if layer.qkv_bias is not None:
                qkv = qkv + layer.qkv_bias
            qkv = qkv.unflatten(1, (-1, config.head_size))  # [tokens, heads + 2 * kv_heads, size]
            query_key = qkv[:, : config.heads + config.kv_heads]
            unrotated = query_key
            if layer.qk_norm is not None:
                unrotated = functional.rms_norm(query_key, (config.head_size,), None, config.norm_eps) * layer.qk_norm
            query_key.copy_(rotate(unrotated, cos, sin))
            state += layer.out(attend(number, qkv[:, : config.heads], qkv[:, config.heads :]))
            gate, up = layer.gate_up(self._norm(state, layer.mlp_norm)).chunk(2, -1)
            state += layer.down(functional.silu(gate).mul_(up))
        return state

    def output(self, state: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the states after the final norm, and the logits."""
        normal = self._norm(state, self._final_norm)
        return normal, self._head(normal).float()

    def _norm(self, state: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
        return functional.rms_norm(state, weight.shape, weight, self.config.norm_eps)

    def _indices(self, values: list[int]) -> torch.Tensor:
        return torch.tensor(values, device=self.device, dtype=torch.long)


def states_and_logits(states: torch.Tensor, logits: torch.Tensor) -> StatesAndLogits:
    """Copy the states, which may lie on any device and in a buffer that the next step writes over."""
    return StatesAndLogits(as_array(states.to("cpu", torch.float32, copy=True)), as_array(logits))


def _side_by_side(attends: list[Attend], token_counts: list[int]) -> Attend:
    """Return attention for several feeds whose tokens lie one after another, each over its own cache."""

    def attend(layer: int, query: torch.Tensor, key_value: torch.Tensor) -> torch.Tensor:
        parts = zip(attends, query.split(token_counts), key_value.split(token_counts), strict=True)
        return torch.cat([attend_feed(layer, q, kv) for attend_feed, q, kv in parts])

    return attend


def _until(interrupt: Interrupt, attend: Attend) -> Attend:
    def checked(layer: int, query: torch.Tensor, key_value: torch.Tensor) -> torch.Tensor:
        interrupt.check()
        return attend(layer, query, key_value)

    return checked


def _head_norms(layer: Weights, config: ModelConfig) -> torch.Tensor:
    """Return Qwen3's norm weights, a row for each query head and each key head."""
    return torch.cat(
        [layer["q_norm.weight"].expand(config.heads, -1), layer["k_norm.weight"].expand(config.kv_heads, -1)]
    )


def _float_linear(weight: torch.Tensor) -> Linear:
    if torch_private.can_prepack(weight):
        return torch_private.prepacked_linear(weight)
    return lambda state: functional.linear(state, weight)


def _int8_linear(weight: torch.Tensor, dtype: torch.dtype) -> Linear:
    scales = (weight.abs().amax(1).float() / _INT8_MAX).clamp(min=1e-7).to(dtype)
    integers = (weight.float() / scales.float()[:, None]).round().clamp(-_INT8_MAX, _INT8_MAX).to(torch.int8)
    fits_kernel = all(size % _INT8_KERNEL_BLOCK == 0 for size in weight.shape)

    def apply(state: torch.Tensor) -> torch.Tensor:
        if fits_kernel and len(state) <= _MAX_INT8_KERNEL_TOKENS:
            return torch_private.int8_linear(state, integers, scales)
        return functional.linear(state, integers.to(dtype) * scales[:, None])

    return apply
