"""A trained head as a folder: `head.safetensors`, and `head.json`, which names its target model."""

from dataclasses import dataclass
from pathlib import Path

import torch
from pydantic import BaseModel
from safetensors.torch import save_file
from torch.nn import functional

from repotune.core import storage
from repotune.core.model.config import ModelConfig
from repotune.core.model.weights import Weights, read_checkpoint
from repotune.errors import ModelError, StorageError

CONTEXT = 128
"""The most positions that a head attends over."""
RECORD = "head.json"

_FORMAT, _WEIGHTS = ("repotune-draft-head", 1), "head.safetensors"


class HeadRecord(BaseModel):
    trunk: str
    """The fingerprint of the one model that it fits."""
    trunk_name: str
    shape: ModelConfig
    acceptance: list[float]
    """By depth, on held-out triples: how often a draft is the target model's own choice, where those before it were."""
    positions: int
    steps: int
    seconds: float


@dataclass(frozen=True)
class Head:
    record: HeadRecord
    weights: Weights
    """`fuse.weight`, the buffers of `fusion_inputs`, `vocabulary`, and one layer and a norm under Llama's names."""

    @classmethod
    def load(cls, folder: Path, target_fingerprint: str) -> "Head":
        if not (folder / RECORD).is_file():
            raise StorageError(f"{folder} holds no draft head. Make one with `repotune draft dump` and `draft train`.")
        record = storage.read_as(HeadRecord, folder / RECORD, *_FORMAT, "Run `repotune draft train` again.")
        if record.trunk != target_fingerprint:
            raise ModelError(
                f"The draft head in {folder} was trained for other weights, those of {record.trunk_name}. Make one for "
                "this model with `repotune draft dump` and `draft train`."
            )
        return cls(record, read_checkpoint(folder / _WEIGHTS))

    def save(self, folder: Path) -> None:
        storage.remove(folder / RECORD)  # so that it never describes other weights
        with storage.atomic(folder / _WEIGHTS) as scratch:
            save_file({name: tensor.contiguous() for name, tensor in self.weights.items()}, scratch)
        storage.write_record(folder / RECORD, *_FORMAT, self.record.model_dump(mode="json"))


def head_config(hidden: int) -> ModelConfig:
    """It follows from the target model's width alone, so any architecture can have a head."""
    size = 64 if hidden >= 256 else 32
    heads = max(1, hidden // size)
    kv_heads = next(heads // group for group in (4, 3, 2, 1) if heads % group == 0)
    return ModelConfig("llama", 1, hidden, heads, kv_heads, size, 2 * hidden, 2 * CONTEXT, 1e-6, 10_000.0, None, False)


def fusion_inputs(states: torch.Tensor, embedded: torch.Tensor, weights: Weights) -> torch.Tensor:
    """Both have a large constant part and a few huge dimensions, which would drown the rest."""
    states = (states - weights["state_mean"]) * weights["state_scale"]
    embedded = functional.rms_norm(embedded - weights["embedding_mean"], embedded.shape[-1:])
    return torch.cat([states, embedded], -1)
