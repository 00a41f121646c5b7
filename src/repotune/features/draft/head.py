"""A trained head as a folder: `head.safetensors`, and `head.json`, which names its target model."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import BaseModel
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from repotune.core import storage
from repotune.core.migrations import formats
from repotune.core.model.config import ModelConfig
from repotune.errors import ModelError, StorageError

CONTEXT = 128
"""The most positions that a head attends over."""
RECORD = "head.json"

_WEIGHTS = "head.safetensors"


class HeadRecord(BaseModel):
    trunk: str
    """The fingerprint of the one model that the head fits."""
    trunk_name: str
    shape: ModelConfig
    acceptance: list[float]
    """The share of held-out drafts at each depth that are the target model's choice, where those before them were."""
    positions: int
    steps: int
    seconds: float


@dataclass(frozen=True)
class Head:
    record: HeadRecord
    weights: dict[str, np.ndarray]
    """The weights: `fuse.weight`, `vocabulary`, the buffers of `fusion_inputs`, and a Llama layer and norm."""

    @classmethod
    def load(cls, folder: Path, target_fingerprint: str) -> "Head":
        if not (folder / RECORD).is_file():
            raise StorageError(f"{folder} holds no draft head. Make one with `repotune draft dump` and `draft train`.")
        record = formats.DRAFT_HEAD.read_as(HeadRecord, folder / RECORD, "Run `repotune draft train` again.")
        if record.trunk != target_fingerprint:
            raise ModelError(
                f"The draft head in {folder} was trained for other weights, those of {record.trunk_name}. Make one for "
                "this model with `repotune draft dump` and `draft train`."
            )
        try:
            return cls(record, load_file(folder / _WEIGHTS))
        except (OSError, SafetensorError) as error:
            cause = f"{folder / _WEIGHTS} cannot be read as weights ({error})"
            raise ModelError(f"{cause}. Run `repotune draft train --fresh`.") from error

    def save(self, folder: Path) -> None:
        storage.remove(folder / RECORD)  # so that the record never describes other weights
        with storage.atomic(folder / _WEIGHTS) as scratch:
            save_file({name: np.ascontiguousarray(array) for name, array in self.weights.items()}, scratch)
        formats.DRAFT_HEAD.write(folder / RECORD, self.record.model_dump(mode="json"))


def head_config(hidden: int) -> ModelConfig:
    """Return the head's shape. It follows from the target model's width alone, so any architecture can have a head."""
    head_size = 64 if hidden >= 256 else 32
    heads = max(1, hidden // head_size)
    heads_per_key = next(group for group in (4, 3, 2, 1) if heads % group == 0)
    return ModelConfig(
        architecture="llama",
        layers=1,
        hidden=hidden,
        heads=heads,
        kv_heads=heads // heads_per_key,
        head_size=head_size,
        intermediate=2 * hidden,
        limit=2 * CONTEXT,
        norm_eps=1e-6,
        rope_theta=10_000.0,
        rope_divisors=None,
        tied=False,
    )
