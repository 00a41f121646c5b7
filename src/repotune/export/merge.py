"""This module folds an adapter into its base, and writes a folder that stock transformers loads."""

import json
import warnings
from pathlib import Path
from typing import Any

import torch

from repotune.core import storage
from repotune.core.model.folders import weight_bytes, weight_files
from repotune.core.model.pretrained import PreparedBase, untie
from repotune.core.model.tensors import read_checkpoint
from repotune.core.prompt.families import markers_of, stop_ids
from repotune.core.prompt.layout import Layout
from repotune.core.runs.digests import record_digests
from repotune.core.runs.layouts import save_layout
from repotune.errors import ModelError

FLOAT32_UP_TO = 1_000_000_000  # parameters; larger models are stored in bfloat16


def merging_dtype(base: Path) -> torch.dtype:
    """Return the type to load a base in. A large model ends in bfloat16 anyway, and loading it so halves the memory."""
    is_large = weight_bytes(base) > torch.float32.itemsize * FLOAT32_UP_TO
    return torch.bfloat16 if is_large else torch.float32


def merge(base: PreparedBase, adapter: Path, target: Path, layout: Layout | None = None) -> None:
    """Write the merged model to `target`.

    `base` must be in float, whatever the adapter was trained on: quantised weights would round the update away.
    """
    model = _fold_in(adapter, base.model)
    if model.num_parameters() > FLOAT32_UP_TO:
        model = model.to(torch.bfloat16)
    model.generation_config.eos_token_id = _end_tokens(base) or None
    with storage.atomic(target) as scratch:
        model.save_pretrained(scratch)
        base.tokenizer.save(scratch)
        if layout:
            save_layout(layout, scratch)
        record_digests(weight_files(scratch))


def _fold_in(adapter: Path, model: Any) -> Any:
    from peft import PeftModel, get_peft_model_state_dict

    adapter_config = json.loads((adapter / "adapter_config.json").read_bytes())
    adapted_modules = str(adapter_config["target_modules"])  # PEFT allows a list or a pattern
    if "lm_head" in adapted_modules or "embed_tokens" in adapted_modules:
        untie(model)
    with warnings.catch_warnings(action="ignore"):
        wrapped = PeftModel.from_pretrained(model, adapter, torch_device="cpu")
        # PEFT passes over tensors that it has no place for, and the result would be the base under another name.
        placed = get_peft_model_state_dict(wrapped, save_embedding_layers=False).keys()
        stored = read_checkpoint(adapter / "adapter_model.safetensors").keys()
        stray = sorted(stored - placed)
        if stray:
            raise ModelError(f"The base has no place for {stray[0]} of {adapter}. Use the base that it was trained on.")
        return wrapped.merge_and_unload()


def _end_tokens(base: PreparedBase) -> list[int]:
    """Return every token that stops an answer, with the usual end of an answer first."""
    usual = [markers_of(base.tokenizer, base.family).end] if base.family else base.tokenizer.end_ids
    others = stop_ids(base.tokenizer) - set(usual)
    return [*usual, *sorted(others)]
