"""A few KV caches, so that a request starts from the longest prefix that any earlier one computed."""

from collections.abc import Collection, Sequence

from repotune.core.config.sections import CACHE_MEGABYTES
from repotune.core.model.decoders.protocol import Cache, Decoder
from repotune.core.prompt.sharing import shared_length

MOST_CACHES = 8

_WORTH_KEEPING = 128  # tokens
_WORKING_SHARE = 0.6  # of the memory


class CachePool:
    """A working cache has room for the longest prompt. One that must leave it is parked in a cache of its size."""

    def __init__(self, decoder: Decoder, capacity: int, megabytes: int = CACHE_MEGABYTES) -> None:
        """There is always one cache, even if that alone takes more than `megabytes`."""
        self._decoder, self._capacity = decoder, capacity
        tokens = (megabytes << 20) // decoder.cache_bytes_per_token
        fitting = tokens // capacity
        self.size = max(1, min(MOST_CACHES, fitting, max(2, int(fitting * _WORKING_SHARE))))
        self._parking_tokens = tokens - self.size * capacity
        # Both have the least recently used first.
        self._caches: list[Cache] = []
        self._parked: list[Cache] = []
        self._guess: Cache | None = None

    def take(self, ids: Sequence[int], busy: Collection[Cache] = (), is_guess: bool = False) -> Cache:
        """A cache that is not `busy`, holding as much of the start of `ids` as any cache had.

        A guess at a later prompt takes the place of the last guess, and is never parked.
        """
        shared = {cache: shared_length(cache.ids, ids) for cache in (*self._caches, *self._parked)}
        source = max(shared, key=lambda cache: (shared[cache], -len(cache.ids)), default=None)
        free = [cache for cache in self._caches if cache not in busy]
        continued = source is not None and len(source.ids) - shared[source] < _WORTH_KEEPING
        if source is not None and continued and source in free:
            target = source
        elif is_guess and self._guess is not None and self._guess in free:
            target = self._guess
        elif len(self._caches) < self.size:
            self._caches.append(target := self._decoder.new_cache(self._capacity))
        else:
            self._park(target := free[0])
        if source is target:
            target.truncate(shared[target])
        elif source is not None:
            target.copy_from(source, shared[source])
            if continued and source in self._parked:
                self._parked.remove(source)
        if is_guess or target is self._guess:
            self._guess = target if is_guess else None
        self._caches.remove(target)
        self._caches.append(target)
        return target

    def longest_shared(self, ids: Sequence[int]) -> int:
        return max((shared_length(cache.ids, ids) for cache in (*self._caches, *self._parked)), default=0)

    def clear(self) -> None:
        self._parked.clear()
        for cache in self._caches:
            cache.truncate(0)

    def _park(self, cache: Cache) -> None:
        length = len(cache.ids)
        if cache is self._guess or not _WORTH_KEEPING <= length <= self._parking_tokens:
            return
        while sum(len(parked.ids) for parked in self._parked) + length > self._parking_tokens:
            del self._parked[0]
        self._parked.append(self._decoder.new_cache(length))
        self._parked[-1].copy_from(cache, length)
