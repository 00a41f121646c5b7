"""Which device to use, which dtype runs fastest on it, and how much memory it has."""

import ctypes
import gc
import os
import platform
import time
from functools import cache

import psutil
import torch

from repotune.core.config.sections import Precision
from repotune.core.model import torch_private
from repotune.errors import ConfigError


def available_devices() -> list[str]:
    gpus = [f"cuda:{number}" for number in range(torch.cuda.device_count())]
    return [*gpus, *(["mps"] if torch.backends.mps.is_available() else []), "cpu"]


def choose_device(name: str = "auto") -> torch.device:
    available = available_devices()
    wanted = {"auto": available[0], "cuda": "cuda:0"}.get(name, name)
    if wanted not in available:
        raise ConfigError(f"There is no device `{name}` here. Choose auto or one of: {', '.join(available)}.")
    return torch.device(wanted)


def choose_dtype(device: torch.device, name: Precision = "auto") -> torch.dtype:
    """The float type to compute in."""
    dtype: torch.dtype = _fastest_dtype(device) if name in ("auto", "int8") else getattr(torch, name)
    return dtype


@cache
def _fastest_dtype(device: torch.device) -> torch.dtype:
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    if device.type == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        # Asked rather than timed, so that a busy machine gives the same answer.
        return torch.bfloat16 if torch_private.cpu_has_bfloat16() else torch.float32
    try:
        return max((torch.float32, torch.bfloat16), key=lambda dtype: matmul_rate(device, dtype, 256))
    except (RuntimeError, TypeError):  # no bfloat16 on this device
        return torch.float32


def matmul_rate(device: torch.device, dtype: torch.dtype, size: int = 1024) -> float:
    """Floating-point operations a second."""
    matrix = torch.ones(size, size, device=device, dtype=dtype)
    seconds = []
    for _ in range(5):
        started = time.perf_counter()
        (matrix @ matrix)[0, 0].item()
        seconds.append(time.perf_counter() - started)
    return 2 * size**3 / min(seconds)


def free_memory(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0]
    if device.type == "mps":
        return torch.mps.recommended_max_memory() - torch.mps.driver_allocated_memory()
    return psutil.virtual_memory().available


def release_memory() -> None:
    """Between stages. A model in training is part of reference cycles, and CUDA keeps freed blocks to itself."""
    gc.collect()
    torch.cuda.empty_cache()


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def tune_cpu_memory() -> None:
    """For training, where every pack has shapes of its own. Call it before the first matrix product."""
    # oneDNN keeps a thousand compiled products, which pin the heap in pieces: gigabytes more, and slower steps.
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, "128")
    if platform.libc_ver()[0] == "glibc":
        # By default each large tensor goes back to the kernel, and faulting it in again costs a fifth of a step.
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(mmap_threshold, 128 << 20)
        ctypes.CDLL(None).mallopt(trim_threshold, 1 << 30)
