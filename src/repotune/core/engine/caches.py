"""A few KV caches, so that a request starts from the longest prefix that any earlier one computed."""

from collections.abc import Collection, Sequence

from repotune.core.config.sections import CACHE_MEGABYTES
from repotune.core.model.decoders.protocol import Cache, Decoder
from repotune.core.prompt.sharing import shared_length

MOST_CACHES = 8

_WORTH_KEEPING = 128  # tokens


class CachePool:
    def __init__(self, decoder: Decoder, capacity: int, megabytes: int = CACHE_MEGABYTES) -> None:
        """There is always one cache, even if that alone takes more than `megabytes`."""
        self._decoder, self._capacity = decoder, capacity
        self.size = max(1, min(MOST_CACHES, (megabytes << 20) // (capacity * decoder.cache_bytes_per_token)))
        self._caches: list[Cache] = []  # the least recently used first

    def take(self, ids: Sequence[int], busy: Collection[Cache] = ()) -> Cache:
        """A cache that is not `busy`, holding as much of the start of `ids` as any cache had."""
        shared = {cache: shared_length(cache.ids, ids) for cache in self._caches}
        source = max(shared, key=lambda cache: (shared[cache], -len(cache.ids)), default=None)
        if source is not None and source not in busy and len(source.ids) - shared[source] < _WORTH_KEEPING:
            target = source
        elif len(self._caches) < self.size:
            self._caches.append(target := self._decoder.new_cache(self._capacity))
        else:
            target = next(cache for cache in self._caches if cache not in busy)
        if source is target:
            target.truncate(shared[target])
        elif source is not None:
            target.copy_from(source, shared[source])
        self._caches.remove(target)
        self._caches.append(target)
        return target

    def clear(self) -> None:
        for cache in self._caches:
            cache.truncate(0)
