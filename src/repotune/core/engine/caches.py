"""KV caches, so that a request starts from the longest prefix that any earlier one computed."""

import math
from collections.abc import Collection, Sequence

from repotune.core.config.sections import CACHE_MEGABYTES
from repotune.core.model.decoders.protocol import Cache, Decoder
from repotune.core.prompt.sharing import shared_length

MOST_RUNNING = 8

_MOST_CACHES = 32
_WORTH_KEEPING = 128  # tokens
_GROWTH, _SIZE_STEP = 128, 256  # tokens to spare, so that a cache suits the requests that follow


class CachePool:
    """Each cache is about as large as its request. When the memory is full, the least recently used gives way."""

    def __init__(self, decoder: Decoder, longest: int, megabytes: int = CACHE_MEGABYTES) -> None:
        """There is always room for `longest` tokens, even if that alone takes more than `megabytes`."""
        self._decoder, self._longest = decoder, longest
        self._budget = max(longest, (megabytes << 20) // decoder.cache_bytes_per_token)
        self.size = min(MOST_RUNNING, self._budget // longest)
        """How many requests can run at once, however long they are."""
        self._capacities: dict[Cache, int] = {}  # the least recently used first
        self._guess: Cache | None = None

    def has_room(self, length: int, busy: Collection[Cache]) -> bool:
        """For one more request, which may grow to `length` tokens."""
        taken = sum(self._capacities[cache] for cache in busy)
        return len(busy) < MOST_RUNNING and taken + self._capacity_for(length) <= self._budget

    def take(self, ids: Sequence[int], length: int, busy: Collection[Cache] = ()) -> Cache:
        """A cache for `length` tokens that is not `busy`, holding as much of the start of `ids` as any cache had."""
        shared = {cache: shared_length(cache.ids, ids) for cache in self._capacities}
        source = max(shared, key=lambda cache: (shared[cache], -len(cache.ids)), default=None)
        is_spent = source is not None and len(source.ids) - shared[source] < _WORTH_KEEPING
        target = self._vacant(length, busy, source if is_spent and source not in busy else None)
        if source is target:
            target.truncate(shared[target])
        elif source is not None:
            target.copy_from(source, shared[source])
        if target is self._guess:
            self._guess = None
        return target

    def take_for_guess(self, ids: Sequence[int]) -> Cache:
        """For a guess at a later prompt. The last guess is the first to give way."""
        if self._guess in self._capacities:
            self._capacities = {self._guess: self._capacities[self._guess]} | self._capacities
        self._guess = self.take(ids, len(ids))
        return self._guess

    def longest_shared(self, ids: Sequence[int]) -> int:
        return max((shared_length(cache.ids, ids) for cache in self._capacities), default=0)

    def clear(self) -> None:
        for cache in self._capacities:
            cache.truncate(0)

    def _vacant(self, length: int, busy: Collection[Cache], spent: Cache | None) -> Cache:
        """One that has to go is used again if it is large enough. `spent` has to go in any case."""
        capacity = self._capacity_for(length)
        free = [cache for cache in self._capacities if cache not in busy and cache is not spent]
        if spent is not None and self._renew_or_drop(spent, length):
            return spent
        while self._is_full(capacity):
            if self._renew_or_drop(oldest := free.pop(0), length):
                return oldest
        self._capacities[new := self._decoder.new_cache(capacity)] = capacity
        return new

    def _renew_or_drop(self, cache: Cache, length: int) -> bool:
        """Whether it has room for `length` tokens. It is then the most recently used."""
        if (capacity := self._capacities.pop(cache)) >= length:
            self._capacities[cache] = capacity
        return capacity >= length

    def _is_full(self, capacity: int) -> bool:
        return len(self._capacities) == _MOST_CACHES or sum(self._capacities.values()) + capacity > self._budget

    def _capacity_for(self, length: int) -> int:
        return min(self._longest, math.ceil((length + _GROWTH) / _SIZE_STEP) * _SIZE_STEP)
