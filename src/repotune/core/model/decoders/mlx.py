"""An mlx-lm model with quantised weights, behind the decoder's interface, for Apple's GPUs."""

import copy
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from repotune.core.extras import require
from repotune.core.model.config import is_mlx_quantised, rope_of
from repotune.core.model.decoders.probing import keys_only_rotate
from repotune.core.model.decoders.protocol import Feed
from repotune.core.model.decoders.states import StatesAndLogits
from repotune.core.model.folders import context_limit, read_hf_config
from repotune.errors import ModelError

# How a model that comes in floats is quantised.
_BITS = 8
_GROUP_SIZE = 32


class MlxCache:
    def __init__(self, model: Any) -> None:
        self._model = model
        self.ids: list[int] = []
        self.layers: list[Any] = []
        self.truncate(0)

    def truncate(self, length: int) -> None:
        from mlx_lm.models import cache

        if length and cache.can_trim_prompt_cache(self.layers):
            cache.trim_prompt_cache(self.layers, max(0, len(self.ids) - length))
            del self.ids[length:]
        elif not length or length < len(self.ids):  # a recurrent state cannot go back, so it starts again
            self.ids = []
            self.layers = cache.make_prompt_cache(self._model)

    def copy_from(self, other: "MlxCache", length: int) -> None:
        self.ids = list(other.ids)
        self.layers = copy.deepcopy(other.layers)
        self.truncate(length)


class MlxDecoder:
    can_branch = False

    def __init__(self, folder: Path) -> None:
        require("mlx_lm", "mlx", "A model in MLX")
        from mlx import nn
        from mlx_lm.models import cache
        from mlx_lm.utils import load_model

        hf_config = read_hf_config(folder)
        # transformers 5 has moved these two, and most of mlx-lm's models would silently take their defaults.
        rope = rope_of(hf_config)
        moved = {"rope_theta": rope["rope_theta"], "rope_scaling": None if rope["rope_type"] == "default" else rope}
        try:
            self._model = load_model(folder, model_config=moved if "rope_parameters" in hf_config else {})[0]
            text = getattr(self._model, "language_model", self._model)
            self._inner = text.model
            self._embedding = text.model.embed_tokens
        except Exception as error:  # mlx and each of its models raise their own
            raise ModelError(f"mlx-lm cannot run {folder}: {error}. Choose --trunk torch.") from error
        if not is_mlx_quantised(hf_config):
            nn.quantize(self._model, _GROUP_SIZE, _BITS, class_predicate=_fits_groups)
            self._embedding = self._inner.embed_tokens
        self._head = getattr(text, "lm_head", None)
        self._check_logits(folder)
        self.precision = f"mlx {hf_config.get('quantization', {}).get('bits', _BITS)}-bit"
        self.limit = context_limit(hf_config)
        self.rolls_back = all(type(layer) is cache.KVCache for layer in cache.make_prompt_cache(self._model))
        self.embeddings = _table(self._embedding)
        self.output_rows = self.embeddings if self._head is None else _table(self._head)
        self.cache_bytes_per_token = 4 * len(self._model.layers) * self.embeddings.shape[1]

    def new_cache(self, capacity: int) -> MlxCache:
        return MlxCache(self._model)

    def forward(self, feeds: Sequence[Feed]) -> list[np.ndarray]:
        return [output.logits for output in self.forward_with_states(feeds)]

    @cached_property
    def can_join(self) -> bool:
        has_rope = all(hasattr(getattr(layer, "self_attn", None), "rope") for layer in self._model.layers)
        if not (self.rolls_back and has_rope):
            return False
        return keys_only_rotate(self, lambda cache: [_array(own.keys[:, :, : own.offset]) for own in cache.layers])

    def join(self, target: MlxCache, source: MlxCache, start: int, stop: int) -> None:
        shift = len(target.ids) - start
        for layer, own, other in zip(self._model.layers, target.layers, source.layers, strict=True):
            keys = other.keys[:, :, start:stop]  # [1, kv_heads, tokens, size]
            # As sequences of one token each, they all turn by the same angles.
            rotated = layer.self_attn.rope(keys.reshape(1, -1, 1, keys.shape[-1]), offset=shift).reshape(keys.shape)
            own.update_and_fetch(rotated, other.values[:, :, start:stop])
        target.ids += source.ids[start:stop]

    def forward_with_states(self, feeds: Sequence[Feed]) -> list[StatesAndLogits]:
        return [self._forward(feed) for feed in feeds]

    def _forward(self, feed: Feed) -> StatesAndLogits:
        import mlx.core as mx

        states = self._inner(mx.array([list(feed.ids)]), cache=feed.cache.layers)[0]  # after the final norm
        mx.eval(states)
        feed.cache.ids += feed.ids
        if not feed.outputs:
            vocabulary, hidden = self.embeddings.shape
            return StatesAndLogits(np.empty((0, hidden), np.float32), np.empty((0, vocabulary), np.float32))
        states = states[-feed.outputs :]
        return StatesAndLogits(_array(states), self._logits(states))

    def _logits(self, states: Any) -> np.ndarray:
        return _array(self._embedding.as_linear(states) if self._head is None else self._head(states))

    def _check_logits(self, folder: Path) -> None:
        import mlx.core as mx

        ids = mx.array([[1]])
        if not np.allclose(self._logits(self._inner(ids)), _array(self._model(ids)), rtol=0.02, atol=0.02):
            raise ModelError(f"{folder} scales its logits, which the MLX decoder would miss. Choose --trunk torch.")


def _fits_groups(path: str, module: Any) -> bool:
    return hasattr(module, "to_quantized") and module.weight.shape[-1] % _GROUP_SIZE == 0


def _table(layer: Any) -> np.ndarray:
    import mlx.core as mx

    if "scales" not in layer:
        return _array(layer.weight).astype(np.float16)
    options = {"group_size": layer.group_size, "bits": layer.bits, "mode": layer.mode}
    return _array(mx.dequantize(layer.weight, layer.scales, layer.get("biases"), **options)).astype(np.float16)


def _array(array: Any) -> np.ndarray:
    import mlx.core as mx

    return np.array(array.astype(mx.float32))
