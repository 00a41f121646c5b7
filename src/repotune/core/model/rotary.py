"""Rotary position embeddings, for decoding, for LoRA and for the draft head."""

import torch

from repotune.core.model.config import ModelConfig


def rotary_tables(
    config: ModelConfig, positions: torch.Tensor, dtype: torch.dtype
) -> tuple[torch.Tensor, torch.Tensor]:
    """Cosines and sines for `rotate`, [positions, head_size]: each angle twice, first with its sine negated."""
    angles = config.rotary_angles(positions)
    cos, sin = angles.cos(), angles.sin()
    return torch.cat([cos, cos], -1).to(dtype), torch.cat([-sin, sin], -1).to(dtype)


def rotate(heads: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor) -> torch.Tensor:
    """`heads` is [..., head_size], and the tables broadcast against it. The two halves of a head are paired."""
    return torch.addcmul(heads * cos, heads.roll(heads.shape[-1] // 2, -1), sin)
