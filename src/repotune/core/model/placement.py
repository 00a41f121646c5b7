"""The device that a model is served on. torch is imported only where a GPU may be had, or is asked for."""

import runpy
import shutil
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from repotune.core.extras import has_gpu_driver, require_full_install
from repotune.core.progress import log

if TYPE_CHECKING:
    import torch

Device: TypeAlias = "str | torch.device"

NO_CUDA_IN_TORCH = "this build of torch is for CPUs only. Install a CUDA build from https://pytorch.org/get-started"


def serving_device(asked: str) -> str:
    """On a Mac, `auto` means the CPU, where the kernel needs neither torch's memory nor its time to start."""
    if asked == "cpu" or (asked == "auto" and not _may_have_gpu()):
        return "cpu"
    require_full_install(f"The device `{asked}`")
    from repotune.core.model.device import choose_device

    return str(choose_device(asked))


def is_cpu(device: Device) -> bool:
    return str(device) == "cpu"


def takes_cpu_lengths(device: Device) -> bool:
    """Return whether prompts are kept short. A Mac's GPU counts as a CPU, which may well serve in its place."""
    return not str(device).startswith("cuda")


def release_torch_memory() -> None:
    """Free what torch keeps of a model that has gone, if this process has used torch at all."""
    if "torch" in sys.modules:
        from repotune.core.model.device import release_memory

        release_memory()


@cache
def _may_have_gpu() -> bool:
    spec = find_spec("torch")
    if spec is None or spec.origin is None or not has_gpu_driver():
        return False
    built_for = runpy.run_path(str(Path(spec.origin).with_name("version.py")))
    if built_for.get("cuda") or built_for.get("hip"):
        return True
    if shutil.which("nvidia-smi"):
        log.warning("The CPU is used. A GPU was found, but %s.", NO_CUDA_IN_TORCH)
    return False
