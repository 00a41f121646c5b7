"""What training has been measured to add, by the number of tokens that it reads. `benchmarks/curve.py` measures it."""

import math

import numpy as np

MEASURED_BASE = "HuggingFaceTB/SmolLM2-135M"

_POINTS_BY_TOKENS = {0: 0.0, 330_000: 1.4, 2_620_000: 2.3}
"""The gain in exact match over the untuned base with retrieval, in percentage points."""
MOST_MEASURED_TOKENS = max(_POINTS_BY_TOKENS)
_SCALE_TOKENS = 50_000  # beyond about so many, the gain grows with their logarithm


def expected_points(tokens: float) -> float:
    """Return the gain that so many tokens have given. It is never taken to grow beyond what was measured."""
    log_tokens = [math.log1p(measured / _SCALE_TOKENS) for measured in _POINTS_BY_TOKENS]
    return float(np.interp(math.log1p(tokens / _SCALE_TOKENS), log_tokens, [*_POINTS_BY_TOKENS.values()]))
