"""What is found for one line: snippets for the prompt, and counts for the blend. It holds while the line is typed."""

from functools import cached_property
from itertools import islice

from repotune.core.prompt.context.counts import NgramCounter
from repotune.core.prompt.context.reach import Reach
from repotune.core.prompt.context.signatures import signatures
from repotune.core.prompt.context.similar import similar_places
from repotune.core.prompt.context.snippets import Snippet
from repotune.core.prompt.tokenizer import Tokenizer

MOST_SIGNATURES, _PLACES_BEFORE_SIGNATURES = 2, 2


class CursorContext:
    def __init__(self, tokenizer: Tokenizer, reach: Reach) -> None:
        self._tokenizer, self._reach, self._places = tokenizer, reach, similar_places(reach)
        self.path = reach.path

    def snippets(self, in_view: str) -> tuple[Snippet, ...]:
        """The best first, without what the prompt has `in_view` already."""
        similar = [snippet for snippet in self._similar if snippet.text not in in_view]
        best, others = similar[:_PLACES_BEFORE_SIGNATURES], similar[_PLACES_BEFORE_SIGNATURES:]
        in_view += "".join(snippet.text for snippet in best)
        unseen = (snippet for snippet in self._signatures if snippet.text.partition("\n")[0] not in in_view)
        return (*best, *islice(unseen, MOST_SIGNATURES), *others)

    @cached_property
    def _similar(self) -> list[Snippet]:
        return [place.snippet(self._tokenizer) for place in self._places]

    @cached_property
    def _signatures(self) -> list[Snippet]:
        return list(signatures(self._tokenizer, self._reach))

    @cached_property
    def counter(self) -> NgramCounter:
        return NgramCounter(self._tokenizer, self._reach, self._places)
