"""The head as it is trained: several steps ahead, each reading the state that the one before it wrote."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from repotune.core.model.rotary import rotary_tables, rotate
from repotune.core.model.tensors import Weights, as_array, as_tensor
from repotune.core.model.weights import FINAL_NORM
from repotune.features.draft.head import CONTEXT, Head, head_config

# Our own name for each weight, by the name that the decoders read.
_NAMES = {
    **{f"model.layers.0.self_attn.{name}_proj.weight": f"linear.{name}.weight" for name in ("q", "k", "v", "o")},
    **{f"model.layers.0.mlp.{name}_proj.weight": f"linear.{name}.weight" for name in ("gate", "up", "down")},
    "model.layers.0.input_layernorm.weight": "norms.0.weight",
    "model.layers.0.post_attention_layernorm.weight": "norms.1.weight",
    FINAL_NORM: "norms.2.weight",
    "fuse.weight": "linear.fuse.weight",
}
_BUFFERS = ("state_mean", "state_scale", "embedding_mean", "vocabulary")


def fusion_inputs(states: torch.Tensor, embedded: torch.Tensor, weights: Weights) -> torch.Tensor:
    """Return the states and the embeddings side by side, both normalised.

    Each has a large constant part and a few huge dimensions, which would drown the rest.
    """
    states = (states - weights["state_mean"]) * weights["state_scale"]
    embedded = functional.rms_norm(embedded - weights["embedding_mean"], embedded.shape[-1:])
    return torch.cat([states, embedded], -1)


class HeadNetwork(nn.Module):
    embeddings: torch.Tensor
    output: torch.Tensor
    vocabulary: torch.Tensor
    state_mean: torch.Tensor
    state_scale: torch.Tensor

    def __init__(
        self, embeddings: torch.Tensor, output: torch.Tensor, vocabulary: torch.Tensor, sample: torch.Tensor
    ) -> None:
        """The target model's two tables are shared and frozen. `sample` is some of its states, for their scale."""
        super().__init__()
        hidden = embeddings.shape[1]
        config = head_config(hidden)
        self.config = config

        spread = sample.std(0, correction=0) + 1e-6
        buffers = {
            "state_mean": sample.mean(0),
            "state_scale": 1 / spread,
            "embedding_mean": embeddings[vocabulary].float().mean(0),
            "vocabulary": vocabulary,
            "embeddings": embeddings,
            "output": output[vocabulary],
        }
        for name, tensor in buffers.items():
            self.register_buffer(name, tensor.detach())

        query_size = config.heads * config.head_size
        key_size = config.kv_heads * config.head_size
        sizes = {
            "q": (hidden, query_size),
            "k": (hidden, key_size),
            "v": (hidden, key_size),
            "o": (query_size, hidden),
            "gate": (hidden, config.intermediate),
            "up": (hidden, config.intermediate),
            "down": (config.intermediate, hidden),
            "fuse": (2 * hidden, hidden),
        }
        self.linear = nn.ModuleDict({name: nn.Linear(*size, bias=False) for name, size in sizes.items()})
        self.norms = nn.ModuleList(nn.RMSNorm(hidden, config.norm_eps) for _ in range(3))
        with torch.no_grad():
            for name in ("o", "down"):
                self.get_parameter(f"linear.{name}.weight").zero_()
            self.get_parameter("norms.2.weight").copy_(spread / 2)

    def unrolled(
        self, states: torch.Tensor, tokens: torch.Tensor, starts: torch.Tensor, deep_rows: int
    ) -> Iterator[torch.Tensor]:
        """Yield the head's output at each depth: [rows, CONTEXT, hidden], from the second on for `deep_rows` only.

        `tokens` is [depth, rows, CONTEXT]. `starts` says where each position's document starts in its row. As in
        serving, a deeper step sees the first depth's keys up to its own position, and then its own earlier steps.
        """
        positions = torch.arange(CONTEXT, device=states.device)
        mask = _attention_mask(positions, starts)
        keys: list[torch.Tensor] = []
        values: list[torch.Tensor] = []
        for depth, following in enumerate(tokens):
            if depth == 1:
                states = states[:deep_rows]
                mask = mask[:deep_rows]
                keys = [keys[0][:deep_rows]]
                values = [values[0][:deep_rows]]
            embedded = self.embeddings[following[: len(states)]].float()
            residual = self.linear["fuse"](fusion_inputs(states, embedded, dict(self.named_buffers()))).float()

            query, key, value = self._project(self.norms[0](residual), positions + depth)
            keys.append(key)
            values.append(value)
            residual = residual + self.linear["o"](_attend(query, keys, values, mask))
            residual = residual + self._feed_forward(self.norms[1](residual))

            states = self.norms[2](residual) + self.state_mean
            yield states

    def _project(
        self, inputs: torch.Tensor, positions: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """Return the queries, keys and values: [rows, kv_heads, heads of one key, CONTEXT, head_size]."""
        config = self.config

        def by_head(name: str) -> torch.Tensor:
            projected: torch.Tensor = self.linear[name](inputs)
            return projected.unflatten(-1, (config.kv_heads, -1, config.head_size)).permute(0, 2, 3, 1, 4)

        query = by_head("q")
        key = by_head("k")
        value = by_head("v")
        cos, sin = rotary_tables(config, positions, query.dtype)
        return rotate(query, cos, sin) * config.head_size**-0.5, rotate(key, cos, sin), value

    def _feed_forward(self, inputs: torch.Tensor) -> torch.Tensor:
        gated = functional.silu(self.linear["gate"](inputs)) * self.linear["up"](inputs)
        return self.linear["down"](gated)

    @classmethod
    def of(cls, head: Head, embeddings: np.ndarray, output: np.ndarray) -> "HeadNetwork":
        weights = {_NAMES.get(name, name): as_tensor(array) for name, array in head.weights.items()}
        network = cls(as_tensor(embeddings), as_tensor(output), weights["vocabulary"], weights["state_mean"][None])
        network.load_state_dict(weights, strict=False)
        return network

    def stored(self) -> dict[str, np.ndarray]:
        weights = self.state_dict()
        return {name: as_array(weights[_NAMES.get(name, name)]) for name in (*_NAMES, *_BUFFERS)}


def _attention_mask(positions: torch.Tensor, starts: torch.Tensor) -> torch.Tensor:
    """Return the additive mask that hides later positions and earlier documents: [rows, 1, 1, CONTEXT, CONTEXT]."""
    is_hidden = (positions > positions[:, None]) | (positions < starts[..., None])
    mask = torch.zeros(is_hidden.shape, device=positions.device).masked_fill(is_hidden, -torch.inf)
    return mask[:, None, None]


def _attend(
    query: torch.Tensor, keys: list[torch.Tensor], values: list[torch.Tensor], mask: torch.Tensor
) -> torch.Tensor:
    """Attend over the whole row at the first depth, and over the query's own position at each later one.

    `keys` and `values` have one tensor for each depth so far. The result is [rows, CONTEXT, heads * head_size].
    """
    own_scores = [(query * key).sum(-1, keepdim=True) for key in keys[1:]]
    row_scores = query @ keys[0].mT + mask
    weights = torch.cat([row_scores, *own_scores], -1).softmax(-1).to(values[0].dtype)
    mixed = weights[..., :CONTEXT] @ values[0]
    for step, value in enumerate(values[1:]):
        mixed = mixed + weights[..., CONTEXT + step, None] * value
    return mixed.permute(0, 3, 1, 2, 4).flatten(2)
