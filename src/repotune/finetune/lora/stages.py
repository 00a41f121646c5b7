"""A pack in stages, so that memory holds its shared prefix and only a few of its branches at a time."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from repotune.core.model import torch_private
from repotune.finetune.packing import Branch, Pack

Forward = Callable[[Pack, Sequence[torch.Tensor]], tuple[torch.Tensor, list[torch.Tensor]]]
"""From a stage and the shared prefix's keys and values, to its loss and its own keys and values."""

_STAGE_SHARE = 0.7  # of the longest example. A stage and the shared prefix then take less than it does in PEFT


def stages_of(pack: Pack) -> list[Pack]:
    """What is shared, and then the rest in groups, numbered as if each came right after it. Or else the pack whole."""
    shared = {token for branch in pack.branches for token in branch.ancestors}
    room = _STAGE_SHARE * max(len(example.ids) for example in pack.examples)
    shared_prefix: list[Branch] = []
    groups: list[list[Branch]] = []
    for branch in pack.branches:
        fork = branch.start + len(shared.intersection(range(branch.start, branch.stop)))
        if fork > branch.start:
            shared_prefix.append(Branch(branch.start, fork, branch.ancestors))
        if fork < branch.stop:
            if not groups or sum(member.stop - member.start for member in groups[-1]) + branch.stop - fork > room:
                groups.append([])
            groups[-1].append(Branch(fork, branch.stop, (*branch.ancestors, *range(branch.start, fork))))
    if not shared_prefix or len(groups) < 3:
        return [pack]
    return [_stage(pack, [], shared_prefix), *(_stage(pack, sorted(shared), group) for group in groups)]


def _stage(pack: Pack, past: list[int], branches: list[Branch]) -> Pack:
    own = [token for branch in branches for token in range(branch.start, branch.stop)]
    place = {token: number for number, token in enumerate(past + own)}
    losses = [number for number, source in enumerate(pack.sources) if place.get(source, -1) >= len(past)]
    return Pack(
        (),
        tuple(pack.ids[token] for token in own),
        tuple(pack.positions[token] for token in own),
        tuple(
            Branch(place[branch.start], place[branch.stop - 1] + 1, tuple(place[token] for token in branch.ancestors))
            for branch in branches
        ),
        tuple(place[pack.sources[number]] for number in losses),
        tuple(pack.targets[number] for number in losses),
        tuple(pack.weights[number] for number in losses),
    )


def staged_loss(forward: Forward, stages: Sequence[Pack], parameters: Sequence[torch.Tensor]) -> torch.Tensor:
    loss: torch.Tensor = _Staged.apply(forward, stages, *parameters)
    return loss


class _Staged(torch.autograd.Function):
    """Each group's gradient is taken as soon as its loss is known. To DDP it all is one forward and one backward."""

    @staticmethod
    def forward(ctx: Any, forward: Forward, stages: Sequence[Pack], *parameters: torch.Tensor) -> torch.Tensor:
        with torch.enable_grad():
            own, memories = forward(stages[0], ())
            past = [memory.detach().requires_grad_() for memory in memories]
            inputs, total = [*parameters, *past], own.detach().clone()
            sums = [torch.zeros_like(tensor, dtype=torch.float32) for tensor in inputs]
            for stage in stages[1:]:
                loss = forward(stage, past)[0]
                torch_private.add_all(sums, torch.autograd.grad(loss, inputs, materialize_grads=True))
                total += loss.detach()
            ctx.sums, grad_past = sums[: len(parameters)], sums[len(parameters) :]
            incoming = [torch.ones_like(own), *(gradient.to(memories[0].dtype) for gradient in grad_past)]
            grad_shared = torch.autograd.grad([own, *memories], parameters, incoming, materialize_grads=True)
        torch_private.add_all(ctx.sums, grad_shared)
        return total

    @staticmethod
    def backward(ctx: Any, scale: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        return None, None, *torch_private.scale_all(ctx.sums, scale)
