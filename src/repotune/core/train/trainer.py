"""Training steps computed by torch: gradients, clipping and the optimiser, on one device or many."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol

import torch

from repotune.core.config.sections import Optimizer
from repotune.core.model import torch_private
from repotune.core.model.device import choose_dtype, is_out_of_memory, release_memory
from repotune.core.train.devices import Devices
from repotune.core.train.loop import Piece, Piece_contra, Step
from repotune.core.train.muon import muon
from repotune.errors import ConfigError, TrainingError

BETAS = (0.9, 0.95)
EPSILON = 1e-8

_TOKEN_TABLES = ("embed_tokens", "lm_head")  # Muon suits only the matrices between them
# This multiplies the rate of what Muon leaves to AdamW. At the same rate, the embeddings lag behind the layers.
_ADAMW_RATE_BOOST = 4


class Task(Protocol[Piece_contra]):
    dtype: torch.dtype
    less_memory: str
    """The advice for a user whose device runs out of memory."""

    @property
    def module(self) -> torch.nn.Module:
        """The module that holds every parameter."""

    def loss(self, piece: Piece_contra) -> torch.Tensor:
        """Return the weighted sum of the losses of the piece's tokens."""


@dataclass(frozen=True)
class OptimizerOptions:
    name: Optimizer = "adamw"
    weight_decay: float = 0.0
    clip: float = 1.0
    """The largest norm that a gradient keeps. 0 turns clipping off."""


class _Objective(torch.nn.Module):
    """A task wrapped in a module, since DDP and FSDP hook into a module's call."""

    def __init__(self, task: Task[Any]) -> None:
        super().__init__()
        self.inner = task.module
        self.forward = task.loss


class TorchTrainer(Generic[Piece]):
    def __init__(
        self,
        task: Task[Piece],
        optimizing: OptimizerOptions,
        devices: Devices,
        regroup: Callable[[Sequence[Piece]], Sequence[Piece]] = list,
        shrink: Callable[[], bool] = lambda: False,
    ) -> None:
        """`regroup` returns the same tokens in pieces that are faster to compute.

        `shrink` is called when memory has run out, and returns whether pieces will take less of it from now on.
        """
        self.devices = devices
        self.regroup = regroup
        self._shrink = shrink
        self._task = task
        self._max_gradient_norm = optimizing.clip or float("inf")
        self._deepspeed = devices.strategy == "deepspeed"
        if self._deepspeed and (optimizing.name == "muon" or task.dtype == torch.float16):
            raise ConfigError("The deepspeed strategy takes neither Muon nor float16. Choose ddp or fsdp.")
        if devices.strategy != "fsdp":  # FSDP moves one layer at a time, so that the whole need not fit
            _move(task.module, devices.device)
        self._optimizers = _make_optimizers(self.parameters, optimizing, devices.device)
        self._objective = devices.prepare(_Objective(task), list(self._optimizers.values()), optimizing.clip)
        self._scaler = torch.amp.GradScaler(devices.device.type, enabled=task.dtype == torch.float16)

    @property
    def parameters(self) -> dict[str, torch.nn.Parameter]:
        """The trainable parameters, by name."""
        return {name: parameter for name, parameter in self._task.module.named_parameters() if parameter.requires_grad}

    def step(self, pieces: Sequence[Piece], rate: float, meanwhile: Callable[[], object] = lambda: None) -> Step:
        for optimizer in self._optimizers.values():
            for group in optimizer.param_groups:
                group["lr"] = rate * group.get("boost", 1)
        loss = self.accumulate(pieces)
        if self._deepspeed:  # DeepSpeed has clipped and stepped within the last backward pass
            return Step(loss, None)
        for optimizer in self._optimizers.values():
            self._scaler.unscale_(optimizer)
        sharded_norm = torch.nn.utils.clip_grad_norm_(self.parameters.values(), self._max_gradient_norm)
        gradient_norm = _unsharded(sharded_norm).item()
        for optimizer in self._optimizers.values():
            self._scaler.step(optimizer)
            optimizer.zero_grad()
        self._scaler.update()
        if self._scaler.is_enabled():  # in float16 an overflow is routine, and the scaler skips that step
            return Step(loss, None)
        return Step(loss, gradient_norm)

    def accumulate(self, pieces: Sequence[Piece]) -> float:
        """Add up the gradient of the mean loss over the step's supervised tokens, and return that loss.

        Neither depends on how the step is cut into pieces or dealt to processes.
        """
        return self._retry_in_less_memory(lambda: self._accumulate(self.regroup(pieces)))

    @torch.no_grad()
    def evaluate(self, pieces: Sequence[Piece]) -> float:
        def summed_loss() -> float:
            return sum(self._objective(piece).item() for piece in self.regroup(pieces))

        self._task.module.eval()
        own_loss = self._retry_in_less_memory(summed_loss)
        if self.devices.strategy == "fsdp":  # the outermost unit stays whole until a backward pass, and none follows
            self._objective.reshard()  # type: ignore[operator]
        own_weight = sum(piece.weight for piece in pieces)
        total_loss, total_weight = self.devices.total(own_loss, own_weight)
        return total_loss / total_weight

    def forget(self) -> None:
        for optimizer in self._optimizers.values():
            optimizer.state.clear()

    def state(self) -> dict[str, Any]:
        state: dict[str, Any] = {name: optimizer.state_dict() for name, optimizer in self._optimizers.items()}
        if self._deepspeed:  # each process holds the moments of its own stretch of the parameters
            state = {"deepspeed": self.devices.gather(torch_private.map_tensors(torch.Tensor.cpu, state))}
        state["weights"] = self.parameters
        state["scaler"] = self._scaler.state_dict()
        return dict(torch_private.map_tensors(lambda tensor: _unsharded(tensor.detach()).cpu(), state))

    @torch.no_grad()
    def restore(self, state: dict[str, Any]) -> None:
        num_deepspeed_shards = self.devices.count if self._deepspeed else 0
        if len(state.get("deepspeed", ())) != num_deepspeed_shards:
            raise TrainingError("A run cannot change to or from deepspeed, or its number of devices. Set them back.")
        for name, parameter in self.parameters.items():
            parameter.copy_(_sharded_like(state["weights"][name], parameter))
        if state["scaler"]:  # empty unless the run has been in float16 so far
            self._scaler.load_state_dict(state["scaler"])
        optimizer_states = state
        if self._deepspeed:
            self._objective.optimizer.refresh_fp32_params()  # type: ignore[union-attr,operator]
            optimizer_states = state["deepspeed"][self.devices.rank]
        for name, optimizer in self._optimizers.items():
            optimizer.load_state_dict(optimizer_states[name])
            for owner, moments in optimizer.state.items():
                moments |= {key: _sharded_like(moment, owner) for key, moment in moments.items() if moment.ndim}

    def _accumulate(self, pieces: Sequence[Piece]) -> float:
        self._task.module.train()
        [total_weight] = self.devices.total(sum(piece.weight for piece in pieces))
        own_loss = 0.0
        for number, piece in enumerate(pieces, 1):
            with self.devices.accumulating(self._objective, last=number == len(pieces)):
                loss = self._objective(piece) / total_weight
                self.devices.backward(self._scaler.scale(loss))
            own_loss += loss.detach()
        [mean_loss] = self.devices.total(float(own_loss))
        return mean_loss

    def _retry_in_less_memory(self, compute: Callable[[], float]) -> float:
        while True:
            try:
                return compute()
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
                # One of several processes cannot start a step again, since the others are waiting in its middle.
                if self.devices.count > 1 or not self._shrink():
                    raise TrainingError(f"The device ran out of memory. {self._task.less_memory}") from error
            self._task.module.zero_grad()
            release_memory()  # only outside the `except` does the error let go of the step's tensors


def _make_optimizers(
    parameters: dict[str, torch.nn.Parameter], optimizing: OptimizerOptions, device: torch.device
) -> dict[str, torch.optim.Optimizer]:
    """Return the optimisers, by their keys in a checkpoint."""
    vectors = []
    muon_matrices = []
    adamw_matrices = []
    for name, parameter in parameters.items():
        if parameter.ndim < 2:
            vectors.append(parameter)
        elif optimizing.name == "muon" and not any(table in name for table in _TOKEN_TABLES):
            muon_matrices.append(parameter)
        else:
            adamw_matrices.append(parameter)

    boost = _ADAMW_RATE_BOOST if muon_matrices else 1
    adamw_groups = []
    if adamw_matrices:
        adamw_groups.append({"params": adamw_matrices, "weight_decay": optimizing.weight_decay, "boost": boost})
    if vectors:
        adamw_groups.append({"params": vectors, "weight_decay": 0.0, "boost": boost})

    optimizers: dict[str, torch.optim.Optimizer] = {}
    if adamw_groups:
        optimizers["optimizer"] = torch.optim.AdamW(adamw_groups, betas=BETAS, eps=EPSILON, fused=True)
    if muon_matrices:
        optimizers["muon"] = muon(muon_matrices, optimizing.weight_decay, choose_dtype(device))
    return optimizers


def _unsharded(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.full_tensor() if hasattr(tensor, "full_tensor") else tensor


def _sharded_like(tensor: torch.Tensor, parameter: Any) -> torch.Tensor:
    """Shard a whole tensor as FSDP has sharded `parameter`, if it has."""
    if not hasattr(parameter, "placements"):
        return tensor
    from torch.distributed.tensor import distribute_tensor

    return distribute_tensor(tensor, parameter.device_mesh, parameter.placements)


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
