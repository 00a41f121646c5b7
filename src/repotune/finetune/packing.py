"""Packing examples into a tree, so that a prefix which several of them share is computed once."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter

from repotune.core.prompt.sharing import shared_length


@dataclass(frozen=True)
class Example:
    ids: tuple[int, ...]
    weights: tuple[float, ...]
    """The weight of the loss on predicting each token. Masking is by position, never by id."""
    boost: float = 1.0
    """The factor on the adapter's update while this is learned. The examples of one window have the same."""
    is_anchor: bool = False
    """True if each prediction should equal the base's, whatever token follows. An anchor has a window to itself."""


@dataclass(frozen=True)
class Branch:
    """The tokens that one example adds to a pack. They attend to their ancestors, and causally to each other."""

    start: int
    stop: int
    ancestors: tuple[int, ...]

    @property
    def num_tokens(self) -> int:
        return self.stop - self.start


@dataclass(frozen=True)
class Pack:
    examples: tuple[Example, ...]
    ids: tuple[int, ...]
    positions: tuple[int, ...]
    branches: tuple[Branch, ...]
    sources: tuple[int, ...]
    """The index in `ids` at which each prediction is made. A fork is listed once for each token that follows it."""
    targets: tuple[int, ...]
    """The token that each prediction should give."""
    weights: tuple[float, ...]
    """The weight of each prediction's loss."""
    boost: float
    is_anchor: bool

    @property
    def weight(self) -> float:
        return sum(self.weights)


def pack(examples: Sequence[Example]) -> Pack:
    ids: list[int] = []
    positions: list[int] = []
    branches = []
    loss_weights: defaultdict[tuple[int, int], float] = defaultdict(float)  # by source and target
    previous_inputs: tuple[int, ...] = ()
    path: list[int] = []  # the index in `ids` of each of `previous_inputs`
    # In sorted order, an example shares its longest prefix with the one just before it.
    for example in sorted(examples, key=lambda example: example.ids[:-1]):
        inputs = example.ids[:-1]
        num_shared = shared_length(previous_inputs, inputs)
        path = path[:num_shared]
        new_ids = inputs[num_shared:]
        if new_ids:
            branch = Branch(len(ids), len(ids) + len(new_ids), tuple(path))
            branches.append(branch)
            path += range(branch.start, branch.stop)
            ids += new_ids
            positions += range(num_shared, len(inputs))
        for source, target, weight in zip(path, example.ids[1:], example.weights[1:], strict=True):
            if weight:
                loss_weights[source, target] += weight
        previous_inputs = inputs
    return Pack(
        examples=tuple(examples),
        ids=tuple(ids),
        positions=tuple(positions),
        branches=tuple(branches),
        sources=tuple(source for source, _ in loss_weights),
        targets=tuple(target for _, target in loss_weights),
        weights=tuple(loss_weights.values()),
        boost=examples[0].boost,
        is_anchor=examples[0].is_anchor,
    )


def joined(packs: Sequence[Pack], max_tokens: int) -> list[Pack]:
    """Join packs that are learned alike up to `max_tokens`, so that short windows share a pass over the weights."""
    how_learned = attrgetter("boost", "is_anchor")
    result: list[Pack] = []
    for following in sorted(packs, key=how_learned):
        is_alike = bool(result) and how_learned(result[-1]) == how_learned(following)
        if is_alike and len(result[-1].ids) + len(following.ids) <= max_tokens:
            result[-1] = _concatenated(result[-1], following)
        else:
            result.append(following)
    return result


def cut_down(packs: Sequence[Pack], max_tokens: float) -> list[Pack]:
    """Return the same examples in packs that have at most `max_tokens`, or else a single example."""
    result = []
    for whole in packs:
        if len(whole.ids) <= max_tokens or len(whole.examples) < 2:
            result.append(whole)
        else:
            middle = len(whole.examples) // 2
            result += cut_down([pack(whole.examples[:middle]), pack(whole.examples[middle:])], max_tokens)
    return result


def _concatenated(first: Pack, second: Pack) -> Pack:
    shift = len(first.ids)
    shifted_branches = tuple(
        Branch(branch.start + shift, branch.stop + shift, tuple(token + shift for token in branch.ancestors))
        for branch in second.branches
    )
    return Pack(
        examples=first.examples + second.examples,
        ids=first.ids + second.ids,
        positions=first.positions + second.positions,
        branches=first.branches + shifted_branches,
        sources=first.sources + tuple(source + shift for source in second.sources),
        targets=first.targets + second.targets,
        weights=first.weights + second.weights,
        boost=first.boost,
        is_anchor=first.is_anchor,
    )
