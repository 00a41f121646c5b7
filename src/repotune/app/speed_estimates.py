"""How usable a base would be on a device, from its size and two rates that take a second to measure."""

import time
from dataclasses import dataclass

import torch

# Shares of the device's rate for plain float products that reading a prompt, and training, reach.
_EFFICIENCY = {"int8": (1.7, 0.95), "float": (0.6, 0.35)}
_NEW_CODE_SHARE = 0.45  # of a step's tokens. The others are snippets, suffixes and forks
_STEPS_A_SUGGESTION = 6
_LEAST_STEP_SECONDS = 0.004  # on a GPU, whatever the size


@dataclass(frozen=True)
class Speed:
    suggestion_seconds: float
    """Within a line."""
    cold_seconds: float
    """With the whole prompt to read."""
    tokens_in_ten_minutes: int
    """Of the repository."""


def estimate_speed(parameters: float, prompt_tokens: int, flops: float, bandwidth: float, weight_bytes: int) -> Speed:
    """A step of decoding reads every weight once, and all else is bound by arithmetic."""
    reading, training = _EFFICIENCY["int8" if weight_bytes == 1 else "float"]
    suggestion = _STEPS_A_SUGGESTION * max(_LEAST_STEP_SECONDS, parameters * weight_bytes / bandwidth)
    cold = suggestion + prompt_tokens * 2 * parameters / (reading * flops)
    return Speed(suggestion, cold, int(600 * training * flops / (4 * parameters) * _NEW_CODE_SHARE))


def memory_bandwidth(device: torch.device) -> float:
    """Bytes read in a second."""
    numbers, seconds = torch.ones(64 << 20, device=device), []
    for _ in range(3):
        started = time.perf_counter()
        numbers.sum().item()
        seconds.append(time.perf_counter() - started)
    return numbers.nbytes / min(seconds)
