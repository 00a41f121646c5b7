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
from repotune.core.model.tensors import Weights
from repotune.core.train.int8 import Int8Head
from repotune.core.train.loss import TaughtRows, Teacher, weighted_cross_entropy
from repotune.finetune.anchors import ANCHOR_STRENGTH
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
        self,
        base: PreparedBase,
        settings: TrainSettings,
        seed: int,
        staged: bool = True,
        int8: bool = False,
        sampled_softmax: bool = True,
    ) -> None:
        """With `int8`, the frozen matrices are multiplied in 8 bits and all else is float32.

        `sampled_softmax` acts only in int8. It estimates each softmax's gradient from a sample of the entries.
        """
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

        self._lora_layers = [layer for layer in self.module.modules() if hasattr(layer, "lora_A")]
        self._int8_head = None
        if int8:
            frozen.quantize_layers(model.model.layers)
            model.float()
            if not settings.train_head:
                head, _ = _table_and_taught_rows(model.lm_head)
                self._int8_head = Int8Head(head, sampled_softmax)

        self.model = model
        self.dtype = model.get_input_embeddings().weight.dtype
        self.checkpointing = False
        self._tokenizer = base.tokenizer
        self._staged = staged
        self._sampled_attention = int8 and sampled_softmax
        for parameter in self._trainable_parameters():
            parameter.data = parameter.data.float()

        # Quantised weights do not rule the tree out, since it calls whatever layers it finds.
        hf_config = model.config.to_dict() | {"quantization_config": None}
        self.config = parse_config(hf_config) if self.takes_trees else None
        if self.config:
            # A config's attention dropout is a setting of pretraining, and the tree leaves it out.
            tree.patch_layers(model, self.config)
        else:
            # This is `without_cudnn_attention` for good, since it must also hold when checkpointing repeats a layer.
            torch.backends.cuda.enable_cudnn_sdp(False)

    def wrap(self, model: Any, options: dict[str, Any], seed: int) -> Any:
        from peft import LoraConfig, get_peft_model

        return get_peft_model(model, LoraConfig(task_type="CAUSAL_LM", **options))

    def use_checkpointing(self) -> None:
        self.checkpointing = True
        if self.config is None:
            self.model.gradient_checkpointing_enable(gradient_checkpointing_kwargs={"use_reentrant": False})

    def set_boost(self, boost: float) -> None:
        """Multiply the adapter's update until the next call, and so in the backward pass too. It is never saved."""
        for layer in self._lora_layers:
            layer.set_scale("default", boost)

    def loss(self, piece: Pack) -> torch.Tensor:
        if piece.is_anchor:
            return ANCHOR_STRENGTH * self._divergence_from_base(piece)
        self.set_boost(piece.boost)
        return self.next_token_loss(piece)

    def next_token_loss(self, piece: Pack) -> torch.Tensor:
        if self.config is None:
            return torch.stack([self.plain_loss(example) for example in piece.examples]).sum()
        forward = partial(self._forward, self.config)
        stages = self._stages(piece) if torch.is_grad_enabled() else [piece]
        if len(stages) > 1:
            return staged_loss(forward, stages, self._trainable_parameters())
        loss, _ = forward(piece, ())
        return loss

    def plain_loss(self, example: Example) -> torch.Tensor:
        """Return one example's loss through transformers' own forward pass, which suits any architecture."""
        ids = torch.tensor(example.ids, device=self.model.device)
        weights = torch.tensor(example.weights, device=self.model.device)
        logits = self.module(input_ids=ids[None, :-1], use_cache=False).logits[0]
        return functional.cross_entropy(logits.float(), ids[1:], reduction="none") @ weights[1:]

    def plain_states(self, ids: torch.Tensor) -> torch.Tensor:
        """Return the final states of a batch of rows, through transformers' own forward pass."""
        states: torch.Tensor = self.model.base_model(input_ids=ids, use_cache=False).last_hidden_state
        return states

    def tokens_held(self, piece: Pack) -> int:
        """Return the most tokens of the pack whose activations are in memory at once."""
        if self.config is None:
            return sum(len(example.ids) for example in piece.examples)
        first_stage, *later_stages = self._stages(piece)
        return len(first_stage.ids) + max((len(stage.ids) for stage in later_stages), default=0)

    def head(self) -> tuple[torch.Tensor, TaughtRows | None]:
        """Return the output matrix, and the trained marker rows that replace some of its own."""
        head = self.model.lm_head
        if hasattr(head, "lora_A"):
            return head.base_layer.weight + head.get_delta_weight("default").to(self.dtype), None
        return _table_and_taught_rows(head)

    def save(self, weights: Weights, folder: Path, base_name: str) -> None:
        """Write a PEFT adapter. `weights` are the trainable ones, as a checkpoint holds them."""
        self.module.peft_config["default"].base_model_name_or_path = base_name
        with storage.atomic(folder) as scratch, warnings.catch_warnings(action="ignore"):
            self.module.save_pretrained(scratch, state_dict=weights, save_embedding_layers=False)
            self._tokenizer.save(scratch)
            storage.remove(scratch / "README.md")  # PEFT's blank model card

    def _trainable_parameters(self) -> list[torch.nn.Parameter]:
        return [parameter for parameter in self.module.parameters() if parameter.requires_grad]

    def _stages(self, piece: Pack) -> list[Pack]:
        # Stages take their gradients before the loss is scaled, which float16 cannot do without.
        if self._staged and self.dtype != torch.float16:
            return stages_of(piece)
        return [piece]

    def _divergence_from_base(self, anchors: Pack) -> torch.Tensor:
        was_training = self.module.training
        self.module.eval()
        self.set_boost(0)
        with torch.no_grad():
            base = Teacher(self._anchor_states(anchors), self.head()[0])
        self.module.train(was_training)

        self.set_boost(anchors.boost)
        head, taught_rows = self.head()  # the int8 head samples its gradient in a way that needs a single target
        weights = torch.tensor(anchors.weights, device=self.model.device)
        return weighted_cross_entropy(self._anchor_states(anchors), head, base, weights, taught_rows)

    def _anchor_states(self, anchors: Pack) -> torch.Tensor:
        if self.config:
            return self._tree_states(self.config, anchors, ())[0]
        rows = [torch.tensor([example.ids[:-1]], device=self.model.device) for example in anchors.examples]
        return torch.cat([self.plain_states(row)[0] for row in rows])

    def _forward(
        self, config: ModelConfig, piece: Pack, past: Sequence[torch.Tensor]
    ) -> tuple[torch.Tensor, list[torch.Tensor]]:
        """Return the pack's loss, and each layer's keys and values."""
        device = self.model.device
        hidden, memories = self._tree_states(config, piece, past)
        head, taught_rows = self.head()
        targets = torch.tensor(piece.targets, dtype=torch.long, device=device)
        weights = torch.tensor(piece.weights, device=device)
        return weighted_cross_entropy(hidden, self._int8_head or head, targets, weights, taught_rows), memories

    def _tree_states(
        self, config: ModelConfig, piece: Pack, past: Sequence[torch.Tensor]
    ) -> tuple[torch.Tensor, list[torch.Tensor]]:
        embeddings = self._embed(torch.tensor(piece.ids, dtype=torch.long, device=self.model.device))
        return tree.hidden_states(
            self.model, config, piece, embeddings, past, self.checkpointing, self._sampled_attention
        )

    def _embed(self, ids: torch.Tensor) -> torch.Tensor:
        table, taught_rows = _table_and_taught_rows(self.model.get_input_embeddings())
        embeddings = functional.embedding(ids, table)
        if taught_rows is None:
            return embeddings
        taught_tokens, rows = taught_rows
        matches = ids[:, None] == taught_tokens  # [tokens, taught tokens]
        return torch.where(matches.any(1, keepdim=True), matches.to(embeddings.dtype) @ rows, embeddings)


def _table_and_taught_rows(layer: Any) -> tuple[torch.Tensor, TaughtRows | None]:
    """Return a layer's frozen table apart from the marker rows that are trained in it.

    PEFT's own forward pass would copy the whole table, and its gradient, at every call.
    """
    if not hasattr(layer, "token_adapter"):
        return layer.weight, None
    token_adapter = layer.token_adapter
    table = token_adapter.base_layer.weight
    tokens = torch.tensor(token_adapter.token_indices["default"], device=table.device)
    rows = token_adapter.trainable_tokens_delta["default"].to(table.dtype)
    return table, (tokens, rows)


def _linear_names(model: Any, with_head: bool) -> list[str]:
    """Return the short names of the linear layers, such as `q_proj`."""
    from transformers.pytorch_utils import Conv1D

    head = model.get_output_embeddings()
    names = set()
    for name, module in model.named_modules():
        if isinstance(module, torch.nn.Linear | Conv1D) and (with_head or module is not head):
            names.add(name.rsplit(".", 1)[-1])
    return sorted(names)
