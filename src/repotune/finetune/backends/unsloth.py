"""The Unsloth backend trains LoRA through Unsloth's loader, kernels and gradient checkpointing.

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

_MOST_CAUSE_CHARACTERS = 240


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
        base = prepare_base(base_of(job.generation), dtype, job.generation.record.base, job.taught, job.markers, load)
        # Unsloth has gradient checkpointing of its own.
        train = self.train.model_copy(update={"gradient_checkpointing": False})
        adapter = UnslothAdapter(base, train, self.runtime.seed)
        session = LocalSession(job, base, adapter, train, dtype_name(dtype))
        session.where += ", by Unsloth"
        return session


def _load(folder: Path, dtype: torch.dtype, longest: int, four_bit: bool, device: torch.device) -> Any:
    on_cuda = device.type == "cuda"
    os.environ["UNSLOTH_DISABLE_STATISTICS"] = "1"
    os.environ["UNSLOTH_RETURN_HIDDEN_STATES"] = "1" if on_cuda else "0"
    if on_cuda:
        torch.cuda.set_device(device)
    try:
        with redirect_stdout(sys.stderr):  # Unsloth's banners must stay out of the results
            from unsloth import FastLanguageModel

            model, _ = FastLanguageModel.from_pretrained(
                str(folder),
                max_seq_length=longest,
                dtype=dtype,
                load_in_4bit=four_bit,
                fix_tokenizer=False,
                use_gradient_checkpointing="unsloth",
            )
            return model
    except Exception as error:  # Unsloth passes on what transformers, triton and its own checks raise
        cause = " ".join(str(error).split())[:_MOST_CAUSE_CHARACTERS]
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

    def next_token_loss(self, piece: Pack) -> torch.Tensor:
        """Compute the loss of the examples as one batch, padded on the right, where causal attention hides padding."""
        device = self.model.device
        head, marker_rows = self.head()
        ids = pad_sequence([torch.tensor(example.ids, device=device) for example in piece.examples], batch_first=True)
        weights = pad_sequence(
            [torch.tensor(example.weights, device=device) for example in piece.examples], batch_first=True
        )
        hidden = self.plain_states(ids[:, :-1])  # (examples, tokens, hidden)
        targets = ids[:, 1:]
        target_weights = weights[:, 1:]
        counted = target_weights > 0
        return weighted_cross_entropy(hidden[counted], head, targets[counted], target_weights[counted], marker_rows)

    def plain_states(self, ids: torch.Tensor) -> torch.Tensor:
        if ids.device.type == "cuda":
            with torch.autocast("cuda", self.dtype, enabled=self.dtype != torch.float32):
                # As `_load` asked, Unsloth's model answers with the last states in place of logits.
                states: torch.Tensor = self.module(input_ids=ids, use_cache=False).logits
        else:
            states = super().plain_states(ids)
        head, _ = self.head()
        if states.shape[-1] != head.shape[1]:
            raise ModelError("Unsloth gives no hidden states for this architecture. Choose --backend local.")
        return states.to(head.dtype)
