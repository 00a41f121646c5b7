"""What belongs at the cursor, of all that a generation has written."""

from collections.abc import Sequence
from dataclasses import dataclass

from repotune.core.corpus.conflicts import first_marker
from repotune.core.corpus.document import Hole
from repotune.core.corpus.secrets.masking import MASK
from repotune.core.engine.generation import Generation
from repotune.core.engine.meeting import Surroundings
from repotune.core.engine.postprocess import Scope, cut_short, first_stop, postprocess
from repotune.core.engine.showing import WrittenText


@dataclass(frozen=True)
class Trimmed:
    text: str
    is_done: bool
    """True if more tokens could add nothing to the text."""
    written: WrittenText
    """What a part to show may be chosen from."""


def trim(generation: Generation, hole: Hole, scope: Scope, stops: Sequence[str]) -> Trimmed:
    around = Surroundings.of(hole.text, hole.start, hole.end)
    text = generation.text.replace("\r", "")
    writes_mask = MASK in text and not _user_has_mask_word(generation, hole)
    stop = first_stop(text, (*stops, MASK) if writes_mask else stops)
    text = text[:stop]
    conflict_marker = first_marker(text, around.before, hole.text)
    if conflict_marker is not None:
        stop = conflict_marker
        text = text[:stop]
    kept, is_done = postprocess(text, around, scope, stop is not None or generation.ended_itself)
    if generation.reason == "length" and not is_done:
        kept = cut_short(text, around, scope)

    is_cut_in_first_line = "\n" not in text and (generation.reason == "length" or writes_mask)
    whole_lines = "" if is_cut_in_first_line else kept
    first_line = "" if is_done and not kept else text.partition("\n")[0]
    counter = generation.request.counter
    has_name = counter.has_name if counter else None
    return Trimmed(kept, is_done, WrittenText(around, whole_lines, first_line, generation.probability, has_name))


def _user_has_mask_word(generation: Generation, hole: Hole) -> bool:
    """Return whether the user's own code has the word that masks are spelled with. An index has gaps for masks."""
    request = generation.request
    if MASK in hole.prefix or MASK in hole.suffix or MASK in generation.tokenizer.decode(request.prompt.ids):
        return True
    return request.index is not None and bool(request.index.paths_with(MASK, generation.tokenizer))
