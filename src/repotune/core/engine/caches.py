"""KV caches, so that a request starts from the longest prefix that its owner's earlier ones computed."""

import math
from collections.abc import Collection, Sequence

from repotune.core.config.sections import CACHE_MEGABYTES
from repotune.core.model.decoders.protocol import Cache, Decoder
from repotune.core.prompt.ownership import Owner
from repotune.core.prompt.sharing import shared_length

MAX_RUNNING = 8

_MAX_CACHES = 32
_MIN_TOKENS_WORTH_KEEPING = 128  # a cache that has fewer beyond what a request shares is given to that request
_SPARE_TOKENS = 128  # so that a cache suits the requests that follow
_CAPACITY_STEP_TOKENS = 256


class CachePool:
    """Each cache is about as large as its request. When the memory is full, the least recently used gives way."""

    def __init__(self, decoder: Decoder, max_length: int, megabytes: int = CACHE_MEGABYTES) -> None:
        """There is always room for `max_length` tokens, even if that alone takes more than `megabytes`."""
        self._decoder = decoder
        self._max_length = max_length
        self._budget_tokens = max(max_length, (megabytes << 20) // decoder.cache_bytes_per_token)
        self.size = min(MAX_RUNNING, self._budget_tokens // max_length)
        """The number of requests that can run at once, however long they are."""
        self._capacities: dict[Cache, int] = {}  # the least recently used first
        self._owners: dict[Cache, Owner] = {}
        self._guess: Cache | None = None

    def has_room(self, length: int, busy: Collection[Cache]) -> bool:
        """Return whether one more request fits, which may grow to `length` tokens."""
        busy_tokens = sum(self._capacities[cache] for cache in busy)
        return len(busy) < MAX_RUNNING and busy_tokens + self._capacity_for(length) <= self._budget_tokens

    def take(self, ids: Sequence[int], length: int, busy: Collection[Cache], owner: Owner) -> Cache:
        """Return a cache for `length` tokens that is not `busy`, with as much of the start of `ids` as `owner` had."""
        shared = self._shared_lengths(ids, owner)
        source = max(shared, key=lambda cache: (shared[cache], -len(cache.ids)), default=None)
        spent = None
        if source is not None and source not in busy and len(source.ids) - shared[source] < _MIN_TOKENS_WORTH_KEEPING:
            spent = source
        target = self._vacant(length, busy, spent)
        if source is None:
            target.truncate(0)
        elif source is target:
            target.truncate(shared[target])
        else:
            target.copy_from(source, shared[source])
        self._owners[target] = owner
        if target is self._guess:
            self._guess = None
        return target

    def take_for_guess(self, ids: Sequence[int], busy: Collection[Cache], owner: Owner) -> Cache:
        """Return a cache for a guess at a later prompt. The last guess is the first to give way."""
        if self._guess in self._capacities:
            self._capacities = {self._guess: self._capacities[self._guess]} | self._capacities
        self._guess = self.take(ids, len(ids), busy, owner)
        return self._guess

    def longest_shared(self, ids: Sequence[int], owner: Owner = None) -> int:
        return max(self._shared_lengths(ids, owner).values(), default=0)

    def clear(self) -> None:
        for cache in self._capacities:
            cache.truncate(0)

    def _shared_lengths(self, ids: Sequence[int], owner: Owner) -> dict[Cache, int]:
        return {cache: shared_length(cache.ids, ids) for cache in self._capacities if self._owners.get(cache) == owner}

    def _vacant(self, length: int, busy: Collection[Cache], spent: Cache | None) -> Cache:
        """Return a new cache, or one that has to go and is large enough. The `spent` cache has to go in any case."""
        capacity = self._capacity_for(length)
        free = [cache for cache in self._capacities if cache not in busy and cache is not spent]
        if spent is not None and self._renew_or_drop(spent, length):
            return spent
        while self._is_full(capacity):
            oldest = free.pop(0)
            if self._renew_or_drop(oldest, length):
                return oldest
        new = self._decoder.new_cache(capacity)
        self._capacities[new] = capacity
        return new

    def _renew_or_drop(self, cache: Cache, length: int) -> bool:
        """Make a cache the most recently used and return True, or drop it if it cannot hold `length` tokens."""
        capacity = self._capacities.pop(cache)
        if capacity < length:
            self._owners.pop(cache, None)
            return False
        self._capacities[cache] = capacity
        return True

    def _is_full(self, capacity: int) -> bool:
        return len(self._capacities) == _MAX_CACHES or sum(self._capacities.values()) + capacity > self._budget_tokens

    def _capacity_for(self, length: int) -> int:
        num_steps = math.ceil((length + _SPARE_TOKENS) / _CAPACITY_STEP_TOKENS)
        return min(self._max_length, num_steps * _CAPACITY_STEP_TOKENS)
