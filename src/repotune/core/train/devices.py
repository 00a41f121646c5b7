"""The devices that share a training run: one alone, or a process each through Accelerate."""

import math
import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from datetime import timedelta
from typing import Any, TypeVar

import torch

from repotune.core.config.sections import Strategy
from repotune.core.extras import require
from repotune.core.model.device import choose_device, gpu_problems
from repotune.errors import ConfigError

T = TypeVar("T")

_TIMEOUT = timedelta(hours=6)  # the others wait while the first process scans a repository or downloads a base


def launched_count() -> int:
    """Return the number of processes that torchrun has started, over all nodes."""
    return int(os.environ.get("WORLD_SIZE", 1))


def is_first_launched() -> bool:
    return int(os.environ.get("RANK", 0)) == 0


def check_devices(name: str, count: int, strategy: Strategy) -> None:
    device = choose_device(name)
    if count == 1 and launched_count() == 1:
        return
    if device.type == "mps":
        raise ConfigError("A Mac has one GPU. Set `devices` to 1.")
    if device.type == "cuda" and launched_count() == 1:
        num_gpus = gpu_problems().count(None)
        if count > num_gpus:
            raise ConfigError(f"`devices` is {count}, and this machine has {num_gpus} GPUs. Lower it, or use torchrun.")
    if ":" in name:
        raise ConfigError(f"{name} is one device. Choose several with CUDA_VISIBLE_DEVICES, and `device: cuda`.")
    if strategy == "deepspeed":
        require("deepspeed", "deepspeed", "The deepspeed strategy")


def open_devices(name: str, strategy: Strategy) -> "Devices":
    device = choose_device(name)
    if launched_count() == 1:
        return Devices(device)
    return _AcceleratedDevices(device, strategy)


class Devices:
    """The device of a single process. With several processes, all must call every method but `share` together."""

    rank = 0
    count = 1
    strategy = "single"

    def __init__(self, device: torch.device) -> None:
        self.device = device

    @property
    def is_main(self) -> bool:
        return self.rank == 0

    def share(self, pieces: Sequence[T], filler: T) -> list[T]:
        """Return this process's pieces, padded with the weightless `filler` so that every process has as many."""
        own_pieces = list(pieces[self.rank :: self.count])
        pieces_per_process = math.ceil(len(pieces) / self.count)
        return own_pieces + [filler] * (pieces_per_process - len(own_pieces))

    def prepare(self, module: torch.nn.Module, optimizers: list[torch.optim.Optimizer], clip: float) -> torch.nn.Module:
        return module.to(self.device)

    def accumulating(self, module: torch.nn.Module, last: bool) -> AbstractContextManager[Any]:
        """Return the context for one piece's forward and backward pass. `last` marks the step's last piece."""
        return nullcontext()

    def backward(self, loss: torch.Tensor) -> None:
        loss.backward()

    def total(self, *values: float) -> list[float]:
        """Return each value's sum over the processes."""
        return list(values)

    def gather(self, value: T) -> list[T]:
        """Return every process's value, in the order of their ranks."""
        return [value]

    def from_main(self, value: T) -> T:
        return self.gather(value)[0]

    def close(self) -> None:
        pass


class _AcceleratedDevices(Devices):
    def __init__(self, device: torch.device, strategy: Strategy) -> None:
        self.strategy = "ddp" if strategy == "auto" else strategy
        self._accelerator = _open_accelerator(device, strategy)
        super().__init__(torch.device("cpu") if device.type == "cpu" else self._accelerator.device)
        self.rank = self._accelerator.process_index
        self.count = self._accelerator.num_processes

    def prepare(self, module: torch.nn.Module, optimizers: list[torch.optim.Optimizer], clip: float) -> torch.nn.Module:
        if self.strategy == "deepspeed":
            settings = {"train_micro_batch_size_per_gpu": 1, "gradient_clipping": clip}
            self._accelerator.state.deepspeed_plugin.deepspeed_config.update(settings)
        # The optimisers are pointed at the sharded parameters in place, so their wrappers are not needed.
        prepared: torch.nn.Module = self._accelerator.prepare(module, *optimizers)[0]
        return prepared

    def accumulating(self, module: torch.nn.Module, last: bool) -> AbstractContextManager[Any]:
        self._accelerator.sync_gradients = last
        # Only DDP waits for the last piece. FSDP would have to hold whole gradients, which it exists to avoid.
        if self.strategy == "ddp" and not last:
            without_sync: AbstractContextManager[Any] = self._accelerator.no_sync(module)
            return without_sync
        return nullcontext()

    def backward(self, loss: torch.Tensor) -> None:
        self._accelerator.backward(loss * self.count)  # gradients are averaged over the processes

    def total(self, *values: float) -> list[float]:
        own_values = torch.tensor(values, dtype=torch.float64, device=self.device)
        return list(self._accelerator.reduce(own_values, "sum").tolist())

    def gather(self, value: T) -> list[T]:
        from accelerate.utils import gather_object

        return list(gather_object([value]))

    def close(self) -> None:
        self._accelerator.end_training()


def _open_accelerator(device: torch.device, strategy: Strategy) -> Any:
    import accelerate
    from accelerate.utils import DeepSpeedPlugin, FullyShardedDataParallelPlugin

    on_cpu = device.type == "cpu"
    plugins: dict[str, Any] = {}
    if strategy == "fsdp":
        plugins["fsdp_plugin"] = FullyShardedDataParallelPlugin(
            fsdp_version=2, reshard_after_forward=True, auto_wrap_policy=_is_layer
        )
    elif strategy == "deepspeed":
        plugins["deepspeed_plugin"] = DeepSpeedPlugin(zero_stage=2, gradient_accumulation_steps=1)
    accelerator = accelerate.Accelerator(
        cpu=on_cpu,
        mixed_precision="no",  # each task chooses its own precision
        kwargs_handlers=[
            accelerate.DistributedDataParallelKwargs(broadcast_buffers=False, gradient_as_bucket_view=True),
            accelerate.InitProcessGroupKwargs(backend="gloo" if on_cpu else "nccl", timeout=_TIMEOUT),
        ],
        **plugins,
    )
    if on_cpu and plugins:
        # FSDP and DeepSpeed both run on CPUs, but Accelerate selects them only for GPUs.
        state = accelerator.state
        state.distributed_type = accelerate.DistributedType[strategy.upper()]
        state.fsdp_plugin = plugins.get("fsdp_plugin")
        state.deepspeed_plugins = plugins.get("deepspeed_plugin")
        if strategy == "deepspeed":
            # Accelerate refreshes its state from the partial one, after which DeepSpeed would take no step.
            accelerate.PartialState().distributed_type = state.distributed_type
    return accelerator


def _is_layer(module: torch.nn.Module, *_: Any, **__: Any) -> bool:
    return type(module).__name__.endswith(("DecoderLayer", "Block"))
