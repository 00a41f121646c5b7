"""Running one stage in a process for each device, by way of torchrun's launcher."""

import logging
import os
import pickle
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from repotune.core import processes
from repotune.core.config.sections import Strategy
from repotune.core.progress import log, show_notes
from repotune.core.train.devices import Devices, launched_count, open_devices
from repotune.errors import RepotuneError, TrainingError

Stage = Callable[[Devices], object]
"""The work of each process. It is pickled, so it must be a function at the top of a module, or a `partial` of one."""


def run_on_devices(stage: Stage, device: str, count: int, strategy: Strategy, apart: bool = False) -> None:
    """Run the stage on each of `count` devices. The caller must not itself have been started by torchrun.

    A single device uses the caller's process, unless the stage must run `apart`.
    """
    if count == 1 and not apart:
        stage(open_devices(device, strategy))
    else:
        _launch(stage, device, count, strategy)


def _launch(stage: Stage, device: str, count: int, strategy: Strategy) -> None:
    from torch.distributed.elastic.multiprocessing.api import SignalException
    from torch.distributed.elastic.multiprocessing.errors import ChildFailedError
    from torch.distributed.launcher.api import LaunchConfig, elastic_launch

    logging.getLogger("torch.distributed.elastic").setLevel(logging.CRITICAL)
    config = LaunchConfig(
        min_nodes=1,
        max_nodes=1,
        nproc_per_node=count,
        run_id=str(os.getpid()),
        rdzv_backend="c10d",
        rdzv_endpoint="127.0.0.1:0",
        local_addr="127.0.0.1",
        max_restarts=0,
    )
    with tempfile.TemporaryDirectory() as folder:
        job = (stage, device, strategy, os.getpid(), log.getEffectiveLevel())
        Path(folder, "job").write_bytes(pickle.dumps(job))
        try:
            elastic_launch(config, sys.executable)("-P", "-m", __name__, folder)
        except SignalException:
            raise KeyboardInterrupt from None
        except ChildFailedError as failure:
            for error_file in Path(folder).glob("error-*"):
                raise pickle.loads(error_file.read_bytes()) from None
            rank, process = failure.get_first_failure()
            cause = process.signal_name() if process.exitcode < 0 else f"exit code {process.exitcode}"
            raise TrainingError(
                f"Training process {rank} ended with {cause}. Run the same command again to resume from the last "
                "checkpoint. After a SIGKILL, check that memory did not run out."
            ) from None


@contextmanager
def joined(device: str, strategy: Strategy) -> Iterator[Devices]:
    """Join the other processes that torchrun has started. All but the main one log only errors."""
    devices = open_devices(device, strategy)
    if not devices.is_main:
        log.setLevel(logging.ERROR)
    yield devices
    devices.close()


def _run_worker(folder: Path) -> None:
    import torch

    stage, device, strategy, parent_pid, log_level = pickle.loads((folder / "job").read_bytes())
    processes.follow(parent_pid)
    show_notes(log_level)
    cores_per_process = max(1, processes.cores() // launched_count())
    threads = os.environ.setdefault("OMP_NUM_THREADS", str(cores_per_process))
    torch.set_num_threads(int(threads))
    try:
        with joined(device, strategy) as devices:
            stage(devices)
    except RepotuneError as error:
        (folder / f"error-{os.environ['RANK']}").write_bytes(pickle.dumps(error))
        os._exit(2)  # an orderly exit would wait for the others


if __name__ == "__main__":
    _run_worker(Path(sys.argv[1]))
