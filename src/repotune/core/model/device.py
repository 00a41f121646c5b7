"""Which device to use, which dtype runs fastest on it, and how much memory it has."""

import ctypes
import gc
import os
import platform
import re
import shutil
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import cache

import psutil
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from repotune.core.config.sections import Precision
from repotune.core.model import torch_private
from repotune.core.model.placement import NO_CUDA_IN_TORCH
from repotune.core.progress import log
from repotune.errors import ConfigError

_TIMED_MATRIX_SIZE = {"cpu": 512, "mps": 2048}  # a smaller product on a GPU would time its launch
_TIMED_PRODUCTS = 5
_NEAR_TIE = 0.8  # bfloat16 wins at this share of float32's speed, since it takes half the memory
_FIRST_BFLOAT16_CAPABILITY = (8, 0)
_OUT_OF_MEMORY_MESSAGE = re.compile("out of memory|can't allocate memory|Invalid buffer size")

_ONEDNN_CACHED_PRODUCTS = 128
_M_TRIM_THRESHOLD = -1  # from glibc's malloc.h
_M_MMAP_THRESHOLD = -3
_TRIM_THRESHOLD_BYTES = 1 << 30
_MMAP_THRESHOLD_BYTES = 128 << 20


def available_devices() -> list[str]:
    """Return the names of the usable devices, the fastest kind first."""
    names = [f"cuda:{number}" for number, problem in enumerate(gpu_problems()) if problem is None]
    if torch.backends.mps.is_available():
        names.append("mps")
    return [*names, "cpu"]


def gpu_problems() -> list[str | None]:
    """Return, for each card that the driver counts, the reason why torch cannot use it, or None if it can."""
    count = torch.cuda.device_count()
    if not count and not torch.backends.cuda.is_built() and shutil.which("nvidia-smi"):  # as with PyPI's for Windows
        return [NO_CUDA_IN_TORCH]
    if count and not torch.cuda.is_available():
        return ["its driver is too old for this build of torch. Update the driver"] * count
    return [why_unusable(torch.cuda.get_device_capability(card), torch.cuda.get_arch_list()) for card in range(count)]


def why_unusable(capability: tuple[int, int], architectures: Sequence[str]) -> str | None:
    """Return the reason why a torch that was built for these architectures cannot use a card, or None if it can."""
    matches = [re.match(r"(sm|compute)_(\d+)(\d)", name) for name in architectures]
    targets = [match.groups() for match in matches if match]
    if not targets:  # ROCm names its cards otherwise
        return None
    card_major, card_minor = capability
    for kind, major, minor in targets:
        # A binary (`sm_80`) runs on later cards of its own generation, and PTX (`compute_80`) on all later ones.
        new_enough = (int(major), int(minor)) <= capability
        if new_enough and (kind == "compute" or int(major) == card_major):
            return None
    return f"this build of torch has no code for compute capability {card_major}.{card_minor}. Install one that has"


def choose_device(name: str = "auto") -> torch.device:
    available = available_devices()
    matching = [device for device in available if name in ("auto", device, device.partition(":")[0])]
    problem = next(filter(None, gpu_problems()), None)
    if not matching:
        cause = f" A GPU was found, but {problem}." if problem else ""
        raise ConfigError(f"There is no device `{name}` here.{cause} Choose auto or one of: {', '.join(available)}.")
    if problem and name == "auto" and matching[0] == "cpu":
        _warn_once(f"The CPU is used. A GPU was found, but {problem}.")
    return torch.device(matching[0])


@cache
def _warn_once(message: str) -> None:
    log.warning("%s", message)


def choose_dtype(device: torch.device, name: Precision = "auto") -> torch.dtype:
    """Return the float type to compute in."""
    dtype: torch.dtype = _fastest_dtype(device) if name in ("auto", "int8", "int4") else getattr(torch, name)
    return dtype


@cache
def _fastest_dtype(device: torch.device) -> torch.dtype:
    if device.type == "cuda":
        has_bfloat16 = torch.cuda.get_device_capability(device) >= _FIRST_BFLOAT16_CAPABILITY
        return torch.bfloat16 if has_bfloat16 else torch.float16
    if device.type == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        # The processor is asked rather than timed, so that a busy machine gives the same answer.
        return torch.bfloat16 if torch_private.cpu_has_bfloat16() else torch.float32
    size = _TIMED_MATRIX_SIZE[device.type]
    try:
        float32_rate = matmul_rate(device, torch.float32, size)
        bfloat16_rate = matmul_rate(device, torch.bfloat16, size)
    except (RuntimeError, TypeError):  # no bfloat16 on this device
        return torch.float32
    return torch.bfloat16 if bfloat16_rate > _NEAR_TIE * float32_rate else torch.float32


def matmul_rate(device: torch.device, dtype: torch.dtype, size: int = 1024) -> float:
    """Return the floating-point operations a second in a product of square matrices."""
    matrix = torch.ones(size, size, device=device, dtype=dtype)
    seconds = []
    for _ in range(_TIMED_PRODUCTS):
        started = time.perf_counter()
        (matrix @ matrix)[0, 0].item()
        seconds.append(time.perf_counter() - started)
    return 2 * size**3 / min(seconds)


def free_memory(device: torch.device) -> int:
    """Return the bytes that new tensors can take on the device."""
    if device.type == "cuda":
        driver_free_bytes, _ = torch.cuda.mem_get_info(device)
        # torch keeps the blocks that it has freed, and the driver counts those as used.
        cached_bytes = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return driver_free_bytes + cached_bytes
    if device.type == "mps":
        return torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory()
    return psutil.virtual_memory().available


def release_memory() -> None:
    """Free the memory that a finished stage has left behind.

    A model in training is part of reference cycles, and torch keeps a GPU's freed blocks to itself.
    """
    gc.collect()
    torch.cuda.empty_cache()
    if torch.backends.mps.is_available():
        torch.mps.empty_cache()


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, torch.OutOfMemoryError | MemoryError):
        return True
    # Only CUDA has a class for this error. MPS and the CPU raise a plain one.
    return isinstance(error, RuntimeError) and _OUT_OF_MEMORY_MESSAGE.search(str(error)) is not None


def without_cudnn_attention() -> AbstractContextManager[object]:
    """Return a context in which attention does not use cuDNN.

    cuDNN makes a plan for every new shape, which takes longer than attending, and our shapes rarely repeat.
    """
    return sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH])


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def tune_cpu_memory() -> None:
    """Tune the allocators for training, where every pack has new shapes. Call this before the first matrix product."""
    # oneDNN keeps a thousand compiled products, which pin the heap in pieces: gigabytes more, and slower steps.
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, str(_ONEDNN_CACHED_PRODUCTS))
    if platform.libc_ver()[0] == "glibc":
        # By default each large tensor goes back to the kernel, and faulting it in again costs a fifth of a step.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, _MMAP_THRESHOLD_BYTES)
        libc.mallopt(_M_TRIM_THRESHOLD, _TRIM_THRESHOLD_BYTES)
