"""What the engine needs of a model: feed tokens behind a cache, get logits, and roll back or join caches."""

import ctypes
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np

from repotune.core.model.config import ModelConfig

_TILE_TOKENS = 32  # the CPU kernel stores keys in tiles of up to this many positions


class Cache(Protocol):
    ids: list[int]

    def truncate(self, length: int) -> None:
        """Keep at most the first `length` tokens."""

    def copy_from(self, other: Self, length: int) -> None: ...


class Interrupted(Exception):
    """A pass was given up. Its caches are as they were before it."""


class Interrupt:
    """A signal that another thread may raise during a pass. A decoder that can give the pass up looks at each layer."""

    def __init__(self) -> None:
        self.flag = ctypes.c_int32(0)

    def set(self) -> None:
        self.flag.value = 1

    def check(self) -> None:
        if self.flag.value:
            raise Interrupted


@dataclass(frozen=True)
class Feed:
    cache: Any
    ids: Sequence[int]
    outputs: int
    """The number of tokens at the end whose logits are wanted."""
    interrupt: Interrupt | None = None
    """The signal for a feed that nobody waits for. Such a feed has its pass to itself."""
    parents: Sequence[int] = ()
    """The shape of a tree that grows behind the cache's ids, and whose last tokens are the `ids` of this feed.

    Each token has the number of its parent in the tree, or -1 if it follows the cache's last id. It attends to its
    ancestors alone. A tree is not added to the cache's ids, and it lasts until the cache is given a plain feed.
    """

    @property
    def start(self) -> int:
        """The slot in the cache that the first token goes to."""
        return len(self.cache.ids) + max(0, len(self.parents) - len(self.ids))

    def note_in_cache(self) -> None:
        if not self.parents:
            self.cache.ids += self.ids

    def visible(self) -> np.ndarray:
        """Return a mask of the slots that each token attends to: [tokens, slots up to the last token's]."""
        mask = np.tri(len(self.ids), self.start + len(self.ids), self.start, bool)
        if self.parents:
            ancestors = np.eye(len(self.parents), dtype=bool)
            for number, parent in enumerate(self.parents):
                if parent >= 0:
                    ancestors[number] |= ancestors[parent]
            mask[:, len(self.cache.ids) :] = ancestors[-len(self.ids) :]
        return mask


class Decoder(Protocol):
    limit: int
    precision: str
    rolls_back: bool
    """False if undoing a token means reading all the others again, so that drafts cannot pay."""
    can_branch: bool
    """True if a feed may be a tree."""
    cache_bytes_per_token: int

    @property
    def can_join(self) -> bool:
        """True if a cached token can move to another position, as it can where only its key's rotation tells that."""

    def new_cache(self, capacity: int) -> Cache: ...

    def forward(self, feeds: Sequence[Feed]) -> list[np.ndarray]:
        """Append each feed to its cache, in one pass over the weights. Return float32 [outputs, vocabulary] each."""

    def join(self, target: Any, source: Any, start: int, stop: int) -> None:
        """Append the tokens `start` to `stop` of one cache to another, with their keys rotated to the new positions."""


class StaticCache:
    """Keys and values in one block that is allocated once. Rolling back only forgets the length."""

    def __init__(self, config: ModelConfig, capacity: int, zeros: Callable[[tuple[int, ...]], Any]) -> None:
        """`zeros` makes an array or a tensor of a shape."""
        self.ids: list[int] = []
        self.capacity = _whole_tiles(capacity)
        self.block = zeros((config.layers, 2, config.kv_heads, self.capacity, config.head_size))

    def truncate(self, length: int) -> None:
        del self.ids[length:]

    def copy_from(self, other: "StaticCache", length: int) -> None:
        span = _whole_tiles(length)
        self.block[..., :span, :] = other.block[..., :span, :]
        self.ids = other.ids[:length]

    def check_join(self, source: "StaticCache", start: int, stop: int) -> None:
        if source is self or not 0 <= start <= stop <= len(source.ids) or len(self.ids) + stop - start > self.capacity:
            raise IndexError("the tokens to join do not fit their caches")


def ids_of(feeds: Sequence[Feed]) -> list[int]:
    return [token for feed in feeds for token in feed.ids]


def bytes_per_token(config: ModelConfig, bytes_per_number: int) -> int:
    return config.layers * 2 * config.kv_heads * config.head_size * bytes_per_number


def _whole_tiles(tokens: int) -> int:
    return math.ceil(tokens / _TILE_TOKENS) * _TILE_TOKENS
