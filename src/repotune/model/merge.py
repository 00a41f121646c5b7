"""An adapter folded into its base, as a folder that stock transformers loads."""

import json
import warnings
from pathlib import Path

import torch

from repotune import storage
from repotune.model.pretrained import Base, untie
from repotune.tokenizer.families import markers_of, stop_ids

_FLOAT32_UP_TO = 1_000_000_000  # parameters; larger models are stored in bfloat16


def merge(base: Base, adapter: Path, target: Path) -> None:
    """`base` must be in float, whatever the adapter was trained on: quantised weights would round the update away."""
    from peft import PeftModel

    targets = json.loads((adapter / "adapter_config.json").read_bytes())["target_modules"]
    if any(name in str(targets) for name in ("lm_head", "embed_tokens")):
        untie(base.model)
    with warnings.catch_warnings(action="ignore"):
        model = PeftModel.from_pretrained(base.model, adapter, torch_device="cpu").merge_and_unload()
    if model.num_parameters() > _FLOAT32_UP_TO:
        model = model.to(torch.bfloat16)
    end = markers_of(base.vocabulary, base.family).end
    model.generation_config.eos_token_id = [end, *sorted(stop_ids(base.vocabulary) - {end})]
    with storage.atomic(target) as scratch:
        model.save_pretrained(scratch)
        base.vocabulary.save(scratch)
