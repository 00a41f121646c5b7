"""The base for a user who names none: the largest that keeps up on this machine. It is chosen once."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import torch
from pydantic import BaseModel

from repotune.core.migrations import formats
from repotune.core.model.device import release_memory
from repotune.core.model.line_timing import seconds_for_a_line
from repotune.core.model.shapes import SHAPES, SMOLLM, Shape
from repotune.core.progress import log
from repotune.core.runs.remembered import recall, remember

MAX_WAIT_SECONDS = 0.6
"""The longest mean wait for the first suggestion on a new line."""

_SHARE_OF_WAIT = 2 / 3  # the rest is left for the search, and for the user's other programs
_BYTES_PER_PARAMETER = 2.5  # 16-bit weights, with caches or activations
_SHARE_OF_MAIN_MEMORY = 0.5
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


class BaseChoice(BaseModel):
    base: str
    reason: str


def default_base(device: torch.device, choose_again: bool = False) -> BaseChoice:
    """Return the choice for this kind of device, and make it if there is none yet."""
    key = _hardware(device)
    choice = None if choose_again else recall(formats.DEFAULT_BASE, BaseChoice, key)
    if choice is None:
        log.info("Timing this machine, to choose a base.")
        with ThreadPoolExecutor(1) as timer:  # a thread that ends takes its OpenMP threads along
            choice = timer.submit(_choose, device).result()
        release_memory()
        remember(formats.DEFAULT_BASE, key, choice)
        log.info(
            "The default base is %s. %s It stays so until `repotune doctor --choose-base`, and --base names another.",
            choice.base,
            choice.reason,
        )
    return choice


def _choose(device: torch.device) -> BaseChoice:
    """Go up from the smallest base, which is taken however slow it is."""
    limit = f"The limit is {MAX_WAIT_SECONDS * _SHARE_OF_WAIT:.1f} s."
    base = SMOLLM
    merit = "It is the smallest."
    for name, shape in list(SHAPES.items())[1:]:
        needed, room = _memory(shape, device)
        if needed > room:
            lack = f"{name} would need {needed / 1e9:.1f} GB, and may have {room / 1e9:.1f}."
            return BaseChoice(base=base, reason=f"{merit} {lack}")
        seconds = seconds_for_a_line(shape, device)
        if seconds > MAX_WAIT_SECONDS * _SHARE_OF_WAIT:
            return BaseChoice(base=base, reason=f"{merit} {name} would take {seconds:.2f} s for a new line. {limit}")
        base = name
        merit = f"It should answer a new line in {seconds:.2f} s."
    return BaseChoice(base=base, reason=f"{merit} It is the largest on the list.")


def _memory(shape: Shape, device: torch.device) -> tuple[float, float]:
    """Return the bytes that a base needs, and those that it may have. What is free just now does not count."""
    needed = shape.parameters * _BYTES_PER_PARAMETER
    if device.type == "cuda":
        return needed, torch.cuda.get_device_properties(device).total_memory
    return needed, _main_memory() * _SHARE_OF_MAIN_MEMORY


def _main_memory() -> int:
    total: int = psutil.virtual_memory().total
    with suppress(OSError, ValueError):  # outside a container there is no such file, or it says "max"
        return min(total, int(_CONTAINER_LIMIT.read_bytes()))
    return total


def _hardware(device: torch.device) -> str:
    """Machines can share a home folder, and a host's name can change with its network."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"{device.type} of {torch.cpu.get_capabilities().get('cpu_name')}"
