"""What this machine has, and which bases it can train."""

import platform
import shutil
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any

import torch

from repotune.app.speed_estimates import estimate_speed, memory_bandwidth
from repotune.core.config.sections import ExampleSettings, PromptSettings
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
from repotune.core.model.native.library import is_threaded, usable_builds, why_no_kernel
from repotune.core.prompt.layout import choose_layout
from repotune.core.runs.bases import CPU_BASE, GPU_BASE, default_base
from repotune.core.train.int8 import int8_pays
from repotune.finetune.holes import HoleSource
from repotune.finetune.lora.memory import Frozen, Size, training_bytes

_BASES = {
    "HuggingFaceTB/SmolLM2-135M": Size(135e6, 30, 576, 1536),
    "HuggingFaceTB/SmolLM2-360M": Size(362e6, 32, 960, 2560),
    CPU_BASE: Size(494e6, 24, 896, 4864),
    GPU_BASE: Size(1544e6, 28, 1536, 8960),
    "Qwen/Qwen2.5-Coder-3B": Size(3086e6, 36, 2048, 11008),
    "Qwen/Qwen2.5-Coder-7B": Size(7616e6, 28, 3584, 18944),
}


def examine(device_name: str, corpus: Corpus | None = None) -> dict[str, Any]:
    device = choose_device(device_name)
    dtype, free, on_cpu = choose_dtype(device), free_memory(device), device.type == "cpu"
    layout = choose_layout(PromptSettings(order="prefix_first"), None, True, 32768, on_cpu)
    longest = layout.context_tokens
    # The shared prefix and one stage. float16 has no stages, and each of 16 holes brings its own suffix.
    tokens = longest + (16 * (layout.suffix_tokens + 32) if dtype == torch.float16 else longest * 3 // 4)
    frozen: Frozen = "int8" if int8_pays(device) else "float"
    width = 4 if frozen == "int8" else dtype.itemsize
    flops, bandwidth = matmul_rate(device, dtype, 1024 if on_cpu else 4096), memory_bandwidth(device)
    tokens_to_learn = HoleSource(corpus, ExampleSettings()).tokens if corpus else None
    bases: dict[str, dict[str, Any]] = {}
    for name, size in _BASES.items():
        plain, frugal = (training_bytes(size, tokens, width, checkpointing, frozen) for checkpointing in (False, True))
        least = training_bytes(size, tokens, dtype.itemsize, True, "4bit")
        ways = {"yes": plain, "with gradient checkpointing": frugal, "with --quantize 4bit": least, "no": 0}
        fits = next(way for way, needed in ways.items() if needed < free)
        bases[name] = {"bytes": plain, "bytes_with_checkpointing": frugal, "bytes_in_4bit": least, "fits": fits}
        speed = estimate_speed(size.parameters, longest, flops, bandwidth, 1 if frozen == "int8" else dtype.itemsize)
        bases[name] |= vars(speed)
        if tokens_to_learn:
            bases[name]["share_in_ten_minutes"] = min(1, speed.tokens_in_ten_minutes / tokens_to_learn)
    return {
        "versions": {"python": platform.python_version()}
        | {name: version(name) for name in ("repotune", "torch", "transformers", "peft")},
        "system": f"{platform.platform()}, {torch.cpu.get_capabilities().get('cpu_name')}",
        "device": str(device),
        "device_name": torch.cuda.get_device_name(device) if device.type == "cuda" else None,
        "devices": available_devices(),
        "threads": torch.get_num_threads(),
        "dtype": dtype_name(dtype),
        "trains_in": frozen if frozen == "int8" else dtype_name(dtype),
        "gigaflops": round(flops / 1e9),
        "free_bytes": free,
        "cpu_kernel": next(iter(usable_builds()), None),
        "why_no_cpu_kernel": why_no_kernel(),
        "cpu_kernel_is_threaded": is_threaded(),
        "extras": {name: shutil.which(name) for name in ("llama-server", "llama-quantize", "ollama")}
        | {extra: "installed" if find_spec(module) else None for extra, module in MODULES.items()},
        "default_base": default_base(device.type),
        "bases": bases,
    }
