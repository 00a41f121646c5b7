"""The retriever. It finds a line's snippets and the blend's counts, which both hold while the line is typed."""

from functools import cached_property

from repotune.core.prompt.context.counts import NgramCounter
from repotune.core.prompt.context.reach import Reach
from repotune.core.prompt.context.similar import similar_places
from repotune.core.prompt.context.snippets import Snippet
from repotune.core.prompt.tokenizer import Tokenizer


class CursorContext:
    def __init__(self, tokenizer: Tokenizer, reach: Reach) -> None:
        self._tokenizer = tokenizer
        self._reach = reach
        self._places = similar_places(reach)
        self.path = reach.path

    def snippets(self, in_view: str) -> tuple[Snippet, ...]:
        """Return the snippets, the best first, without those that the prompt has `in_view` already."""
        return tuple(snippet for snippet in self._snippets if snippet.text not in in_view)

    @cached_property
    def counter(self) -> NgramCounter:
        return NgramCounter(self._tokenizer, self._reach, self._places)

    @cached_property
    def _snippets(self) -> list[Snippet]:
        return [place.snippet(self._tokenizer) for place in self._places]
