"""Feeding several branches of one answer in one step, as a tree behind their common start."""

from collections.abc import Sequence
from dataclasses import dataclass

from repotune.core.model.decoders.protocol import Cache, Feed, Interrupt
from repotune.core.prompt.sharing import shared_length

_TRUNK = -1  # the parent of a token that follows the cache's own ids


@dataclass(frozen=True)
class FedBranch:
    """Tokens whose next one is wanted, and some guesses at what follows them."""

    ids: Sequence[int]
    guesses: Sequence[int]


class FedTree:
    """The tokens that one cache holds behind its ids, while an answer has several branches."""

    def __init__(self) -> None:
        self._parents: list[int] = []
        self._numbers: dict[tuple[int, int], int] = {}  # of each token, by its parent and its id

    def clear(self) -> None:
        self._parents.clear()
        self._numbers.clear()

    def note(self, feed: Feed) -> None:
        """Take note of a feed once it has been read, since a pass may be given up."""
        for number, token in enumerate(feed.ids if feed.parents else (), len(self._parents)):
            self._numbers[feed.parents[number], token] = number
        self._parents = list(feed.parents)

    def feed(
        self, cache: Cache, branches: Sequence[FedBranch], max_length: int, interrupt: Interrupt | None
    ) -> tuple[Feed, int]:
        """Return a feed of the first of the branches, and how many it has. Its outputs go branch by branch.

        Each has an output for its last token and for each guess. Only the first is fed if the cache has no room.
        """
        if len(branches) > 1:
            num_shared = min(shared_length(cache.ids, branch.ids[:-1]) for branch in branches)
            if num_shared < len(cache.ids):
                self.clear()
                cache.truncate(num_shared)
            feed = self._grow(cache, branches, interrupt)
            if num_shared + len(feed.parents) <= max_length:
                return feed, len(branches)
        self.clear()
        first = branches[0]
        cache.truncate(shared_length(cache.ids, first.ids[:-1]))
        return Feed(cache, [*first.ids[len(cache.ids) :], *first.guesses], len(first.guesses) + 1, interrupt), 1

    def _grow(self, cache: Cache, branches: Sequence[FedBranch], interrupt: Interrupt | None) -> Feed:
        """The tokens whose logits are wanted go last, behind any ancestors that are missing."""
        ids: list[int] = []
        all_parents = list(self._parents)
        numbers = dict(self._numbers)

        def add(parent: int, token: int) -> int:
            numbers[parent, token] = len(all_parents)
            all_parents.append(parent)
            ids.append(token)
            return numbers[parent, token]

        parents = []
        for branch in branches:
            parent = _TRUNK
            for token in branch.ids[len(cache.ids) : -1]:
                parent = numbers[parent, token] if (parent, token) in numbers else add(parent, token)
            parents.append(parent)
        num_ancestors = len(ids)
        for branch, parent in zip(branches, parents, strict=True):
            for token in (branch.ids[-1], *branch.guesses):
                parent = add(parent, token)
        return Feed(cache, ids, len(ids) - num_ancestors, interrupt, all_parents)
