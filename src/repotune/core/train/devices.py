"""The devices that share a training run: one alone, or a process each through Accelerate."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar

import torch

from repotune.core.config.sections import Strategy
from repotune.core.extras import require
from repotune.core.model.device import choose_device, gpu_problems
from repotune.errors import ConfigError

T = TypeVar("T")

_TIMEOUT_HOURS = 6  # the others wait while the first process scans a repository or downloads a base


def launched_count() -> int:
    """How many processes torchrun has started, over all nodes."""
    return int(os.environ.get("WORLD_SIZE", 1))


def check_devices(name: str, count: int, strategy: Strategy) -> None:
    device = choose_device(name)
    if count == launched_count() == 1:
        return
    if device.type == "mps":
        raise ConfigError("A Mac has one GPU. Set `devices` to 1.")
    if device.type == "cuda" and launched_count() == 1 and count > (found := gpu_problems().count(None)):
        raise ConfigError(f"`devices` is {count}, and this machine has {found} GPUs. Lower it, or use torchrun.")
    if ":" in name:
        raise ConfigError(f"{name} is one device. Choose several with CUDA_VISIBLE_DEVICES, and `device: cuda`.")
    if strategy == "deepspeed":
        require("deepspeed", "deepspeed", "The deepspeed strategy")


def open_devices(name: str, strategy: Strategy) -> "Devices":
    return Devices(choose_device(name)) if launched_count() == 1 else _Accelerated(choose_device(name), strategy)


class Devices:
    """One process. With several, each method but `share` must be called by all of them."""

    rank, count, strategy = 0, 1, "single"

    def __init__(self, device: torch.device) -> None:
        self.device = device

    @property
    def is_main(self) -> bool:
        return self.rank == 0

    def share(self, pieces: Sequence[T], filler: T) -> list[T]:
        """This process's pieces. `filler` has no weight, and keeps it in step with those that have one more."""
        own = list(pieces[self.rank :: self.count])
        return own + [filler] * (-(-len(pieces) // self.count) - len(own))

    def prepare(self, module: torch.nn.Module, optimizers: list[torch.optim.Optimizer], clip: float) -> torch.nn.Module:
        return module.to(self.device)

    def accumulating(self, module: torch.nn.Module, last: bool) -> AbstractContextManager[Any]:
        """Around the forward and backward pass of one piece."""
        return nullcontext()

    def backward(self, loss: torch.Tensor) -> None:
        loss.backward()

    def total(self, *values: float) -> list[float]:
        return list(values)

    def gather(self, value: T) -> list[T]:
        return [value]

    def from_main(self, value: T) -> T:
        return self.gather(value)[0]

    def close(self) -> None:
        pass


class _Accelerated(Devices):
    def __init__(self, device: torch.device, strategy: Strategy) -> None:
        from datetime import timedelta

        import accelerate
        from accelerate.utils import DeepSpeedPlugin, FullyShardedDataParallelPlugin

        self.strategy = "ddp" if strategy == "auto" else strategy
        plugins: dict[str, Any] = {}
        if strategy == "fsdp":
            plugins["fsdp_plugin"] = FullyShardedDataParallelPlugin(
                fsdp_version=2, reshard_after_forward=True, auto_wrap_policy=_is_layer
            )
        elif strategy == "deepspeed":
            plugins["deepspeed_plugin"] = DeepSpeedPlugin(zero_stage=2, gradient_accumulation_steps=1)
        # Tasks choose their own precision, so Accelerate is asked for none.
        self._accelerator = accelerate.Accelerator(
            cpu=device.type == "cpu",
            mixed_precision="no",
            kwargs_handlers=[
                accelerate.DistributedDataParallelKwargs(broadcast_buffers=False, gradient_as_bucket_view=True),
                accelerate.InitProcessGroupKwargs(
                    backend="gloo" if device.type == "cpu" else "nccl", timeout=timedelta(hours=_TIMEOUT_HOURS)
                ),
            ],
            **plugins,
        )
        if device.type == "cpu" and plugins:  # both run on CPUs, but Accelerate selects them only for GPUs
            state = self._accelerator.state
            state.distributed_type = accelerate.DistributedType[strategy.upper()]
            state.fsdp_plugin, state.deepspeed_plugins = plugins.get("fsdp_plugin"), plugins.get("deepspeed_plugin")
            if strategy == "deepspeed":  # the state is refreshed from this one, and no step would be taken after that
                accelerate.PartialState().distributed_type = state.distributed_type
        super().__init__(torch.device("cpu") if device.type == "cpu" else self._accelerator.device)
        self.rank, self.count = self._accelerator.process_index, self._accelerator.num_processes

    def prepare(self, module: torch.nn.Module, optimizers: list[torch.optim.Optimizer], clip: float) -> torch.nn.Module:
        if self.strategy == "deepspeed":
            wanted = {"train_micro_batch_size_per_gpu": 1, "gradient_clipping": clip}
            self._accelerator.state.deepspeed_plugin.deepspeed_config.update(wanted)
        # The optimisers are pointed at the sharded parameters in place, so their wrappers are not needed.
        prepared: torch.nn.Module = self._accelerator.prepare(module, *optimizers)[0]
        return prepared

    def accumulating(self, module: torch.nn.Module, last: bool) -> AbstractContextManager[Any]:
        self._accelerator.sync_gradients = last
        # FSDP would hold whole gradients in the meantime, which is what it is there to avoid.
        return self._accelerator.no_sync(module) if self.strategy == "ddp" and not last else nullcontext()

    def backward(self, loss: torch.Tensor) -> None:
        self._accelerator.backward(loss * self.count)  # gradients are averaged over the processes

    def total(self, *values: float) -> list[float]:
        own = torch.tensor(values, dtype=torch.float64, device=self.device)
        return list(self._accelerator.reduce(own, "sum").tolist())

    def gather(self, value: T) -> list[T]:
        from accelerate.utils import gather_object

        return list(gather_object([value]))

    def close(self) -> None:
        self._accelerator.end_training()


def _is_layer(module: torch.nn.Module, *_: Any, **__: Any) -> bool:
    return type(module).__name__.endswith(("DecoderLayer", "Block"))
