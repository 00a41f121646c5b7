"""The Unsloth backend: LoRA through its loader, kernels and gradient checkpointing.

Unsloth patches transformers for the whole process and must be imported before it, so it gets a process of its own.
"""

import os
import sys
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence

from repotune.core.model.device import choose_device, choose_dtype, dtype_name, tune_cpu_memory
from repotune.core.model.pretrained import prepare_base
from repotune.core.runs.bases import base_of
from repotune.core.train.loss import weighted_cross_entropy
from repotune.errors import ConfigError, ModelError
from repotune.finetune.backend import TrainingJob, check_third_party
from repotune.finetune.backends.local import LocalBackend, LocalSession
from repotune.finetune.lora.adapter import Adapter
from repotune.finetune.packing import Pack


class UnslothBackend(LocalBackend):
    needs_own_process = True

    def check(self, base: str, adds_tokens: bool) -> None:
        check_third_party("unsloth", self.train, ["train_head"], self.runtime)
        if self.runtime.device != "cpu" and choose_device(self.runtime.device).type != "cuda":
            raise ConfigError(
                "Unsloth needs a CUDA GPU. Choose --backend local, or --device cpu for its slow fallback."
            )
        super().check(base, adds_tokens)

    def start(self, job: TrainingJob) -> LocalSession:
        tune_cpu_memory()
        device = job.devices.device
        dtype = choose_dtype(device, self.runtime.dtype)
        load = partial(_load, longest=job.longest, four_bit=bool(self.train.quantize), device=device)
        base = prepare_base(base_of(job.run), dtype, job.run.record.base, job.taught, job.markers, load)
        # It has gradient checkpointing of its own.
        train = self.train.model_copy(update={"gradient_checkpointing": False})
        session = LocalSession(job, base, UnslothAdapter(base, train, self.runtime.seed), train, dtype_name(dtype))
        session.where += ", by Unsloth"
        return session


def _load(folder: Path, dtype: torch.dtype, longest: int, four_bit: bool, device: torch.device) -> Any:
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
        if device.type == "cuda":  # its model answers with the last states in place of logits, as `_load` asked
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
