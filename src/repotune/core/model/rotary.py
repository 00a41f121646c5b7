"""Rotary position embeddings, for decoding, for LoRA and for the draft head."""

import torch

from repotune.core.model.config import ModelConfig


def rotary_angles(config: ModelConfig, positions: torch.Tensor) -> torch.Tensor:
    """Return the angles in float32, as [positions, head_size / 2]."""
    return positions.float()[:, None] * torch.from_numpy(config.rotary_frequencies()).to(positions.device)


def rotary_tables(
    config: ModelConfig, positions: torch.Tensor, dtype: torch.dtype
) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the cosines and sines for `rotate`, as [positions, head_size].

    Each angle appears in both halves of a row, and in the first half its sine is negated.
    """
    angles = rotary_angles(config, positions)
    cos = angles.cos()
    sin = angles.sin()
    return torch.cat([cos, cos], -1).to(dtype), torch.cat([-sin, sin], -1).to(dtype)


def rotate(heads: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor) -> torch.Tensor:
    """Rotate [..., head_size], pairing the two halves of each head. The tables must broadcast against `heads`."""
    return torch.addcmul(heads * cos, heads.roll(heads.shape[-1] // 2, -1), sin)


def shifted(keys: torch.Tensor, angles: torch.Tensor) -> torch.Tensor:
    """Return keys [..., head_size] that are rotated further, in float32, by the `angles` of some number of positions.

    A model with fewer angles than pairs in a head leaves the rest of each head as it is.
    """
    num_rotated = 2 * angles.shape[-1]
    cos = angles.cos()
    sin = angles.sin()
    rotated = rotate(keys[..., :num_rotated].float(), torch.cat([cos, cos], -1), torch.cat([-sin, sin], -1))
    return torch.cat([rotated.to(keys.dtype), keys[..., num_rotated:]], -1)
