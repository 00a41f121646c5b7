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
from repotune.finetune.lora.frozen import frozen_outputs
from repotune.finetune.packing import Pack


@dataclass(frozen=True)
class _TreeInputs:
    blocks: AttentionBlocks
    cos: torch.Tensor  # [tokens, 1, head_size]
    sin: torch.Tensor
    output_rows: torch.Tensor | None = None
    """The only tokens whose states are wanted, if not all are. The others just give their keys and values."""


def patch_layers(model: Any, config: ModelConfig) -> None:
    """Give each layer's `forward` a `tree` argument.

    A layer must be called as a module, since that is when FSDP gathers its weights.
    """
    for layer in model.model.layers:
        layer.forward = partial(_dispatch, layer, layer.forward, config)


def _dispatch(
    layer: Any, original_forward: Any, config: ModelConfig, *args: Any, tree: _TreeInputs | None = None, **kwargs: Any
) -> Any:
    if tree is None:
        return original_forward(*args, **kwargs)
    return _layer_forward(layer, config, tree, *args)


def hidden_states(
    model: Any,
    config: ModelConfig,
    pack: Pack,
    embeddings: torch.Tensor,
    past: Sequence[torch.Tensor],
    checkpointing: bool,
    sampled_attention: bool,
) -> tuple[torch.Tensor, list[torch.Tensor]]:
    """Return the final states at the pack's `sources`, and each layer's keys and values.

    Where the pack is a later stage, `past` holds each layer's keys and values for the shared prefix.
    """
    backbone = model.model
    device = embeddings.device
    first_token = pack.branches[0].start  # a later stage is numbered on from the shared prefix
    cos, sin = rotary_tables(config, torch.tensor(pack.positions, device=device), embeddings.dtype)

    all_tokens = range(first_token, first_token + len(embeddings))
    all_blocks = AttentionBlocks(pack.branches, all_tokens, device, sampled_attention)
    inner_inputs = _TreeInputs(all_blocks, cos[:, None], sin[:, None])

    # The last layer works out only the tokens that make a prediction.
    predicting_tokens = sorted(set(pack.sources)) or [first_token]
    predicting = torch.tensor(predicting_tokens, device=device)
    predicting_blocks = AttentionBlocks(pack.branches, predicting_tokens, device, sampled_attention)
    last_inputs = replace(inner_inputs, blocks=predicting_blocks, output_rows=predicting - first_token)

    state = embeddings
    memories = []
    for number, layer in enumerate(backbone.layers):
        inputs = last_inputs if number == len(backbone.layers) - 1 else inner_inputs
        layer_past = past[number] if past else None
        if checkpointing and torch.is_grad_enabled():
            state, memory = checkpoint(layer, state, layer_past, tree=inputs, use_reentrant=False)
        else:
            state, memory = layer(state, layer_past, tree=inputs)
        memories.append(memory)

    source_rows = torch.searchsorted(predicting, torch.tensor(pack.sources, dtype=torch.long, device=device))
    return _norm(state[source_rows], backbone.norm), memories


def _layer_forward(
    layer: Any, config: ModelConfig, tree: _TreeInputs, state: torch.Tensor, past: torch.Tensor | None
) -> tuple[torch.Tensor, torch.Tensor]:
    attention = layer.self_attn
    projections = _project(state, layer.input_layernorm, attention.q_proj, attention.k_proj, attention.v_proj)
    query, key, value = [projection.unflatten(-1, (-1, config.head_size)) for projection in projections]
    if config.architecture == "qwen3":
        query = _norm(query, attention.q_norm)
        key = _norm(key, attention.k_norm)
    query = rotated(query, tree.cos, tree.sin)
    key = rotated(key, tree.cos, tree.sin)
    memory = torch.stack([key, value], 1)  # [tokens, key or value, kv_heads, head_size]
    if tree.output_rows is not None:
        state = state[tree.output_rows]
        query = query[tree.output_rows]
    whole_memory = memory if past is None else torch.cat([past, memory])
    attended = attend(query, whole_memory, tree.blocks)
    [attention_output] = _project(attended, None, attention.o_proj)
    state = state + attention_output

    mlp = layer.mlp
    gate, up = _project(state, layer.post_attention_layernorm, mlp.gate_proj, mlp.up_proj)
    [mlp_output] = _project(gated(gate, up), None, mlp.down_proj)
    return state + mlp_output, memory


def _norm(state: torch.Tensor, norm: Any) -> torch.Tensor:
    scaled: torch.Tensor = normalized(state, norm.variance_epsilon) * norm.weight
    return scaled


def _project(state: torch.Tensor, norm: Any, *layers: Any) -> list[torch.Tensor]:
    """Return the outputs of LoRA layers that read the same input, after `norm` if there is one.

    One down-projection serves all the layers.
    """
    lora_down = torch.cat([layer.lora_A.default.weight for layer in layers])
    frozen_input = state
    if norm is not None:
        # With the gain folded into the down-projection, it and the norm keep the same tensor for the backward pass.
        state = normalized(state, norm.variance_epsilon)
        lora_down = lora_down * norm.weight
        frozen_input = state * norm.weight
    lora_input = layers[0].lora_dropout.default(state)
    low_ranks = functional.linear(lora_input, lora_down.to(state.dtype)).chunk(len(layers), -1)
    outputs = frozen_outputs([layer.base_layer for layer in layers], frozen_input)
    for layer, output, low_rank in zip(layers, outputs, low_ranks, strict=True):
        lora_up = layer.lora_B.default.weight.to(state.dtype)
        output.addmm_(low_rank, lora_up.T, alpha=layer.scaling["default"])
    return outputs
