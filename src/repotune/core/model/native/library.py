"""Loading the compiled kernel, and packing matrices as it reads them. It is optional: torch can do all its work."""

import ctypes
import tomllib
from contextlib import suppress
from ctypes import c_void_p
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import torch
from torch.nn import functional

from repotune.core.model.config import ModelConfig

BLOCK = 32
"""Weights are quantised in runs of this many."""
BUILDS: dict[str, list[str]] = tomllib.loads(Path(__file__).with_name("builds.toml").read_text())


@cache
def usable_builds() -> dict[str, ctypes.CDLL]:
    """The builds that were compiled and that this processor can run, the fastest first."""
    try:
        flags = set(Path("/proc/cpuinfo").read_text().split())
    except OSError:
        return {}
    libraries = {}
    for name, needed in BUILDS.items():
        if flags.issuperset(needed) and (spec := find_spec(f"{__package__}._kernel_{name}")):
            with suppress(OSError):
                library = ctypes.CDLL(spec.origin)
                if hasattr(library, "kernel_attend"):  # a checkout may hold a build of older source
                    libraries[name] = library
    return libraries


def can_run(config: ModelConfig) -> bool:
    return bool(usable_builds()) and config.hidden % BLOCK == 0 and config.head_size % BLOCK == 0


def packed(library: ctypes.CDLL, matrix: torch.Tensor) -> torch.Tensor:
    """In 8 bits, as that build reads it, with zeros up to whole blocks of rows and columns."""
    rows, columns = map(whole_blocks, matrix.shape)
    blocks = torch.empty(rows, columns // BLOCK * (BLOCK + 2), dtype=torch.uint8)
    for start in range(0, rows, 4096):  # a slice at a time, so that no float32 copy of the head is ever whole
        part = padded(matrix[start : start + 4096]).float().contiguous()
        target = c_void_p(blocks[start].data_ptr())
        library.kernel_pack(c_void_p(part.data_ptr()), len(part), columns, target, torch.get_num_threads())
    return blocks


def whole_blocks(size: int) -> int:
    return -(-size // BLOCK) * BLOCK


def padded(matrix: torch.Tensor) -> torch.Tensor:
    padding = (0, -matrix.shape[1] % BLOCK, 0, -len(matrix) % BLOCK)
    return functional.pad(matrix, padding) if any(padding) else matrix
