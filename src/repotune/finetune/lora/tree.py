"""The forward pass of a PEFT-wrapped Llama, Qwen2 or Qwen3 over a pack whose examples share their starts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from repotune.core.model.config import ModelConfig
from repotune.core.model.rotary import rotary_tables
from repotune.finetune.lora.attention import AttentionBlocks, attend
from repotune.finetune.lora.elementwise import gated, normalized, rotated
from repotune.finetune.lora.frozen import is_quantized, through
from repotune.finetune.packing import Pack


@dataclass(frozen=True)
class _TreeInputs:
    blocks: AttentionBlocks
    cos: torch.Tensor  # [tokens, 1, head_size]
    sin: torch.Tensor
    kept: torch.Tensor | None = None
    """The only tokens whose states are wanted. The others just give their keys and values."""


def teach_layers(model: Any, config: ModelConfig) -> None:
    """Let each layer take a `tree`. It must be called as a module, for that is when FSDP gathers its weights."""
    for layer in model.model.layers:
        layer.forward = partial(_forward, layer, layer.forward, config)


def _forward(
    layer: Any, own: Any, config: ModelConfig, *args: Any, tree: _TreeInputs | None = None, **kwargs: Any
) -> Any:
    return own(*args, **kwargs) if tree is None else _layer(layer, config, tree, *args)


def hidden_states(
    model: Any, config: ModelConfig, pack: Pack, state: torch.Tensor, past: Sequence[torch.Tensor], checkpointing: bool
) -> tuple[torch.Tensor, list[torch.Tensor]]:
    """From the pack's embeddings to its final states at the `sources`, and each layer's keys and values.

    `past` has those of the shared prefix, where the pack is a later stage of one.
    """
    backbone, device, first = model.model, state.device, pack.branches[0].start
    positions = torch.tensor(pack.positions, device=device)
    cos, sin = (table[:, None] for table in rotary_tables(config, positions, state.dtype))
    blocks = partial(
        AttentionBlocks, pack.branches, device=device, sampled=is_quantized(backbone.layers[0].mlp.up_proj)
    )
    whole = _TreeInputs(blocks(range(first, first + len(state))), cos, sin)
    wanted = sorted(set(pack.sources)) or [first]
    kept = torch.tensor(wanted, device=device)
    last = replace(whole, blocks=blocks(wanted), kept=kept - first)
    memories = []
    for number, layer in enumerate(backbone.layers):
        call = partial(checkpoint, layer, use_reentrant=False) if checkpointing and torch.is_grad_enabled() else layer
        tree = last if number == len(backbone.layers) - 1 else whole
        state, memory = call(state, past[number] if past else None, tree=tree)
        memories.append(memory)
    sources = torch.searchsorted(kept, torch.tensor(pack.sources, dtype=torch.long, device=device))
    return _norm(state[sources], backbone.norm), memories


def _layer(
    layer: Any, config: ModelConfig, tree: _TreeInputs, state: torch.Tensor, past: torch.Tensor | None
) -> tuple[torch.Tensor, torch.Tensor]:
    attention, mlp = layer.self_attn, layer.mlp
    projected = _project(state, layer.input_layernorm, attention.q_proj, attention.k_proj, attention.v_proj)
    query, key, value = (part.unflatten(-1, (-1, config.head_size)) for part in projected)
    if config.architecture == "qwen3":
        query, key = _norm(query, attention.q_norm), _norm(key, attention.k_norm)
    query, key = rotated(query, tree.cos, tree.sin), rotated(key, tree.cos, tree.sin)
    memory = torch.stack([key, value], 1)
    if tree.kept is not None:
        state, query = state[tree.kept], query[tree.kept]
    attended = attend(query, memory if past is None else torch.cat([past, memory]), tree.blocks)
    state = state + _project(attended, None, attention.o_proj)[0]
    gate, up = _project(state, layer.post_attention_layernorm, mlp.gate_proj, mlp.up_proj)
    return state + _project(gated(gate, up), None, mlp.down_proj)[0], memory


def _norm(state: torch.Tensor, norm: Any) -> torch.Tensor:
    scaled: torch.Tensor = normalized(state, norm.variance_epsilon) * norm.weight
    return scaled


def _project(state: torch.Tensor, norm: Any, *layers: Any) -> list[torch.Tensor]:
    """LoRA layers that read the same input, with one down-projection for all of them."""
    down, scaled = torch.cat([layer.lora_A.default.weight for layer in layers]), state
    if norm is not None:  # with its gain in the down-projection, both keep the same tensor for the backward pass
        state = normalized(state, norm.variance_epsilon)
        down, scaled = down * norm.weight, state * norm.weight
    narrow = functional.linear(layers[0].lora_dropout.default(state), down.to(state.dtype)).chunk(len(layers), -1)
    return [
        wide.addmm_(low, layer.lora_B.default.weight.to(state.dtype).T, alpha=layer.scaling["default"])
        for layer, wide, low in zip(
            layers, through([layer.base_layer for layer in layers], scaled), narrow, strict=True
        )
    ]
