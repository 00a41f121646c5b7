"""The head as it is trained: several steps ahead, each reading the state that the one before it wrote."""

from collections.abc import Iterator

import torch
from torch import nn
from torch.nn import functional

from repotune.core.model.rotary import rotary_tables, rotate
from repotune.core.model.weights import FINAL_NORM, Weights
from repotune.features.draft.head import CONTEXT, Head, fusion_inputs, head_config

_PLACES = {"self_attn": ("q", "k", "v", "o"), "mlp": ("gate", "up", "down")}
# From the names that the decoders read to our own.
_NAMES = {
    **{f"model.layers.0.{at}.{name}_proj.weight": f"linear.{name}.weight" for at in _PLACES for name in _PLACES[at]},
    "model.layers.0.input_layernorm.weight": "norms.0.weight",
    "model.layers.0.post_attention_layernorm.weight": "norms.1.weight",
    FINAL_NORM: "norms.2.weight",
    "fuse.weight": "linear.fuse.weight",
}
_BUFFERS = ("state_mean", "state_scale", "embedding_mean", "vocabulary")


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
        self.config = config = head_config(hidden := embeddings.shape[1])
        spread = sample.std(0, correction=0) + 1e-6
        own = (sample.mean(0), 1 / spread, embeddings[vocabulary].float().mean(0), vocabulary)
        for name, tensor in (
            *zip(_BUFFERS, own, strict=True),
            ("embeddings", embeddings),
            ("output", output[vocabulary]),
        ):
            self.register_buffer(name, tensor.detach())
        attended, keyed, wide = config.heads * config.head_size, config.kv_heads * config.head_size, config.intermediate
        sizes = {"q": (hidden, attended), "k": (hidden, keyed), "v": (hidden, keyed), "o": (attended, hidden)}
        sizes |= {"gate": (hidden, wide), "up": (hidden, wide), "down": (wide, hidden), "fuse": (2 * hidden, hidden)}
        self.linear = nn.ModuleDict({name: nn.Linear(*size, bias=False) for name, size in sizes.items()})
        self.norms = nn.ModuleList(nn.RMSNorm(hidden, config.norm_eps) for _ in range(3))
        with torch.no_grad():
            for name in ("o", "down"):
                self.get_parameter(f"linear.{name}.weight").zero_()
            self.get_parameter("norms.2.weight").copy_(spread / 2)

    def unrolled(
        self, states: torch.Tensor, tokens: torch.Tensor, starts: torch.Tensor, deep_rows: int
    ) -> Iterator[torch.Tensor]:
        """The head's output at each depth: [rows, CONTEXT, hidden], and from the second on, for `deep_rows` only.

        `tokens` is [depth, rows, CONTEXT]. `starts` says where each position's document starts in its row. As in
        serving, a deeper step sees the first depth's keys up to its own position, and then its own earlier steps.
        """
        config, linear = self.config, self.linear
        places = torch.arange(CONTEXT, device=states.device)
        hidden = (places > places[:, None]) | (places < starts[..., None])
        mask = torch.zeros(hidden.shape, device=states.device).masked_fill(hidden, -torch.inf)[:, None, None]
        keys: list[torch.Tensor] = []
        values: list[torch.Tensor] = []
        for depth, following in enumerate(tokens):
            if depth == 1:
                states, mask, keys, values = states[:deep_rows], mask[:deep_rows], keys[:1], values[:1]
                keys[0], values[0] = keys[0][:deep_rows], values[0][:deep_rows]
            embedded = self.embeddings[following[: len(states)]].float()
            state = linear["fuse"](fusion_inputs(states, embedded, dict(self.named_buffers()))).float()
            normal = self.norms[0](state)
            # [rows, kv_heads, heads of one key, CONTEXT, head_size]
            query, key, value = (
                linear[name](normal).unflatten(-1, (config.kv_heads, -1, config.head_size)).permute(0, 2, 3, 1, 4)
                for name in "qkv"
            )
            cos, sin = rotary_tables(config, places + depth, query.dtype)
            query = rotate(query, cos, sin) * config.head_size**-0.5
            keys.append(rotate(key, cos, sin))
            values.append(value)
            own = [(query * earlier).sum(-1, keepdim=True) for earlier in keys[1:]]
            weights = torch.cat([query @ keys[0].mT + mask, *own], -1).softmax(-1).to(value.dtype)
            mixed = weights[..., :CONTEXT] @ values[0]
            for step, earlier in enumerate(values[1:]):
                mixed = mixed + weights[..., CONTEXT + step, None] * earlier
            state = state + linear["o"](mixed.permute(0, 3, 1, 2, 4).flatten(2))
            normal = self.norms[1](state)
            state = state + linear["down"](functional.silu(linear["gate"](normal)) * linear["up"](normal))
            yield (states := self.norms[2](state) + self.state_mean)

    @classmethod
    def of(cls, head: Head, embeddings: torch.Tensor, output: torch.Tensor) -> "HeadNetwork":
        network = cls(embeddings, output, head.weights["vocabulary"], head.weights["state_mean"][None])
        network.load_state_dict({_NAMES.get(name, name): tensor for name, tensor in head.weights.items()}, strict=False)
        return network

    def stored(self) -> Weights:
        weights = self.state_dict()
        return {name: weights[_NAMES.get(name, name)].cpu() for name in (*_NAMES, *_BUFFERS)}
