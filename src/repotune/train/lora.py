"""LoRA through PEFT, as a task for the training loop."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch.nn import functional

from repotune import storage
from repotune.config.settings import TrainSettings
from repotune.examples.packing import Example, Pack
from repotune.examples.stream import ExampleStream
from repotune.model.pretrained import Base, untie
from repotune.model.shape import read_shape
from repotune.train import tree
from repotune.train.loss import weighted_cross_entropy


class Adapter:
    """A base with trainable LoRA weights and marker rows."""

    def __init__(self, base: Base, settings: TrainSettings, device: torch.device, seed: int) -> None:
        from peft import LoraConfig, get_peft_model

        model = base.model
        if settings.train_head:
            untie(model)
        config = LoraConfig(
            task_type="CAUSAL_LM",
            r=settings.rank,
            lora_alpha=settings.alpha,
            lora_dropout=settings.dropout,
            target_modules=_linear_names(model, settings.train_head),
            trainable_token_indices=list(base.taught) or None,
        )
        torch.manual_seed(seed)
        with warnings.catch_warnings(action="ignore"):
            self.peft = get_peft_model(model, config).to(device)
        self.model, self.dtype, self._vocabulary = model, model.dtype, base.vocabulary
        self.parameters = {name: each for name, each in self.peft.named_parameters() if each.requires_grad}
        for parameter in self.parameters.values():
            parameter.data = parameter.data.float()
        described = model.config.to_dict()
        self.shape = None if described.get("attention_dropout") else read_shape(described)
        self._rows = torch.tensor(base.taught, device=device) if base.taught and not settings.train_head else None
        self._checkpointing = False

    def use_checkpointing(self) -> None:
        self._checkpointing = True
        if self.shape is None:
            self.model.gradient_checkpointing_enable(gradient_checkpointing_kwargs={"use_reentrant": False})

    def loss(self, pack: Pack) -> torch.Tensor:
        if self.shape is None:
            return torch.stack([self.plain_loss(example) for example in pack.examples]).sum()
        hidden = tree.hidden_states(self.model, self.shape, pack, self._checkpointing)
        targets, weights = (torch.tensor(each, device=hidden.device) for each in (pack.targets, pack.weights))
        return weighted_cross_entropy(hidden, self._head(), targets, weights, self._rows)

    def plain_loss(self, example: Example) -> torch.Tensor:
        """One example through transformers' own forward pass. Any architecture can go this way."""
        ids, weights = (torch.tensor(each, device=self.model.device) for each in (example.ids, example.weights))
        logits = self.peft(input_ids=ids[None, :-1], use_cache=False).logits[0]
        return functional.cross_entropy(logits.float(), ids[1:], reduction="none") @ weights[1:]

    def _head(self) -> torch.Tensor:
        head = self.model.lm_head
        if hasattr(head, "lora_A"):
            return head.base_layer.weight + head.get_delta_weight("default").to(self.dtype)
        if hasattr(head, "token_adapter"):  # tied to embeddings whose marker rows are being trained
            return head.token_adapter.get_merged_weights(["default"])
        return head.weight

    def save(self, folder: Path, base_name: str) -> None:
        self.peft.peft_config["default"].base_model_name_or_path = base_name
        with storage.atomic(folder) as scratch, warnings.catch_warnings(action="ignore"):
            self.peft.save_pretrained(scratch, save_embedding_layers=False)
            self._vocabulary.save(scratch)
            storage.remove(scratch / "README.md")  # PEFT's blank model card


class LoraTask:
    def __init__(self, adapter: Adapter, stream: ExampleStream, batch_tokens: int, validation: Sequence[Pack]) -> None:
        self.parameters, self.dtype = adapter.parameters, adapter.dtype
        self._adapter, self._stream, self._batch_tokens, self._validation = adapter, stream, batch_tokens, validation

    def batch(self, position: int) -> tuple[list[Pack], int]:
        return self._stream.batch(position, self._batch_tokens)

    def loss(self, piece: Pack) -> torch.Tensor:
        self._adapter.peft.train()
        return self._adapter.loss(piece)

    @torch.no_grad()
    def validate(self) -> float:
        self._adapter.peft.eval()
        total = sum(self._adapter.loss(pack).item() for pack in self._validation)
        return total / sum(pack.weight for pack in self._validation)


def _linear_names(model: Any, with_head: bool) -> list[str]:
    from transformers.pytorch_utils import Conv1D

    head = model.get_output_embeddings()
    layers = ((name, each) for name, each in model.named_modules() if isinstance(each, torch.nn.Linear | Conv1D))
    return sorted({name.rsplit(".", 1)[-1] for name, layer in layers if with_head or layer is not head})
