"""The retriever. It searches from one line, for snippets and for the blend's counts."""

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
        self._snippets: dict[int, list[Snippet]] = {}
        self.path = reach.path

    def snippets(self, in_view: str, num_lines: int) -> tuple[Snippet, ...]:
        """Return the snippets, the best first, without those that the prompt has `in_view` already."""
        if num_lines not in self._snippets:
            self._snippets[num_lines] = [place.snippet(self._tokenizer, num_lines) for place in self._places]
        return tuple(snippet for snippet in self._snippets[num_lines] if snippet.text not in in_view)

    @cached_property
    def counter(self) -> NgramCounter:
        return NgramCounter(self._tokenizer, self._reach, self._places)
