"""How many threads the kernel takes, and on which processors: one for each performance core that it may use."""

import ctypes
import os
import struct
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

_ROOT = Path("/")
_THREADS_VARIABLE = "OMP_NUM_THREADS"  # torch and most other libraries go by it too
_MAX_THREADS = 256  # as in threads.h
_FAST_SHARE = 0.7  # of the fastest core's capacity; ARM's efficiency cores have half at most

_WINDOWS_CPU_SET = struct.Struct("<I8xHBBxxB")  # its size, group, processor, core and efficiency class


def thread_count() -> int:
    asked = os.environ.get(_THREADS_VARIABLE, "").partition(",")[0].strip()
    count = int(asked) if asked.isdecimal() and int(asked) else _own_thread_count()
    return min(count, _MAX_THREADS)


def fast_cpus() -> list[int]:
    """Return the processors of the performance cores. There are none on a Mac, where no thread can choose."""
    return sorted(_core_of_each_fast_cpu())


@cache
def _own_thread_count() -> int:
    cores = _core_of_each_fast_cpu()
    if sys.platform == "darwin":
        count = _mac_performance_cores()
    else:
        # A small virtual machine has the two halves of one core, and the second does add something.
        count = max(len(set(cores.values())), min(2, len(cores)))
    count = count or psutil.cpu_count(logical=False) or 1
    return max(1, int(min([count, *_container_limits()])))


@cache
def _core_of_each_fast_cpu() -> dict[int, object]:
    if sys.platform == "win32":
        return fast_cores_of_windows(_windows_cpu_sets())
    if sys.platform == "darwin":
        return {}
    allowed = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set()
    # Intel lists its efficiency cores, and ARM gives each core a capacity.
    fast = allowed - _listed_cpus(_read("sys/devices/cpu_atom/cpus")) or allowed
    capacities = {cpu: int(_read(f"sys/devices/system/cpu/cpu{cpu}/cpu_capacity") or 0) for cpu in fast}
    least_capacity = _FAST_SHARE * max(capacities.values(), default=0)
    return {
        cpu: _read(f"sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list") or cpu
        for cpu in fast
        if capacities[cpu] >= least_capacity
    }


def _listed_cpus(ranges: str) -> set[int]:
    """Return the numbers in a list such as `0-3,8`."""
    cpus: set[int] = set()
    for part in filter(None, ranges.split(",")):
        first, _, last = part.partition("-")
        cpus.update(range(int(first), int(last or first) + 1))
    return cpus


def _container_limits() -> list[float]:
    """Return the cores' worth of time that this process's control group allows, and each group above it."""
    quotas = [(_read("sys/fs/cgroup/cpu/cpu.cfs_quota_us"), _read("sys/fs/cgroup/cpu/cpu.cfs_period_us"))]
    own_group = next((line[3:] for line in _read("proc/self/cgroup").splitlines() if line.startswith("0::")), "/")
    for group in (Path(own_group), *Path(own_group).parents):
        quota, _, period = _read(f"sys/fs/cgroup{group}/cpu.max").partition(" ")
        quotas.append((quota, period))
    return [int(quota) / int(period) for quota, period in quotas if quota.isdecimal() and period.isdecimal()]


def _read(path: str) -> str:
    with suppress(OSError):
        return (_ROOT / path).read_text("utf-8", "replace").strip()
    return ""


def _mac_performance_cores() -> int:
    """Return 0 for a Mac that has only one kind of core."""
    count = ctypes.c_int32(0)
    size = ctypes.c_size_t(ctypes.sizeof(count))
    name = b"hw.perflevel0.physicalcpu"
    ctypes.CDLL(None).sysctlbyname(name, ctypes.byref(count), ctypes.byref(size), None, ctypes.c_size_t(0))
    return count.value


def _windows_cpu_sets() -> bytes:
    ask = ctypes.CDLL("kernel32").GetSystemCpuSetInformation
    size = ctypes.c_uint32(0)
    ask(None, 0, ctypes.byref(size), None, 0)
    records = ctypes.create_string_buffer(size.value)
    return records.raw if ask(records, size, ctypes.byref(size), None, 0) else b""


def fast_cores_of_windows(records: bytes) -> dict[int, object]:
    """Read a list of `SYSTEM_CPU_SET_INFORMATION`. A process starts in the first group of processors."""
    cores = {}
    classes = {}
    while records:
        size, group, cpu, core, efficiency_class = _WINDOWS_CPU_SET.unpack_from(records)
        records = records[size:]
        if group == 0:
            cores[cpu] = core
            classes[cpu] = efficiency_class
    return {cpu: core for cpu, core in cores.items() if classes[cpu] == max(classes.values())}
