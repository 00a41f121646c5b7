"""Any other architecture, through transformers, behind the decoder's interface."""

import copy
import inspect
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch

from repotune.core.model.decoders.eager import states_and_logits
from repotune.core.model.decoders.probing import keys_only_rotate
from repotune.core.model.decoders.protocol import Feed
from repotune.core.model.decoders.states import StatesAndLogits
from repotune.core.model.device import dtype_name, without_cudnn_attention
from repotune.core.model.folders import context_limit
from repotune.core.model.rotary import shifted
from repotune.core.model.tensors import as_array


class HfCache:
    def __init__(self, rolls_back: bool) -> None:
        self.ids: list[int] = []
        self.state: Any = None
        self._rolls_back = rolls_back

    def truncate(self, length: int) -> None:
        if length < len(self.ids):
            if self._rolls_back and length:
                self.state.crop(length - len(self.ids))
            else:
                self.state = None
            del self.ids[length:]

    def copy_from(self, other: "HfCache", length: int) -> None:
        self.ids = list(other.ids)
        self.state = copy.deepcopy(other.state)
        self.truncate(length)


class HfDecoder:
    can_branch = False

    def __init__(self, model: Any) -> None:
        self._model = model
        config = model.config.get_text_config()
        self.limit = context_limit(config.to_dict())
        self.precision = dtype_name(model.dtype)
        self.cache_bytes_per_token = 2 * config.num_hidden_layers * config.hidden_size * model.dtype.itemsize
        parameters = inspect.signature(model.forward).parameters
        self._cache_name = next((name for name in ("cache", "past_key_values") if name in parameters), None)
        self._keeps_logits = "logits_to_keep" in parameters
        layer_types = set(getattr(config, "layer_types", None) or ())
        is_recurrent = getattr(model, "_is_stateful", False) or layer_types - {"full_attention", "sliding_attention"}
        self.rolls_back = bool(self._cache_name) and not is_recurrent

    @cached_property
    def output_rows(self) -> np.ndarray:
        """This may be copied from a GPU, and each check for a `StateDecoder` asks for it."""
        return as_array(self._model.get_output_embeddings().weight)

    def new_cache(self, capacity: int) -> HfCache:
        return HfCache(self.rolls_back)

    def forward(self, feeds: Sequence[Feed]) -> list[np.ndarray]:
        return [as_array(self._forward(feed)) for feed in feeds]

    @cached_property
    def can_join(self) -> bool:
        if not self.rolls_back or self._frequencies is None:
            return False
        return keys_only_rotate(self, lambda cache: [as_array(layer.keys.float()) for layer in cache.state.layers])

    def join(self, target: HfCache, source: HfCache, start: int, stop: int) -> None:
        from transformers import DynamicCache

        assert self._frequencies is not None
        if target.state is None:
            target.state = DynamicCache()
        angles = (len(target.ids) - start) * self._frequencies
        for number, layer in enumerate(source.state.layers):  # [1, kv_heads, tokens, size] each
            target.state.update(shifted(layer.keys[:, :, start:stop], angles), layer.values[:, :, start:stop], number)
        target.ids += source.ids[start:stop]

    @cached_property
    def _frequencies(self) -> torch.Tensor | None:
        """The model's angles for one position, if all of its layers have the same."""
        tables = [table for name, table in self._model.named_buffers() if name.endswith(".inv_freq")]
        return tables[0].float() if len(tables) == 1 else None

    def forward_with_states(self, feeds: Sequence[Feed]) -> list[StatesAndLogits]:
        # Architectures differ in what they call their last states, but all of them hand those to the head.
        seen: list[torch.Tensor] = []
        results = []
        with self._model.get_output_embeddings().register_forward_pre_hook(lambda _, given: seen.append(given[0][0])):
            for feed in feeds:
                logits = self._forward(feed)
                results.append(states_and_logits(_last_rows(seen[0], feed.outputs), logits))
                seen.clear()
        return results

    @torch.no_grad()
    def _forward(self, feed: Feed) -> torch.Tensor:
        from transformers import DynamicCache

        cache = feed.cache
        ids = list(feed.ids)
        # A recurrent state can take one more token. For anything else it starts again.
        if cache.state is None or (not self.rolls_back and len(ids) > 1):
            ids = cache.ids + ids
            cache.state = DynamicCache() if self.rolls_back else None
        options = {self._cache_name: cache.state, "use_cache": True} if self._cache_name else {}
        if self._keeps_logits:
            options["logits_to_keep"] = max(1, feed.outputs)
        with without_cudnn_attention():
            output = self._model(torch.tensor([ids], device=self._model.device), **options)
        cache.state = output.get(self._cache_name)
        cache.ids += feed.ids
        return _last_rows(output.logits[0], feed.outputs).float()


def _last_rows(rows: torch.Tensor, count: int) -> torch.Tensor:
    return rows[len(rows) - count :]
