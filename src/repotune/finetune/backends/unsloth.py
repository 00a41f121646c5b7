"""LoRA through Unsloth's loader, kernels and gradient checkpointing.

Unsloth patches transformers for the whole process and must be imported before it, so it gets a process of its own.
"""

import os
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence

from repotune.core.train.loss import weighted_cross_entropy
from repotune.errors import ModelError
from repotune.finetune.lora.adapter import Adapter
from repotune.finetune.packing import Pack


def load(folder: Path, dtype: torch.dtype, longest: int, four_bit: bool, device: torch.device) -> Any:
    os.environ.update(UNSLOTH_DISABLE_STATISTICS="1", UNSLOTH_RETURN_HIDDEN_STATES=str(int(device.type == "cuda")))
    if device.type == "cuda":
        torch.cuda.set_device(device)
    try:
        with redirect_stdout(sys.stderr):  # its banners are no result
            from unsloth import FastLanguageModel

            options = {"max_seq_length": longest, "dtype": dtype, "load_in_4bit": four_bit, "fix_tokenizer": False}
            return FastLanguageModel.from_pretrained(str(folder), **options, use_gradient_checkpointing="unsloth")[0]
    except Exception as error:  # it passes on what transformers, triton and its own checks raise
        cause = " ".join(str(error).split())[:240]
        raise ModelError(f"Unsloth cannot load {folder}: {cause}. Try --backend local.") from error


class UnslothAdapter(Adapter):
    less_memory = "Add --quantize 4bit, or lower `examples.holes_per_window` or `dataset.max_tokens`."
    takes_trees = False  # in training, Unsloth throws the attention mask away

    def wrap(self, model: Any, options: dict[str, Any], seed: int) -> Any:
        from unsloth import FastLanguageModel

        with redirect_stdout(sys.stderr):
            given = {key: value for key, value in options.items() if value is not None}
            return FastLanguageModel.get_peft_model(
                model, **given, use_gradient_checkpointing="unsloth", random_state=seed
            )

    def loss(self, piece: Pack) -> torch.Tensor:
        """The examples side by side, padded on the right, where causal attention alone keeps the padding unseen."""
        device, (head, rows) = self.model.device, self.head()
        ids, weights = (
            pad_sequence([torch.tensor(getattr(example, name), device=device) for example in piece.examples], True)
            for name in ("ids", "weights")
        )
        if device.type == "cuda":  # its model answers with the last states in place of logits, as `load` asked
            with torch.autocast("cuda", self.dtype, enabled=self.dtype != torch.float32):
                hidden = self.module(input_ids=ids[:, :-1], use_cache=False).logits
        else:
            hidden = self.model.base_model(input_ids=ids[:, :-1], use_cache=False).last_hidden_state
        if hidden.shape[-1] != head.shape[1]:
            raise ModelError("Unsloth gives no hidden states for this architecture. Choose --backend local.")
        counted = weights[:, 1:] > 0
        return weighted_cross_entropy(
            hidden[counted].to(head.dtype), head, ids[:, 1:][counted], weights[:, 1:][counted], rows
        )
