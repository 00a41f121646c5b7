"""Which device to use, which dtype runs fastest on it, and how much memory it has."""

import ctypes
import gc
import os
import platform
import re
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import cache

import psutil
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from repotune.core.config.sections import Precision
from repotune.core.model import torch_private
from repotune.core.progress import log
from repotune.errors import ConfigError

_TIMED_SIZE = {"cpu": 512, "mps": 2048}  # a smaller product on a GPU would time its launch


def available_devices() -> list[str]:
    gpus = [f"cuda:{number}" for number, problem in enumerate(gpu_problems()) if problem is None]
    return [*gpus, *(["mps"] if torch.backends.mps.is_available() else []), "cpu"]


def gpu_problems() -> list[str | None]:
    """For each card that the driver counts: why this torch cannot use it, if it cannot."""
    count = torch.cuda.device_count()
    if count and not torch.cuda.is_available():
        return ["its driver is too old for this build of torch. Update the driver"] * count
    return [why_unusable(torch.cuda.get_device_capability(card), torch.cuda.get_arch_list()) for card in range(count)]


def why_unusable(capability: tuple[int, int], architectures: Sequence[str]) -> str | None:
    """A binary (`sm_80`) runs on later cards of its own generation, and PTX (`compute_80`) on all later ones."""
    built = [found.groups() for name in architectures if (found := re.match(r"(sm|compute)_(\d+)(\d)", name))]
    for kind, major, minor in built:
        if (int(major), int(minor)) <= capability and (kind == "compute" or int(major) == capability[0]):
            return None
    if not built:  # ROCm names its cards otherwise
        return None
    return (
        f"this build of torch has no code for compute capability {capability[0]}.{capability[1]}. Install one that has"
    )


def choose_device(name: str = "auto") -> torch.device:
    available = available_devices()
    wanted = next((device for device in available if name in ("auto", device, device.partition(":")[0])), None)
    problem = next(filter(None, gpu_problems()), None)
    if wanted is None:
        cause = f" A GPU was found, but {problem}." if problem else ""
        raise ConfigError(f"There is no device `{name}` here.{cause} Choose auto or one of: {', '.join(available)}.")
    if problem and name == "auto" and wanted == "cpu":
        _warn_once(f"The CPU is used. A GPU was found, but {problem}.")
    return torch.device(wanted)


@cache
def _warn_once(message: str) -> None:
    log.warning("%s", message)


def choose_dtype(device: torch.device, name: Precision = "auto") -> torch.dtype:
    """The float type to compute in."""
    dtype: torch.dtype = _fastest_dtype(device) if name in ("auto", "int8") else getattr(torch, name)
    return dtype


@cache
def _fastest_dtype(device: torch.device) -> torch.dtype:
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.get_device_capability(device) >= (8, 0) else torch.float16
    if device.type == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        # Asked rather than timed, so that a busy machine gives the same answer.
        return torch.bfloat16 if torch_private.cpu_has_bfloat16() else torch.float32
    try:
        wide, narrow = (
            matmul_rate(device, dtype, _TIMED_SIZE[device.type]) for dtype in (torch.float32, torch.bfloat16)
        )
    except (RuntimeError, TypeError):  # no bfloat16 on this device
        return torch.float32
    return torch.bfloat16 if narrow > 0.8 * wide else torch.float32  # half the memory decides a near tie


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
    if device.type == "cuda":  # the driver counts the blocks that torch has freed and kept as used
        return (
            torch.cuda.mem_get_info(device)[0]
            + torch.cuda.memory_reserved(device)
            - torch.cuda.memory_allocated(device)
        )
    if device.type == "mps":
        return torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory()
    return psutil.virtual_memory().available


def release_memory() -> None:
    """Between stages. A model in training is part of reference cycles, and a GPU keeps freed blocks to itself."""
    gc.collect()
    torch.cuda.empty_cache()
    if torch.backends.mps.is_available():
        torch.mps.empty_cache()


def is_out_of_memory(error: BaseException) -> bool:
    """Only CUDA has a class for it. MPS and the CPU raise a plain `RuntimeError`."""
    said = isinstance(error, RuntimeError) and re.search(
        "out of memory|can't allocate memory|Invalid buffer size", str(error)
    )
    return bool(said) or isinstance(error, torch.OutOfMemoryError | MemoryError)


def without_cudnn_attention() -> AbstractContextManager[object]:
    """It plans every new shape anew, which takes longer than attending, and hardly two of our shapes are alike."""
    return sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH])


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
