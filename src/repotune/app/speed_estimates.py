"""This module estimates a base's speed on a device, from its size and two rates that take a second to measure."""

import time
from dataclasses import dataclass

import torch

from repotune.finetune.planning import tokens_with_anchors

# These are the shares of the device's rate for plain float products that reading a prompt, and training, reach.
_PROMPT_EFFICIENCY = {"int8": 1.7, "float": 0.6}
_TRAINING_EFFICIENCY = {"int8": 0.95, "float": 0.35}

_PROMPT_FLOPS_PER_PARAMETER = 2  # for each token
_TRAINING_FLOPS_PER_PARAMETER = 4  # for each token; frozen weights need no gradients of their own
_TRAINING_SECONDS = 600
_NEW_CODE_SHARE_OF_HOLES = 0.45  # of a step's tokens; the others are snippets, suffixes and forks
_STEPS_PER_SUGGESTION = 6
_MIN_STEP_SECONDS = 0.004  # on a GPU, whatever the model's size
_PROBE_FLOATS = 64 << 20
_PROBE_REPEATS = 3


@dataclass(frozen=True)
class Speed:
    suggestion_seconds: float
    """The time for a suggestion within a line, when the prompt is cached."""
    cold_seconds: float
    """The time for a suggestion when the whole prompt has to be read."""


def estimate_speed(parameters: float, prompt_tokens: int, flops: float, bandwidth: float, weight_bytes: int) -> Speed:
    """Estimate a model's speed, given that a decoding step reads every weight once and all else is arithmetic."""
    precision = "int8" if weight_bytes == 1 else "float"
    step_seconds = max(_MIN_STEP_SECONDS, parameters * weight_bytes / bandwidth)
    suggestion_seconds = _STEPS_PER_SUGGESTION * step_seconds

    prompt_operations = prompt_tokens * _PROMPT_FLOPS_PER_PARAMETER * parameters
    prompt_seconds = prompt_operations / (_PROMPT_EFFICIENCY[precision] * flops)
    return Speed(suggestion_seconds, suggestion_seconds + prompt_seconds)


def covered_in_ten_minutes(tokens_per_second: float, learns_passages: bool) -> int:
    """Estimate the number of the repository's tokens that ten minutes of training cover."""
    tokens = _TRAINING_SECONDS * tokens_per_second
    if learns_passages:
        # A pass is about as long as the repository: it adds holes for the export, but skips some prose.
        return int(tokens_with_anchors(tokens))
    return int(tokens * _NEW_CODE_SHARE_OF_HOLES)


def training_rate(parameters: float, flops: float, weight_bytes: int) -> float:
    """Estimate the number of tokens that training reads in a second."""
    efficiency = _TRAINING_EFFICIENCY["int8" if weight_bytes == 1 else "float"]
    return efficiency * flops / (_TRAINING_FLOPS_PER_PARAMETER * parameters)


def memory_bandwidth(device: torch.device) -> float:
    """Return the number of bytes that the device reads from its memory in a second."""
    numbers = torch.ones(_PROBE_FLOATS, device=device)
    seconds = []
    for _ in range(_PROBE_REPEATS):
        started = time.perf_counter()
        numbers.sum().item()
        seconds.append(time.perf_counter() - started)
    return numbers.nbytes / min(seconds)
