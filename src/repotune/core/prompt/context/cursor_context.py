"""What is found for one line: snippets for the prompt, and counts for the blend. It holds while the line is typed."""

from functools import cached_property

from repotune.core.prompt.context.counts import NgramCounter
from repotune.core.prompt.context.reach import Reach
from repotune.core.prompt.context.similar import similar_places
from repotune.core.prompt.context.snippets import Snippet
from repotune.core.prompt.tokenizer import Tokenizer


class CursorContext:
    def __init__(self, tokenizer: Tokenizer, reach: Reach) -> None:
        self._tokenizer, self._reach, self._places = tokenizer, reach, similar_places(reach)
        self.path = reach.path

    @cached_property
    def snippets(self) -> list[Snippet]:
        """The best first."""
        return [place.snippet(self._tokenizer) for place in self._places]

    @cached_property
    def counter(self) -> NgramCounter:
        return NgramCounter(self._tokenizer, self._reach, self._places)
