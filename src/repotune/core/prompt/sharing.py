"""How much two prompts have in common."""

from collections.abc import Sequence

from rapidfuzz.distance import Prefix


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    """Return the number of ids that both sequences start with."""
    return int(Prefix.similarity(first, second))
