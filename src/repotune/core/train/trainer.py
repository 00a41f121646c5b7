"""Steps computed by torch: gradients, clipping and the optimiser, on one device or many."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol

import torch

from repotune.core.config.sections import Optimizer
from repotune.core.model import torch_private
from repotune.core.model.device import choose_dtype, is_out_of_memory, release_memory
from repotune.core.train.devices import Devices
from repotune.core.train.loop import Piece, Step, Taken
from repotune.core.train.muon import muon
from repotune.errors import ConfigError, TrainingError

BETAS, EPSILON = (0.9, 0.95), 1e-8

_TABLES = ("embed_tokens", "lm_head")  # Muon suits the matrices between them
_BOOST = 4  # of the rate, for what Muon leaves to AdamW: at the same rate, the embeddings lag behind the layers


class Task(Protocol[Taken]):
    dtype: torch.dtype
    less_memory: str
    """What the user can do when the device runs out."""

    @property
    def module(self) -> torch.nn.Module:
        """Holds every parameter."""

    def loss(self, piece: Taken) -> torch.Tensor:
        """The weighted sum over its tokens."""


@dataclass(frozen=True)
class OptimizerOptions:
    name: Optimizer = "adamw"
    weight_decay: float = 0.0
    clip: float = 1.0
    """0 is off."""


class _Objective(torch.nn.Module):
    """A task as a module, since it is a module's call that DDP and FSDP hook into."""

    def __init__(self, task: Task[Any]) -> None:
        super().__init__()
        self.inner, self.forward = task.module, task.loss


class TorchTrainer(Generic[Piece]):
    def __init__(
        self,
        task: Task[Piece],
        optimizing: OptimizerOptions,
        devices: Devices,
        regroup: Callable[[Sequence[Piece]], Sequence[Piece]] = list,
        shrink: Callable[[], bool] = lambda: False,
    ) -> None:
        """`regroup` gives the same tokens in pieces that are faster to compute.

        `shrink` is called when memory has run out, and says whether pieces will take less of it from now on.
        """
        self.regroup, self._shrink = regroup, shrink
        self._task, self._clip, self.devices = task, optimizing.clip or float("inf"), devices
        self._deepspeed = devices.strategy == "deepspeed"
        if self._deepspeed and (optimizing.name == "muon" or task.dtype == torch.float16):
            raise ConfigError("The deepspeed strategy takes neither Muon nor float16. Choose ddp or fsdp.")
        if devices.strategy != "fsdp":  # FSDP moves one layer at a time, so that the whole need not fit
            _move(task.module, devices.device)
        self._optimizers = _optimizers(self.parameters, optimizing, devices.device)
        self._objective = devices.prepare(_Objective(task), list(self._optimizers.values()), optimizing.clip)
        self._scaler = torch.amp.GradScaler(devices.device.type, enabled=task.dtype == torch.float16)

    @property
    def parameters(self) -> dict[str, torch.nn.Parameter]:
        return {name: parameter for name, parameter in self._task.module.named_parameters() if parameter.requires_grad}

    def step(self, pieces: Sequence[Piece], rate: float, meanwhile: Callable[[], object] = lambda: None) -> Step:
        for optimizer in self._optimizers.values():
            for group in optimizer.param_groups:
                group["lr"] = rate * group.get("boost", 1)
        loss = self.accumulate(pieces)
        if self._deepspeed:  # it has clipped and stepped within the last backward pass
            return Step(loss, None)
        for optimizer in self._optimizers.values():
            self._scaler.unscale_(optimizer)
        norm = _whole(torch.nn.utils.clip_grad_norm_(self.parameters.values(), self._clip)).item()
        for optimizer in self._optimizers.values():
            self._scaler.step(optimizer)
            optimizer.zero_grad()
        self._scaler.update()
        # In float16 an overflow is routine, and the scaler skips that step.
        return Step(loss, None if self._scaler.is_enabled() else norm)

    def accumulate(self, pieces: Sequence[Piece]) -> float:
        """Add up the gradient of the mean loss over all supervised tokens of the step, however it is cut and dealt."""
        return self._within_memory(lambda: self._accumulate(self.regroup(pieces)))

    def _within_memory(self, compute: Callable[[], float]) -> float:
        """Several processes cannot start a step again, since the others are waiting in the middle of it."""
        while True:
            try:
                return compute()
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
                if self.devices.count > 1 or not self._shrink():
                    raise TrainingError(f"The device ran out of memory. {self._task.less_memory}") from error
            self._task.module.zero_grad()
            release_memory()  # out here, where the error no longer holds the step's tensors

    def _accumulate(self, pieces: Sequence[Piece]) -> float:
        self._task.module.train()
        [weight], mean = self.devices.total(sum(piece.weight for piece in pieces)), 0.0
        for number, piece in enumerate(pieces, 1):
            with self.devices.accumulating(self._objective, number == len(pieces)):
                loss = self._objective(piece) / weight
                self.devices.backward(self._scaler.scale(loss))
            mean += loss.detach()
        return self.devices.total(float(mean))[0]

    @torch.no_grad()
    def evaluate(self, pieces: Sequence[Piece]) -> float:
        self._task.module.eval()
        own = self._within_memory(lambda: sum(self._objective(piece).item() for piece in self.regroup(pieces)))
        if self.devices.strategy == "fsdp":  # the outermost unit stays whole until a backward pass, and none follows
            self._objective.reshard()  # type: ignore[operator]
        total, weight = self.devices.total(own, sum(piece.weight for piece in pieces))
        return total / weight

    def forget(self) -> None:
        for optimizer in self._optimizers.values():
            optimizer.state.clear()

    def state(self) -> dict[str, Any]:
        state: dict[str, Any] = {name: optimizer.state_dict() for name, optimizer in self._optimizers.items()}
        if self._deepspeed:  # each process holds the moments of its own stretch of the parameters
            state = {"deepspeed": self.devices.gather(torch_private.map_tensors(torch.Tensor.cpu, state))}
        state |= {"weights": self.parameters, "scaler": self._scaler.state_dict()}
        return dict(torch_private.map_tensors(lambda tensor: _whole(tensor.detach()).cpu(), state))

    @torch.no_grad()
    def restore(self, state: dict[str, Any]) -> None:
        if len(state.get("deepspeed", ())) != self.devices.count * self._deepspeed:
            raise TrainingError("A run cannot change to or from deepspeed, or its number of devices. Set them back.")
        for name, parameter in self.parameters.items():
            parameter.copy_(_laid_out(state["weights"][name], parameter))
        if state["scaler"]:  # empty unless the run has been in float16 so far
            self._scaler.load_state_dict(state["scaler"])
        if self._deepspeed:
            self._objective.optimizer.refresh_fp32_params()  # type: ignore[union-attr,operator]
            state = state["deepspeed"][self.devices.rank]
        for name, optimizer in self._optimizers.items():
            optimizer.load_state_dict(state[name])
            for owner, moments in optimizer.state.items():
                moments |= {key: _laid_out(moment, owner) for key, moment in moments.items() if moment.ndim}


def _optimizers(
    parameters: dict[str, torch.nn.Parameter], optimizing: OptimizerOptions, device: torch.device
) -> dict[str, torch.optim.Optimizer]:
    """By their keys in a checkpoint."""
    matrices, decayed, gains = (list[torch.nn.Parameter]() for _ in range(3))
    for name, parameter in parameters.items():
        inner = optimizing.name == "muon" and not any(table in name for table in _TABLES)
        (gains if parameter.ndim < 2 else matrices if inner else decayed).append(parameter)
    boost = _BOOST if matrices else 1
    groups = [
        {"params": decayed, "weight_decay": optimizing.weight_decay, "boost": boost},
        {"params": gains, "weight_decay": 0.0, "boost": boost},
    ]
    made: dict[str, torch.optim.Optimizer] = {}
    if decayed or gains:
        made["optimizer"] = torch.optim.AdamW(
            [group for group in groups if group["params"]], betas=BETAS, eps=EPSILON, fused=True
        )
    if matrices:
        made["muon"] = muon(matrices, optimizing.weight_decay, choose_dtype(device))
    return made


def _whole(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.full_tensor() if hasattr(tensor, "full_tensor") else tensor


def _laid_out(tensor: torch.Tensor, like: Any) -> torch.Tensor:
    """A whole tensor, sharded as FSDP has sharded `like`."""
    if not hasattr(like, "placements"):
        return tensor
    from torch.distributed.tensor import distribute_tensor

    return distribute_tensor(tensor, like.device_mesh, like.placements)


def _move(module: torch.nn.Module, device: torch.device) -> None:
    try:
        module.to(device)
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        raise TrainingError(
            f"The model's weights alone do not fit {device}. Choose a smaller model, or give `fit` --quantize 4bit. "
            "`repotune doctor` says what fits."
        ) from error
