"""KV caches, so that a request starts from whatever its owner's earlier ones computed of its prompt.

A cache holds a plain run of tokens, such as one block, or else a whole prompt that was joined from blocks.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from repotune.core.config.sections import CACHE_MEGABYTES
from repotune.core.model.decoders.protocol import Cache, Decoder
from repotune.core.prompt.blocks import Block, num_tokens_in, num_tokens_read_alike
from repotune.core.prompt.ownership import Owner
from repotune.core.prompt.sharing import shared_length

MAX_RUNNING = 8

_MAX_CACHES = 256
_MIN_TOKENS_WORTH_KEEPING = 128  # a cache that has fewer beyond what a request shares is given to that request
_SPARE_TOKENS = 128  # so that a cache suits the requests that follow
_CAPACITY_STEP_TOKENS = 256
_BLOCK_STEP_TOKENS = 64
_SHARE_OF_JOINED_PROMPTS = 1 / 3
_SHORT_TOKENS = 512


@dataclass
class _Entry:
    capacity: int
    owner: Owner = None
    blocks: Sequence[Block] = ()
    """The blocks that the cache's first tokens were joined from."""
    is_unasked: bool = False
    """True for a block that was read ahead, and that no request has needed yet."""


class CachePool:
    """Each cache is about as large as its request. When the memory is full, what is least missed gives way."""

    def __init__(self, decoder: Decoder, max_length: int, megabytes: int = CACHE_MEGABYTES) -> None:
        """There is always room for one request of `max_length` tokens, even if that takes more than `megabytes`."""
        self._decoder = decoder
        self._max_length = max_length
        self.budget_tokens = max(max_length, (megabytes << 20) // decoder.cache_bytes_per_token)
        self.size = min(MAX_RUNNING, self.budget_tokens // max_length)
        """The number of requests that can run at once, however long they are."""
        self._entries: dict[Cache, _Entry] = {}  # the least recently used first
        self._guess: Cache | None = None

    def has_room(self, length: int, busy: Collection[Cache], blocks: Sequence[Block] = ()) -> bool:
        """Return whether one more request fits, which may grow to `length` tokens. Each needs room for a block too."""
        entries = [_Entry(self._capacity_for(length), blocks=blocks), *(self._entries[cache] for cache in busy)]
        needed = sum(entry.capacity + max(map(capacity_for_block, entry.blocks), default=0) for entry in entries)
        return not busy or (len(busy) < MAX_RUNNING and needed <= self.budget_tokens)

    def take(
        self,
        ids: Sequence[int],
        length: int,
        busy: Collection[Cache],
        owner: Owner,
        blocks: Sequence[Block] = (),
        is_unasked: bool = False,
    ) -> Cache:
        """Return a cache for `length` tokens that is not `busy`, with as much of the start of `ids` as `owner` had."""
        shared = self._shared_lengths(ids, owner, blocks)
        source = _longest(shared)
        spent = None
        if source is not None and source not in busy and len(source.ids) - shared[source] < _MIN_TOKENS_WORTH_KEEPING:
            spent = source
        elif blocks:
            spent = next((cache for cache in shared if cache not in busy and self._is_outdated(cache, blocks)), None)
        target = self._vacant(length, self._capacity_for(length), busy, spent, is_unasked)
        self._start(target, source, shared[source] if source else 0, owner, blocks)
        self._entries[target].is_unasked = is_unasked
        return target

    def take_for_guess(
        self, ids: Sequence[int], length: int, busy: Collection[Cache], owner: Owner, blocks: Sequence[Block] = ()
    ) -> Cache:
        """Return a cache for a guess at a later prompt. The last guess is the first to give way."""
        if self._guess in self._entries:
            self._entries = {self._guess: self._entries[self._guess]} | self._entries
        present = [cache for cache, entry in self._entries.items() if entry.blocks and cache is not self._guess]
        self._guess = self.take(ids, length, [*busy, *present[-1:]], owner, blocks)
        return self._guess

    def take_for_block(self, block: Block, busy: Collection[Cache], owner: Owner) -> Cache:
        """Return a cache that starts with the whole block, or else one with a start of it and room for all."""
        ids = block.as_read
        shared = self._shared_lengths(ids, owner, ())
        source = _longest(shared)
        num_shared = shared[source] if source else 0
        if source is not None and num_shared == len(ids):
            self._entries[source] = self._entries.pop(source)
            self._entries[source].is_unasked = False
            return source
        spent = None
        if source is not None and source not in busy:
            # Short blocks have much the same start, so each must be mostly shared before another may write over it.
            is_mostly_shared = len(source.ids) - num_shared < min(_MIN_TOKENS_WORTH_KEEPING, num_shared / 2)
            spent = source if is_mostly_shared else None
        target = self._vacant(len(ids), capacity_for_block(block), busy, spent)
        self._start(target, source, num_shared, owner, ())
        return target

    def longest_shared(self, ids: Sequence[int], owner: Owner = None, blocks: Sequence[Block] = ()) -> int:
        return max(self._shared_lengths(ids, owner, blocks).values(), default=0)

    def clear(self) -> None:
        for cache in self._entries:
            cache.truncate(0)

    def _shared_lengths(self, ids: Sequence[int], owner: Owner, blocks: Sequence[Block]) -> dict[Cache, int]:
        shared = {}
        for cache, entry in self._entries.items():
            if entry.owner == owner and bool(entry.blocks) == bool(blocks):
                shared[cache] = int(min(shared_length(cache.ids, ids), num_tokens_read_alike(entry.blocks, blocks)))
        return shared

    def _is_outdated(self, cache: Cache, blocks: Sequence[Block]) -> bool:
        """Return whether a joined prompt is mostly made of the same blocks, as that of the line before is."""
        old_blocks = self._entries[cache].blocks
        num_kept = sum(max(shared_length(old.ids, new.ids) for new in blocks) for old in old_blocks)
        return num_kept > num_tokens_in(old_blocks) / 2

    def _start(self, target: Cache, source: Cache | None, length: int, owner: Owner, blocks: Sequence[Block]) -> None:
        if source is None or source is target or not length:
            target.truncate(length)
        else:
            target.copy_from(source, length)
        self._entries[target].owner = owner
        self._entries[target].blocks = blocks
        self._entries[target].is_unasked = False
        if target is self._guess:
            self._guess = None

    def _vacant(
        self, length: int, capacity: int, busy: Collection[Cache], spent: Cache | None, is_unasked: bool = False
    ) -> Cache:
        """Return a new cache, or one that has to go and is of a good size. The `spent` cache has to go in any case."""
        free = [cache for cache in self._entries if cache not in busy and cache is not spent]
        if spent is not None and self._renew_or_drop(spent, length, math.inf):
            return spent
        while free and self.is_full(capacity):
            leaving = self._least_missed(free, spares_unasked=is_unasked)
            free.remove(leaving)
            if self._renew_or_drop(leaving, length, 2 * capacity):
                return leaving
        new = self._decoder.new_cache(capacity)
        self._entries[new] = _Entry(capacity)
        return new

    def _least_missed(self, free: list[Cache], spares_unasked: bool) -> Cache:
        """A joined prompt is quickly made again from its blocks, and short blocks are soon outdated or read again."""
        if free[0] is self._guess:
            return free[0]
        candidates = [] if spares_unasked else [cache for cache in free if self._entries[cache].is_unasked]
        joined_tokens = sum(entry.capacity for entry in self._entries.values() if entry.blocks)
        if joined_tokens > _SHARE_OF_JOINED_PROMPTS * self.budget_tokens:
            candidates += [cache for cache in free if self._entries[cache].blocks]
        older = free[: len(free) // 2]
        candidates += [cache for cache in older if self._entries[cache].capacity < _SHORT_TOKENS]
        return (candidates or free)[0]

    def _renew_or_drop(self, cache: Cache, min_capacity: int, max_capacity: float) -> bool:
        """Make a cache the most recently used and return True, or drop it if it is too small or too large."""
        entry = self._entries.pop(cache)
        if not min_capacity <= entry.capacity <= max_capacity:
            return False
        self._entries[cache] = entry
        return True

    def is_full(self, capacity: int) -> bool:
        num_tokens = sum(entry.capacity for entry in self._entries.values())
        return len(self._entries) >= _MAX_CACHES or num_tokens + capacity > self.budget_tokens

    def _capacity_for(self, length: int) -> int:
        return min(self._max_length, _rounded_up(length + _SPARE_TOKENS, _CAPACITY_STEP_TOKENS))


def capacity_for_block(block: Block) -> int:
    """The text above the cursor grows with each line, and the other blocks hardly do."""
    step = _CAPACITY_STEP_TOKENS if block.is_prefix else _BLOCK_STEP_TOKENS
    return _rounded_up(len(block.as_read) + step // 2, step)


def _longest(shared: dict[Cache, int]) -> Cache | None:
    return max(shared, key=lambda cache: (shared[cache], -len(cache.ids)), default=None)


def _rounded_up(tokens: int, step: int) -> int:
    return math.ceil(tokens / step) * step
