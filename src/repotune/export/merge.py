"""An adapter folded into its base, as a folder that stock transformers loads."""

import json
import warnings
from pathlib import Path

import torch

from repotune.core import storage
from repotune.core.model.folders import weight_bytes
from repotune.core.model.pretrained import PreparedBase, untie
from repotune.core.model.weights import read_checkpoint
from repotune.core.prompt.families import markers_of, stop_ids
from repotune.core.prompt.layout import Layout
from repotune.core.runs.layouts import save_layout
from repotune.errors import ModelError

FLOAT32_UP_TO = 1_000_000_000  # parameters; larger models are stored in bfloat16


def merging_dtype(base: Path) -> torch.dtype:
    """A large model ends in bfloat16 anyway, and loading it so halves the memory."""
    return torch.bfloat16 if weight_bytes(base) > 4 * FLOAT32_UP_TO else torch.float32


def merge(base: PreparedBase, adapter: Path, target: Path, layout: Layout | None = None) -> None:
    """`base` must be in float, whatever the adapter was trained on: quantised weights would round the update away."""
    from peft import PeftModel, get_peft_model_state_dict

    targets = json.loads((adapter / "adapter_config.json").read_bytes())["target_modules"]
    if any(name in str(targets) for name in ("lm_head", "embed_tokens")):
        untie(base.model)
    with warnings.catch_warnings(action="ignore"):
        wrapped = PeftModel.from_pretrained(base.model, adapter, torch_device="cpu")
        # PEFT passes over tensors that it has no place for, and the result would be the base under another name.
        placed = get_peft_model_state_dict(wrapped, save_embedding_layers=False).keys()
        if stray := sorted(read_checkpoint(adapter / "adapter_model.safetensors").keys() - placed):
            raise ModelError(f"The base has no place for {stray[0]} of {adapter}. Use the base that it was trained on.")
        model = wrapped.merge_and_unload()
    if model.num_parameters() > FLOAT32_UP_TO:
        model = model.to(torch.bfloat16)
    ends = [markers_of(base.tokenizer, base.family).end] if base.family else base.tokenizer.end_ids
    model.generation_config.eos_token_id = [*ends, *sorted(stop_ids(base.tokenizer) - {*ends})] or None
    with storage.atomic(target) as scratch:
        model.save_pretrained(scratch)
        base.tokenizer.save(scratch)
        if layout:
            save_layout(layout, scratch)
