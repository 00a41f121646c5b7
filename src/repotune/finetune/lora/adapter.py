"""LoRA through PEFT, as a task for the training loop."""

import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch.nn import functional

from repotune.core import storage
from repotune.core.config.sections import TrainSettings
from repotune.core.model.config import ModelConfig, parse_config
from repotune.core.model.pretrained import PreparedBase, untie
from repotune.core.model.weights import Weights
from repotune.core.train.int8 import Int8Head
from repotune.core.train.loss import TaughtRows, weighted_cross_entropy
from repotune.finetune.lora import frozen, tree
from repotune.finetune.lora.stages import staged_loss, stages_of
from repotune.finetune.packing import Example, Pack


class Adapter:
    """A base with trainable LoRA weights and marker rows."""

    less_memory = (
        "Set `train.gradient_checkpointing: true`, lower `prompt.prefix_tokens` or `examples.holes_per_window`, or "
        "choose a smaller --base."
    )

    takes_trees = True

    def __init__(
        self, base: PreparedBase, settings: TrainSettings, seed: int, staged: bool = True, int8: bool = False
    ) -> None:
        """With `int8` the frozen matrices are multiplied in 8 bits, and all else is float32."""
        model = base.model
        if settings.train_head:
            untie(model)
        options = {
            "r": settings.rank,
            "lora_alpha": settings.alpha,
            "lora_dropout": settings.dropout,
            "target_modules": _linear_names(model, settings.train_head),
            "trainable_token_indices": list(base.taught) or None,
        }
        torch.manual_seed(seed)
        with warnings.catch_warnings(action="ignore"):
            self.module = self.wrap(model, options, seed)
        self._int8_head = None
        if int8:
            frozen.quantize_layers(model.model.layers)
            model.float()
            if not settings.train_head:
                self._int8_head = Int8Head(_frozen_and_taught(model.lm_head)[0])
        self.model, self.dtype, self._tokenizer = model, model.get_input_embeddings().weight.dtype, base.tokenizer
        for parameter in self.module.parameters():
            if parameter.requires_grad:
                parameter.data = parameter.data.float()
        described = model.config.to_dict() | {"quantization_config": None}  # the tree calls whatever layers it finds
        self.config = parse_config(described) if self.takes_trees else None
        self.checkpointing, self._staged = False, staged
        if self.config:  # a config's attention dropout is a setting of pretraining, and the tree leaves it out
            tree.teach_layers(model, self.config)
        else:  # as `without_cudnn_attention`, but it must also hold when checkpointing repeats a layer
            torch.backends.cuda.enable_cudnn_sdp(False)

    def wrap(self, model: Any, options: dict[str, Any], seed: int) -> Any:
        from peft import LoraConfig, get_peft_model

        return get_peft_model(model, LoraConfig(task_type="CAUSAL_LM", **options))

    def use_checkpointing(self) -> None:
        self.checkpointing = True
        if self.config is None:
            self.model.gradient_checkpointing_enable(gradient_checkpointing_kwargs={"use_reentrant": False})

    def loss(self, piece: Pack) -> torch.Tensor:
        if self.config is None:
            return torch.stack([self.plain_loss(example) for example in piece.examples]).sum()
        forward = partial(self._forward, self.config)
        if not torch.is_grad_enabled() or len(stages := self._stages(piece)) == 1:
            return forward(piece, ())[0]
        return staged_loss(
            forward, stages, [parameter for parameter in self.module.parameters() if parameter.requires_grad]
        )

    def tokens_held(self, piece: Pack) -> int:
        """The most whose activations are in memory at once."""
        if self.config is None:
            return sum(len(example.ids) for example in piece.examples)
        shared_prefix, *later = (len(stage.ids) for stage in self._stages(piece))
        return shared_prefix + max(later, default=0)

    def _stages(self, piece: Pack) -> list[Pack]:
        # Stages take gradients before float16's loss is scaled.
        return stages_of(piece) if self._staged and self.dtype != torch.float16 else [piece]

    def _forward(
        self, config: ModelConfig, piece: Pack, past: Sequence[torch.Tensor]
    ) -> tuple[torch.Tensor, list[torch.Tensor]]:
        (table, rows), device = _frozen_and_taught(self.model.get_input_embeddings()), self.model.device
        ids, targets = (torch.tensor(values, dtype=torch.long, device=device) for values in (piece.ids, piece.targets))
        state = functional.embedding(ids, table)
        if rows:
            taught = ids[:, None] == rows[0]
            state = torch.where(taught.any(1, keepdim=True), taught.to(state.dtype) @ rows[1], state)
        hidden, memories = tree.hidden_states(self.model, config, piece, state, past, self.checkpointing)
        (head, rows), weights = self.head(), torch.tensor(piece.weights, device=device)
        return weighted_cross_entropy(hidden, self._int8_head or head, targets, weights, rows), memories

    def plain_loss(self, example: Example) -> torch.Tensor:
        """One example through transformers' own forward pass. Any architecture can go this way."""
        ids, weights = (torch.tensor(values, device=self.model.device) for values in (example.ids, example.weights))
        logits = self.module(input_ids=ids[None, :-1], use_cache=False).logits[0]
        return functional.cross_entropy(logits.float(), ids[1:], reduction="none") @ weights[1:]

    def head(self) -> tuple[torch.Tensor, TaughtRows | None]:
        head = self.model.lm_head
        if hasattr(head, "lora_A"):
            return head.base_layer.weight + head.get_delta_weight("default").to(self.dtype), None
        return _frozen_and_taught(head)

    def save(self, weights: Weights, folder: Path, base_name: str) -> None:
        """`weights` are the trainable ones, as a checkpoint holds them."""
        self.module.peft_config["default"].base_model_name_or_path = base_name
        with storage.atomic(folder) as scratch, warnings.catch_warnings(action="ignore"):
            self.module.save_pretrained(scratch, state_dict=weights, save_embedding_layers=False)
            self._tokenizer.save(scratch)
            storage.remove(scratch / "README.md")  # PEFT's blank model card


def _frozen_and_taught(layer: Any) -> tuple[torch.Tensor, TaughtRows | None]:
    """A table, and the marker rows that are trained in it. PEFT would copy all of it, and its gradient, each time."""
    if not hasattr(layer, "token_adapter"):
        return layer.weight, None
    own, table = layer.token_adapter, layer.token_adapter.base_layer.weight
    tokens = torch.tensor(own.token_indices["default"], device=table.device)
    return table, (tokens, own.trainable_tokens_delta["default"].to(table.dtype))


def _linear_names(model: Any, with_head: bool) -> list[str]:
    from transformers.pytorch_utils import Conv1D

    head = model.get_output_embeddings()
    layers = ((name, module) for name, module in model.named_modules() if isinstance(module, torch.nn.Linear | Conv1D))
    return sorted({name.rsplit(".", 1)[-1] for name, layer in layers if with_head or layer is not head})
