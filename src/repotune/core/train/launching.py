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
from repotune.core.train.devices import Devices, open_devices
from repotune.errors import RepotuneError, TrainingError

Stage = Callable[[Devices], object]
"""It must survive pickling: a function at the top of a module, or a `partial` of one."""


def run_on_devices(stage: Stage, device: str, count: int, strategy: Strategy, apart: bool = False) -> None:
    """From a process that torchrun has not started. One device needs no new process, unless it must run `apart`."""
    if count == 1 and not apart:
        stage(open_devices(device, strategy))
        return
    from torch.distributed.elastic.multiprocessing.api import SignalException
    from torch.distributed.elastic.multiprocessing.errors import ChildFailedError
    from torch.distributed.launcher.api import LaunchConfig, elastic_launch

    logging.getLogger("torch.distributed.elastic").setLevel(logging.CRITICAL)
    config = LaunchConfig(1, 1, count, rdzv_backend="c10d", rdzv_endpoint="127.0.0.1:0", local_addr="127.0.0.1")
    config.max_restarts, config.run_id = 0, str(os.getpid())
    with tempfile.TemporaryDirectory() as folder:
        job = (stage, device, strategy, os.getpid(), log.getEffectiveLevel())
        Path(folder, "job").write_bytes(pickle.dumps(job))
        try:
            elastic_launch(config, sys.executable)("-P", "-m", __name__, folder)
        except SignalException:
            raise KeyboardInterrupt from None
        except ChildFailedError as failure:
            for reported in Path(folder).glob("error-*"):
                raise pickle.loads(reported.read_bytes()) from None
            rank, first = failure.get_first_failure()
            cause = first.signal_name() if first.exitcode < 0 else f"exit code {first.exitcode}"
            raise TrainingError(
                f"Training process {rank} ended with {cause}. Run the same command again to resume from the last "
                "checkpoint. After a SIGKILL, check that memory did not run out."
            ) from None


@contextmanager
def joined(device: str, strategy: Strategy) -> Iterator[Devices]:
    """In a process that torchrun has started. Only the first one speaks."""
    devices = open_devices(device, strategy)
    if not devices.is_main:
        log.setLevel(logging.ERROR)
    yield devices
    devices.close()


def _work(folder: Path) -> None:
    import torch

    stage, device, strategy, parent, level = pickle.loads((folder / "job").read_bytes())
    processes.follow(parent)
    show_notes(level)
    threads = os.environ.setdefault("OMP_NUM_THREADS", str(max(1, processes.cores() // int(os.environ["WORLD_SIZE"]))))
    torch.set_num_threads(int(threads))
    try:
        with joined(device, strategy) as devices:
            stage(devices)
    except RepotuneError as error:
        (folder / f"error-{os.environ['RANK']}").write_bytes(pickle.dumps(error))
        os._exit(2)  # an orderly exit would wait for the others


if __name__ == "__main__":
    _work(Path(sys.argv[1]))
