"""The kernel's own threads: how many there are, where they run, and that they rest."""

import os
import struct
import subprocess
import sys

import pytest
import tiny
import torch

from repotune.core.model import torch_private
from repotune.core.model.native import cores
from repotune.core.model.native.library import usable_builds

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these describe Linux")

CPU = "sys/devices/system/cpu/cpu"
INTEL = {
    "sys/devices/cpu_atom/cpus": "12-15,16-19\n",
    **{f"{CPU}{cpu}/topology/thread_siblings_list": f"{cpu & ~1}-{cpu | 1}\n" for cpu in range(12)},
}
ARM = {f"{CPU}{cpu}/cpu_capacity": f"{capacity}\n" for cpu, capacity in enumerate([380] * 4 + [870] * 3 + [1024])}
POD = {"proc/self/cgroup": "0::/pod/app\n", "sys/fs/cgroup/pod/app/cpu.max": "max 100000\n"}
OLD_GROUP = {"sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000\n"}


@pytest.fixture
def machine(tmp_path, monkeypatch):
    def make(files, allowed):
        monkeypatch.delenv("OMP_NUM_THREADS")
        monkeypatch.setattr(cores, "_ROOT", tiny.write_files(tmp_path, files))
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(allowed))
        for name in ("_own_thread_count", "_core_of_each_fast_cpu"):
            monkeypatch.setattr(cores, name, getattr(cores, name).__wrapped__)

    return make


@pytest.mark.parametrize(
    ("files", "allowed", "threads", "cpus"),
    [
        ({}, range(4), 4, range(4)),
        (INTEL, range(20), 6, range(12)),
        (INTEL, range(2), 2, range(2)),
        (INTEL, range(12, 16), 4, range(12, 16)),
        (ARM, range(8), 4, range(4, 8)),
        (POD, range(64), 64, range(64)),
        (POD | {"sys/fs/cgroup/pod/cpu.max": "350000 100000\n"}, range(64), 3, range(64)),
        ({"sys/fs/cgroup/cpu.max": "50000 100000\n"}, range(8), 1, range(8)),
        (OLD_GROUP | {"sys/fs/cgroup/cpu/cpu.cfs_quota_us": "200000\n"}, range(8), 2, range(8)),
        (OLD_GROUP | {"sys/fs/cgroup/cpu/cpu.cfs_quota_us": "-1\n"}, range(8), 8, range(8)),
    ],
)
def test_there_is_a_thread_for_each_performance_core_that_may_be_used(machine, files, allowed, threads, cpus):
    machine(files, allowed)
    assert (cores.thread_count(), cores.fast_cpus()) == (threads, list(cpus))


@pytest.mark.parametrize(("asked", "threads"), [("7", 7), ("3,1", 3), ("0", 4), ("many", 4), ("9999", 256)])
def test_the_usual_variable_sets_their_number(machine, monkeypatch, asked, threads):
    machine({}, range(4))
    monkeypatch.setenv("OMP_NUM_THREADS", asked)
    assert cores.thread_count() == threads


def test_windows_has_its_performance_cores_in_the_highest_class():
    cpus = [(0, 0, 0, 1), (0, 1, 0, 1), (0, 2, 2, 1), (0, 3, 3, 0), (1, 0, 0, 1)]
    records = [
        struct.pack("<IIIHBBBBB13x", 32, 0, 256, group, cpu, core, 0, 0, kind) for group, cpu, core, kind in cpus
    ]
    assert cores.fast_cores_of_windows(b"".join(records)) == {0: 0, 1: 0, 2: 2}


HELPERS = """
import os, time
from repotune.core.model.decoders.protocol import Feed
from repotune.core.model.loading import build_decoder
from repotune.core.model.native import library
from repotune.core.model.shapes import SHAPES, SMOLLM

def step():
    return decoder.forward([Feed(decoder.new_cache(64), [1] * 50, 1)])[0].tobytes()

def wakeups(thread):
    return [line for line in open(f"/proc/self/task/{thread}/status") if "ctxt_switches" in line or "State" in line]

cpu = min(os.sched_getaffinity(0))
library.fast_cpus = lambda: [cpu]
before = set(os.listdir("/proc/self/task"))
shape = SHAPES[SMOLLM].cut_down(2, 64)
decoder = build_decoder(shape.config, shape.random_weights(), "cpu", "auto")
expected = step()
helpers = set(os.listdir("/proc/self/task")) - before
assert len(helpers) == 2
while any("sleeping" not in wakeups(helper)[0] for helper in helpers):
    time.sleep(0.1)
assert all(os.sched_getaffinity(int(helper)) == {cpu} for helper in helpers)
asleep = list(map(wakeups, helpers))
time.sleep(0.3)
assert list(map(wakeups, helpers)) == asleep
if os.fork() == 0:
    os._exit(step() != expected)
assert os.wait()[1] == 0
"""


@pytest.mark.skipif(not usable_builds(), reason="needs the kernel")
def test_the_helpers_keep_to_their_cores_sleep_when_idle_and_survive_a_fork():
    environment = os.environ | {"OMP_NUM_THREADS": "3"}
    done = subprocess.run([sys.executable, "-c", HELPERS], env=environment, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr


@pytest.mark.skipif("OpenMP" not in torch.__config__.parallel_info(), reason="this torch has other threads")
def test_training_finds_the_threads_of_torch():
    assert torch_private.thread_fork()
