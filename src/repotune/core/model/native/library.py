"""Finding and loading the compiled kernel. Where torch is installed, it can do all of the kernel's work."""

import ctypes
import os
import platform
import tomllib
from ctypes import c_char_p, c_int32, c_void_p
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from repotune.core.model.config import ModelConfig
from repotune.core.model.native.cores import fast_cpus, thread_count

BLOCK = 32
"""The number of weights that are quantised together, with one scale."""
BUILDS: dict[str, dict[str, Any]] = tomllib.loads(Path(__file__).with_name("builds.toml").read_text("utf-8"))

_BUILD_VARIABLE = "REPOTUNE_KERNEL"  # names the only build to try
_COMPILE_HINT = "Install repotune again, with `--verbose` to see what the compiler says"


class Team(ctypes.Structure):
    """The `Team` of threads.h."""

    _fields_ = (("threads", c_int32), ("fork", c_void_p))


def own_team() -> Any:
    """Return the argument that has a call run on the kernel's own threads."""
    return ctypes.byref(Team(thread_count()))


@cache
def _opened_builds() -> dict[str, ctypes.CDLL | str]:
    """Return the builds that this processor can run, fastest first, each as a library or as the reason it has none."""
    probe = _open("probe")
    if isinstance(probe, str):
        return {"probe": probe}
    only_build = os.environ.get(_BUILD_VARIABLE)
    names = [name for name in BUILDS if name == only_build or not only_build]
    return {name: _open_build(name) for name in names if _has_features(probe, BUILDS[name]["needs"])}


def _has_features(probe: ctypes.CDLL, features: list[str]) -> bool:
    return all(probe.probe_has(feature.encode()) for feature in features)


def _open_build(name: str) -> ctypes.CDLL | str:
    library = _open(name)
    if not isinstance(library, str):
        cpus = fast_cpus()
        library.kernel_keep_to((c_int32 * len(cpus))(*cpus), len(cpus))
    return library


def _open(name: str) -> ctypes.CDLL | str:
    spec = find_spec(f"{__package__}._kernel_{name}")
    if spec is None:
        return f"it was not compiled when repotune was installed. {_COMPILE_HINT}"
    try:
        return ctypes.CDLL(spec.origin)
    except OSError as error:
        return f"it cannot be loaded ({error}). {_COMPILE_HINT}"


def usable_builds() -> dict[str, ctypes.CDLL]:
    return {name: library for name, library in _opened_builds().items() if not isinstance(library, str)}


def fastest_build() -> str:
    return next(iter(usable_builds()))


def why_no_kernel() -> str | None:
    if usable_builds():
        return None
    reasons = list(_opened_builds().values())
    if reasons:
        return str(reasons[-1])
    only_build = os.environ.get(_BUILD_VARIABLE)
    if only_build:
        return f"{_BUILD_VARIABLE} is {only_build}, and this processor runs no such build"
    return "this processor has neither AVX2 nor ARM's dot-product instructions"


def can_run(config: ModelConfig) -> bool:
    return bool(usable_builds()) and config.hidden % BLOCK == 0 and config.head_size % BLOCK == 0


def processor_name() -> str:
    probe = _open("probe")
    if isinstance(probe, str):
        return platform.machine()
    probe.probe_name.restype = c_char_p
    return str(probe.probe_name().decode("ascii", "replace")).strip() or platform.machine()
