"""This module finds out what this machine has, and which bases it can train."""

import math
import shutil
from dataclasses import dataclass
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any

import torch

from repotune.app.serving.machine import examine_for_serving
from repotune.app.speed_estimates import covered_in_ten_minutes, estimate_speed, memory_bandwidth, training_rate
from repotune.core.config.sections import MOST_PASSES, ExampleSettings, PromptSettings
from repotune.core.corpus.document import Corpus
from repotune.core.extras import MODULES
from repotune.core.model.device import (
    available_devices,
    choose_device,
    choose_dtype,
    dtype_name,
    free_memory,
    matmul_rate,
)
from repotune.core.model.placement import takes_cpu_lengths
from repotune.core.prompt.layout import Layout, choose_layout
from repotune.core.train.int8 import int8_pays
from repotune.evaluate.curve import MEASURED_BASE, expected_points
from repotune.finetune.holes import HoleSource
from repotune.finetune.lora.memory import Frozen, Size, training_bytes
from repotune.finetune.planning import tokens_with_anchors

_BASES = {
    "HuggingFaceTB/SmolLM2-135M": Size(135e6, 30, 576, 1536),
    "HuggingFaceTB/SmolLM2-360M": Size(362e6, 32, 960, 2560),
    "Qwen/Qwen2.5-Coder-0.5B": Size(494e6, 24, 896, 4864),
    "Qwen/Qwen2.5-Coder-1.5B": Size(1544e6, 28, 1536, 8960),
    "Qwen/Qwen2.5-Coder-3B": Size(3086e6, 36, 2048, 11008),
    "Qwen/Qwen2.5-Coder-7B": Size(7616e6, 28, 3584, 18944),
}
_TAUGHT_BASES = ("HuggingFaceTB/SmolLM2-135M", "HuggingFaceTB/SmolLM2-360M")  # these learn passages
_PACKAGES = ("torch", "transformers", "peft")
_OPTIONAL_PROGRAMS = ("llama-server", "llama-quantize", "ollama")
_BUDGET_MINUTES = (2, 10, 60)
_BASE_CONTEXT_TOKENS = 32768
_HOLES_PER_WINDOW = 16
_TYPICAL_MIDDLE_TOKENS = 32
_CPU_PROBE_SIZE = 1024  # the side of the matrices that are multiplied
_GPU_PROBE_SIZE = 4096


@dataclass(frozen=True)
class _Machine:
    """These are the facts about a device that the estimates for each base follow from."""

    dtype: torch.dtype
    frozen: Frozen
    free_bytes: int
    flops: float
    bytes_per_second: float

    @property
    def weight_bytes(self) -> int:
        return 1 if self.frozen == "int8" else self.dtype.itemsize


def examine(device_name: str, corpus: Corpus | None = None, choose_base: bool = False) -> dict[str, Any]:
    """Return what `doctor --json` prints. With a corpus, say for each base how much of it ten minutes cover."""
    device = choose_device(device_name)
    machine = _measure(device)
    for_serving = examine_for_serving(device_name, choose_base)
    prompt_settings = PromptSettings(order="prefix_first")
    layout = choose_layout(prompt_settings, None, True, _BASE_CONTEXT_TOKENS, takes_cpu_lengths(device))
    corpus_tokens = HoleSource(corpus, ExampleSettings()).tokens if corpus else None
    bases = {
        name: _memory_estimates(size, layout, machine) | _speed_estimates(name, layout, machine, corpus_tokens)
        for name, size in _BASES.items()
    }
    return for_serving | {
        "versions": for_serving["versions"] | {name: version(name) for name in _PACKAGES},
        "device": str(device),
        "device_name": torch.cuda.get_device_name(device) if device.type == "cuda" else None,
        "devices": available_devices(),
        "threads": torch.get_num_threads(),
        "dtype": dtype_name(machine.dtype),
        "trains_in": "int8" if machine.frozen == "int8" else dtype_name(machine.dtype),
        "gigaflops": round(machine.flops / 1e9),
        "free_bytes": machine.free_bytes,
        "extras": _extras(),
        "bases": bases,
        "expected_gains": _expected_gains(machine, corpus_tokens),
    }


def _expected_gains(machine: _Machine, corpus_tokens: float | None) -> list[dict[str, float]]:
    """Return where some budgets lie on the measured curve, at this machine's speed with the base that it is of."""
    rate = training_rate(_BASES[MEASURED_BASE].parameters, machine.flops, machine.weight_bytes)
    most_tokens = MOST_PASSES * corpus_tokens if corpus_tokens else math.inf
    gains = []
    for minutes in _BUDGET_MINUTES:
        tokens = round(min(most_tokens, tokens_with_anchors(minutes * 60 * rate)))
        gains.append({"minutes": minutes, "tokens": tokens, "points": round(expected_points(tokens), 1)})
    return gains


def _measure(device: torch.device) -> _Machine:
    dtype = choose_dtype(device)
    free_bytes = free_memory(device)  # before the probes take any
    frozen: Frozen = "int8" if int8_pays(device) else "float"
    probe_size = _CPU_PROBE_SIZE if device.type == "cpu" else _GPU_PROBE_SIZE
    return _Machine(dtype, frozen, free_bytes, matmul_rate(device, dtype, probe_size), memory_bandwidth(device))


def _memory_estimates(size: Size, layout: Layout, machine: _Machine) -> dict[str, Any]:
    """Return the memory that training needs in each of three ways, and the first way that fits."""
    tokens = _tokens_in_memory(layout, machine.dtype)
    activation_bytes = torch.float32.itemsize if machine.frozen == "int8" else machine.dtype.itemsize
    plain = training_bytes(size, tokens, activation_bytes, False, machine.frozen)
    with_checkpointing = training_bytes(size, tokens, activation_bytes, True, machine.frozen)
    in_4bit = training_bytes(size, tokens, machine.dtype.itemsize, True, "4bit")
    if plain < machine.free_bytes:
        fits = "yes"
    elif with_checkpointing < machine.free_bytes:
        fits = "with gradient checkpointing"
    elif in_4bit < machine.free_bytes:
        fits = "with --quantize 4bit"
    else:
        fits = "no"
    return {"bytes": plain, "bytes_with_checkpointing": with_checkpointing, "bytes_in_4bit": in_4bit, "fits": fits}


def _tokens_in_memory(layout: Layout, dtype: torch.dtype) -> int:
    """Return the number of tokens whose activations training holds at once: the shared prefix and one stage."""
    prefix_tokens = layout.context_tokens
    if dtype == torch.float16:  # float16 has no stages, and each hole brings its own suffix
        return prefix_tokens + _HOLES_PER_WINDOW * (layout.suffix_tokens + _TYPICAL_MIDDLE_TOKENS)
    stage_tokens = prefix_tokens * 3 // 4
    return prefix_tokens + stage_tokens


def _speed_estimates(base: str, layout: Layout, machine: _Machine, corpus_tokens: float | None) -> dict[str, Any]:
    parameters = _BASES[base].parameters
    speed = estimate_speed(
        parameters, layout.context_tokens, machine.flops, machine.bytes_per_second, machine.weight_bytes
    )
    rate = training_rate(parameters, machine.flops, machine.weight_bytes)
    covered_tokens = covered_in_ten_minutes(rate, learns_passages=base in _TAUGHT_BASES)
    estimates = vars(speed) | {"tokens_in_ten_minutes": covered_tokens}
    if corpus_tokens:
        estimates["share_in_ten_minutes"] = min(1, covered_tokens / corpus_tokens)
    return estimates


def _extras() -> dict[str, str | None]:
    """Return the path of each optional program and "installed" for each optional package, or None if it is missing."""
    programs = {name: shutil.which(name) for name in _OPTIONAL_PROGRAMS}
    packages = {extra: "installed" if find_spec(module) else None for extra, module in MODULES.items()}
    return programs | packages
