"""What `doctor` says of a machine as a server. This needs no torch, so the light install says it too."""

import platform
from importlib.metadata import version
from typing import Any

from repotune.core.model.native.cores import thread_count
from repotune.core.model.native.library import processor_name, usable_builds, why_no_kernel
from repotune.core.model.placement import serving_device
from repotune.core.runs.default_base import default_base


def examine_for_serving(device_name: str, choose_base: bool) -> dict[str, Any]:
    choice = default_base(serving_device(device_name), choose_base)
    return {
        "versions": {"python": platform.python_version(), "repotune": version("repotune")},
        "system": f"{platform.platform()}, {processor_name()}",
        "cpu_kernel": next(iter(usable_builds()), None),
        "why_no_cpu_kernel": why_no_kernel(),
        "cpu_kernel_is_threaded": bool(usable_builds()),
        "cpu_kernel_threads": thread_count(),
        "default_base": choice.base,
        "why_default_base": choice.reason,
    }
