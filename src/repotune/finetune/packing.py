"""Examples that start alike, packed as a tree so that what they share is computed once."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from repotune.core.prompt.sharing import shared_length


@dataclass(frozen=True)
class Example:
    ids: tuple[int, ...]
    weights: tuple[float, ...]
    """The weight of the loss on predicting each token. Masking is by position, never by id."""


@dataclass(frozen=True)
class Branch:
    """The tokens that one example adds to a pack. They attend to their ancestors, and causally to each other."""

    start: int
    stop: int
    ancestors: tuple[int, ...]


@dataclass(frozen=True)
class Pack:
    examples: tuple[Example, ...]
    ids: tuple[int, ...]
    positions: tuple[int, ...]
    branches: tuple[Branch, ...]
    sources: tuple[int, ...]
    """Where a prediction is made. A fork is listed once for each token that follows it."""
    targets: tuple[int, ...]
    weights: tuple[float, ...]

    @property
    def weight(self) -> float:
        return sum(self.weights)


def pack(examples: Sequence[Example]) -> Pack:
    ids: list[int] = []
    positions: list[int] = []
    branches = []
    losses: defaultdict[tuple[int, int], float] = defaultdict(float)
    previous: tuple[int, ...] = ()
    path: list[int] = []  # where each token of `previous` lies in the pack
    # In sorted order, an example shares its longest start with the one just before it.
    for example in sorted(examples, key=lambda example: example.ids[:-1]):
        inputs = example.ids[:-1]
        shared = shared_length(previous, inputs)
        path = path[:shared]
        if shared < len(inputs):
            branches.append(Branch(len(ids), len(ids) + len(inputs) - shared, tuple(path)))
            path += range(branches[-1].start, branches[-1].stop)
            ids += inputs[shared:]
            positions += range(shared, len(inputs))
        for source, target, weight in zip(path, example.ids[1:], example.weights[1:], strict=True):
            if weight:
                losses[source, target] += weight
        previous = inputs
    return Pack(
        tuple(examples),
        tuple(ids),
        tuple(positions),
        tuple(branches),
        tuple(source for source, _ in losses),
        tuple(target for _, target in losses),
        tuple(losses.values()),
    )


def joined(packs: Sequence[Pack], most: int) -> list[Pack]:
    """Neighbours as one pack of up to `most` tokens, so that short windows share a pass over the weights."""
    result: list[Pack] = []
    for following in packs:
        if result and len(result[-1].ids) + len(following.ids) <= most:
            result[-1] = _beside(result[-1], following)
        else:
            result.append(following)
    return result


def cut_down(packs: Sequence[Pack], most: float) -> list[Pack]:
    """The same examples in packs of up to `most` tokens, or of one example."""
    result = []
    for whole in packs:
        if len(whole.ids) <= most or (half := len(whole.examples) // 2) == 0:
            result.append(whole)
        else:
            result += cut_down([pack(whole.examples[:half]), pack(whole.examples[half:])], most)
    return result


def _beside(first: Pack, second: Pack) -> Pack:
    shift = len(first.ids)
    moved = (
        Branch(branch.start + shift, branch.stop + shift, tuple(token + shift for token in branch.ancestors))
        for branch in second.branches
    )
    return Pack(
        first.examples + second.examples,
        first.ids + second.ids,
        first.positions + second.positions,
        (*first.branches, *moved),
        (*first.sources, *(source + shift for source in second.sources)),
        first.targets + second.targets,
        first.weights + second.weights,
    )
