"""The base for a user who names none: the largest that keeps up on this machine. It is chosen once."""

from contextlib import suppress
from pathlib import Path

import psutil
from pydantic import BaseModel

from repotune.core.config.sections import Precision
from repotune.core.migrations import formats
from repotune.core.model.line_timing import seconds_for_a_line
from repotune.core.model.native.library import can_run, processor_name
from repotune.core.model.placement import is_cpu, release_torch_memory
from repotune.core.model.shapes import SHAPES, SMOLLM, Shape
from repotune.core.progress import bar, log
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
    precision: Precision = "auto"
    """The precision in which the base keeps up, when it is served without a run."""


def default_base(device: str, choose_again: bool = False) -> BaseChoice:
    """Return the choice for this kind of device, and make it if there is none yet."""
    key = _hardware(device)
    choice = None if choose_again else recall(formats.DEFAULT_BASE, BaseChoice, key)
    if choice is None:
        log.info("Timing this machine, to choose a base.")
        with bar("Timing", None):
            choice = _choose(device)
        release_torch_memory()
        remember(formats.DEFAULT_BASE, key, choice)
        log.info(
            "The default base is %s. %s It stays so until `repotune doctor --choose-base`, and --base names another.",
            choice.base,
            choice.reason,
        )
    return choice


def default_precision(name: str, device: str, asked: Precision) -> Precision:
    """Return the precision to serve a model in. It is the one that is asked for, unless that leaves it open."""
    choice = recall(formats.DEFAULT_BASE, BaseChoice, _hardware(device)) if asked == "auto" and name in SHAPES else None
    return choice.precision if choice and choice.base == name else asked


def _choose(device: str) -> BaseChoice:
    """Go up from the smallest base, which is taken however slow it is. A larger one in four bits beats it in eight."""
    max_seconds = MAX_WAIT_SECONDS * _SHARE_OF_WAIT
    choice = BaseChoice(base=SMOLLM, reason="It is the smallest.")
    for name, shape in list(SHAPES.items())[1:]:
        needed, room = _memory(shape, device)
        if needed > room:
            return _and(choice, f"{name} would need {needed / 1e9:.1f} GB, and may have {room / 1e9:.1f}.")
        seconds = seconds_for_a_line(shape, device)
        precision: Precision = "auto"
        if max_seconds < seconds < 2 * max_seconds and is_cpu(device) and can_run(shape.config):
            precision = "int4"
            seconds = min(seconds, seconds_for_a_line(shape, device, precision))
        if seconds > max_seconds:
            return _and(choice, f"{name} would take {seconds:.2f} s for a new line. The limit is {max_seconds:.1f} s.")
        in_four_bits = ", with weights of four bits" if precision == "int4" else ""
        merit = f"It should answer a new line in {seconds:.2f} s{in_four_bits}."
        choice = BaseChoice(base=name, reason=merit, precision=precision)
    return _and(choice, "It is the largest on the list.")


def _and(choice: BaseChoice, further_reason: str) -> BaseChoice:
    return choice.model_copy(update={"reason": f"{choice.reason} {further_reason}"})


def _memory(shape: Shape, device: str) -> tuple[float, float]:
    """Return the bytes that a base needs, and those that it may have. What is free just now does not count."""
    needed = shape.parameters * _BYTES_PER_PARAMETER
    if device.startswith("cuda"):
        import torch

        return needed, torch.cuda.get_device_properties(device).total_memory
    return needed, _main_memory() * _SHARE_OF_MAIN_MEMORY


def _main_memory() -> int:
    total: int = psutil.virtual_memory().total
    with suppress(OSError, ValueError):  # outside a container there is no such file, or it says "max"
        return min(total, int(_CONTAINER_LIMIT.read_bytes()))
    return total


def _hardware(device: str) -> str:
    """Machines can share a home folder, and a host's name can change with its network."""
    if device.startswith("cuda"):
        import torch

        return torch.cuda.get_device_name(device)
    return f"{device} of {processor_name()}"
