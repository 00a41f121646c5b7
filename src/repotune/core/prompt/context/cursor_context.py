"""The retriever. It searches from one line, for snippets and for the blend's counts."""

from functools import cached_property

from repotune.core.prompt.context.counts import NgramCounter
from repotune.core.prompt.context.reach import Reach
from repotune.core.prompt.context.similar import SimilarPlace, similar_places
from repotune.core.prompt.context.snippets import Snippet
from repotune.core.prompt.tokenizer import Tokenizer


class CursorContext:
    def __init__(self, tokenizer: Tokenizer, reach: Reach) -> None:
        self._tokenizer = tokenizer
        self._reach = reach
        self._snippets: dict[tuple[SimilarPlace, int], Snippet] = {}
        self.places = similar_places(reach)
        """The places that were found, the best first."""
        self.path = reach.path

    def snippet(self, place: SimilarPlace, num_lines: int) -> Snippet:
        if (place, num_lines) not in self._snippets:
            self._snippets[place, num_lines] = place.snippet(self._tokenizer, num_lines)
        return self._snippets[place, num_lines]

    @cached_property
    def counter(self) -> NgramCounter:
        return NgramCounter(self._tokenizer, self._reach, self.places)
