"""The shapes of the bases that repotune may choose by itself, so that each can be timed before it is downloaded."""

import math
from dataclasses import dataclass, replace

import numpy as np

from repotune.core.model.config import ModelConfig
from repotune.core.model.weights import HEAD, tensor_sizes

_WEIGHT_SCALE = 0.02
_RANDOM_NUMBERS = 65_537  # are repeated, since drawing each weight would take longer than the timing itself


@dataclass(frozen=True)
class Shape:
    config: ModelConfig
    vocabulary: int

    @property
    def parameters(self) -> int:
        return sum(map(math.prod, self._sizes().values()))

    def cut_down(self, layers: int, vocabulary: int) -> "Shape":
        return Shape(replace(self.config, layers=layers, tied=True), vocabulary)

    def random_weights(self) -> dict[str, np.ndarray]:
        from ml_dtypes import bfloat16  # slow to import

        numbers = np.random.default_rng(0).normal(0, _WEIGHT_SCALE, _RANDOM_NUMBERS).astype(bfloat16)
        return {
            name: np.ones(size, numbers.dtype) if name.endswith("norm.weight") else np.resize(numbers, size)
            for name, size in self._sizes().items()
        }

    def _sizes(self) -> dict[str, tuple[int, ...]]:
        sizes = tensor_sizes(self.config, self.vocabulary)
        return {name: size for name, size in sizes.items() if name != HEAD or not self.config.tied}


_QWEN = ModelConfig(
    architecture="qwen2",
    layers=24,
    hidden=896,
    heads=14,
    kv_heads=2,
    head_size=64,
    intermediate=4864,
    limit=32768,
    norm_eps=1e-6,
    rope_theta=1e6,
    rope_divisors=None,
    tied=True,
)

SMOLLM = "HuggingFaceTB/SmolLM2-135M"
SHAPES = {
    SMOLLM: Shape(
        replace(_QWEN, architecture="llama", layers=30, hidden=576, heads=9, kv_heads=3, intermediate=1536), 49_152
    ),
    "Qwen/Qwen2.5-Coder-0.5B": Shape(_QWEN, 151_936),
    "Qwen/Qwen2.5-Coder-1.5B": Shape(
        replace(_QWEN, layers=28, hidden=1536, heads=12, head_size=128, intermediate=8960), 151_936
    ),
    "Qwen/Qwen2.5-Coder-7B": Shape(
        replace(_QWEN, layers=28, hidden=3584, heads=28, kv_heads=4, head_size=128, intermediate=18944, tied=False),
        152_064,
    ),
}
"""The bases by their hub names, the smallest first."""
