"""On a shared server each key owns the text that it sends, and reuses only the work that was done for that key.

A cache that all shared would let one user test a guess at another's text, by a count or by the wait.
"""

from collections.abc import Callable, Hashable
from contextvars import ContextVar
from functools import lru_cache, wraps
from typing import Any, TypeVar

T = TypeVar("T")

Owner = str | None
"""The name of a key's user. It is None where there are not several keys to keep apart."""

current_owner: ContextVar[Owner] = ContextVar("current_owner", default=None)
"""The owner of the request that is being worked on."""


def private_cache(max_entries: int) -> Callable[[Callable[..., T]], Callable[..., T]]:
    """Return a decorator like `lru_cache`, for a function of a request's text. Only an entry's owner finds it."""

    def decorate(function: Callable[..., T]) -> Callable[..., T]:
        @lru_cache(max_entries)
        def remembered(owner: Owner, *arguments: Hashable) -> T:
            return function(*arguments)

        @wraps(function)
        def for_current_owner(*arguments: Any) -> T:
            return remembered(current_owner.get(), *arguments)

        return for_current_owner

    return decorate
