"""Training on a pack in stages, so that memory holds its shared prefix and only a few of its branches at a time."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from repotune.core.model import torch_private
from repotune.finetune.packing import Branch, Pack

Forward = Callable[[Pack, Sequence[torch.Tensor]], tuple[torch.Tensor, list[torch.Tensor]]]
"""A function from a stage and the shared prefix's keys and values, to the stage's loss and its own keys and values."""

# A stage has at most this share of the longest example's tokens. Together with the shared prefix, it then takes less
# memory than that example does in PEFT.
_STAGE_SHARE = 0.7
_MIN_GROUPS = 3  # with fewer groups of branches, the pack stays whole


def stages_of(pack: Pack) -> list[Pack]:
    """Return the pack's shared prefix, followed by the rest of it in groups of branches.

    Each group's tokens are numbered as if it came right after the prefix. A pack with few branches is one stage.
    """
    shared_tokens = {token for branch in pack.branches for token in branch.ancestors}
    shared_branches = []
    leaves = []
    for branch in pack.branches:
        fork = branch.start + len(shared_tokens.intersection(range(branch.start, branch.stop)))
        if fork > branch.start:
            shared_branches.append(Branch(branch.start, fork, branch.ancestors))
        if fork < branch.stop:
            leaves.append(Branch(fork, branch.stop, (*branch.ancestors, *range(branch.start, fork))))
    longest_example = max(len(example.ids) for example in pack.examples)
    groups = _group(leaves, _STAGE_SHARE * longest_example)
    if not shared_branches or len(groups) < _MIN_GROUPS:
        return [pack]
    past_tokens = sorted(shared_tokens)
    return [_stage(pack, [], shared_branches), *(_stage(pack, past_tokens, group) for group in groups)]


def _group(branches: list[Branch], max_tokens: float) -> list[list[Branch]]:
    """Return runs of neighbouring branches that have at most `max_tokens`, or else a single branch."""
    groups: list[list[Branch]] = []
    group_tokens = 0
    for branch in branches:
        if not groups or group_tokens + branch.num_tokens > max_tokens:
            groups.append([])
            group_tokens = 0
        groups[-1].append(branch)
        group_tokens += branch.num_tokens
    return groups


def _stage(pack: Pack, past_tokens: list[int], branches: list[Branch]) -> Pack:
    """Return the part of the pack that lies in `branches`, with its tokens numbered on from `past_tokens`."""
    own_tokens = [token for branch in branches for token in range(branch.start, branch.stop)]
    new_index = {token: index for index, token in enumerate(past_tokens + own_tokens)}

    def renumbered(branch: Branch) -> Branch:
        ancestors = tuple(new_index[token] for token in branch.ancestors)
        return Branch(new_index[branch.start], new_index[branch.stop - 1] + 1, ancestors)

    own_set = set(own_tokens)
    predictions = [number for number, source in enumerate(pack.sources) if source in own_set]
    return Pack(
        examples=(),
        ids=tuple(pack.ids[token] for token in own_tokens),
        positions=tuple(pack.positions[token] for token in own_tokens),
        branches=tuple(renumbered(branch) for branch in branches),
        sources=tuple(new_index[pack.sources[number]] for number in predictions),
        targets=tuple(pack.targets[number] for number in predictions),
        weights=tuple(pack.weights[number] for number in predictions),
        boost=pack.boost,
        is_anchor=pack.is_anchor,
    )


def staged_loss(forward: Forward, stages: Sequence[Pack], parameters: Sequence[torch.Tensor]) -> torch.Tensor:
    loss: torch.Tensor = _StagedLoss.apply(forward, stages, *parameters)
    return loss


class _StagedLoss(torch.autograd.Function):
    """Each group's gradient is taken as soon as its loss is known. DDP still sees one forward and one backward pass."""

    @staticmethod
    def forward(ctx: Any, forward: Forward, stages: Sequence[Pack], *parameters: torch.Tensor) -> torch.Tensor:
        shared_prefix, *groups = stages
        with torch.enable_grad():
            prefix_loss, memories = forward(shared_prefix, ())
            total_loss = prefix_loss.detach().clone()

            # A group's backward pass stops at the prefix's keys and values, where its gradient is added up.
            past = [memory.detach().requires_grad_() for memory in memories]
            inputs = [*parameters, *past]
            grad_parameters = [torch.zeros_like(parameter, dtype=torch.float32) for parameter in parameters]
            grad_past = [torch.zeros_like(memory, dtype=torch.float32) for memory in past]
            for group in groups:
                loss = forward(group, past)[0]
                torch_private.add_all(
                    grad_parameters + grad_past, torch.autograd.grad(loss, inputs, materialize_grads=True)
                )
                total_loss += loss.detach()

            # The prefix then has one backward pass, for its own loss and for all the groups.
            grad_memories = [gradient.to(memories[0].dtype) for gradient in grad_past]
            prefix_gradients = torch.autograd.grad(
                [prefix_loss, *memories],
                parameters,
                [torch.ones_like(prefix_loss), *grad_memories],
                materialize_grads=True,
            )
        torch_private.add_all(grad_parameters, prefix_gradients)
        ctx.grad_parameters = grad_parameters
        return total_loss

    @staticmethod
    def backward(ctx: Any, scale: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        return None, None, *torch_private.scale_all(ctx.grad_parameters, scale)
