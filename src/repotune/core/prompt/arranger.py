"""The pieces of a prompt, put in the order that the table in `formats.py` gives, and grouped into blocks."""

from collections.abc import Iterator
from itertools import groupby
from typing import Literal, NamedTuple

from repotune.core.prompt.blocks import Block
from repotune.core.prompt.families import Markers
from repotune.core.prompt.layout import Layout
from repotune.core.prompt.pieces import Pieces
from repotune.errors import ModelError

_Part = Literal["opening", "snippets", "prefix", "line", "suffix", "recent"]
"""The part of a prompt that some tokens belong to. `line` is the suffix up to its first line break.

`recent` tokens come last and attend to all that is before them, and each other part is read apart.
"""


class _TokenRun(NamedTuple):
    ids: list[int]
    part: _Part
    is_context: bool = False
    """True for ordinary text, which training may learn besides the middle."""
    continues: bool = False
    """True if the run is the rest of the same text as the run before."""


class Arranger:
    def __init__(self, layout: Layout, markers: Markers | None, bos: list[int], opens_with_bos: bool) -> None:
        self._layout = layout
        self._markers = markers
        self._bos = bos
        self._opens_with_bos = opens_with_bos
        self._middle = []
        omits_middle = layout.format.continuous and layout.lead_lines > 0
        if markers and markers.middle is not None and not omits_middle:
            self._middle = [markers.middle]

    def arrange(self, pieces: Pieces, room: int) -> tuple[list[int], list[range]]:
        """Cut `pieces` so that the prompt fits in `room` tokens. Return its ids and the positions of its context."""
        room -= len(self._bos) + len(self._middle)
        if self._markers:
            room -= 2  # PRE and SUF
        if room < 0:
            raise ModelError(f"The answer leaves no room for a prompt in {self._layout.limit} tokens. Ask for fewer.")
        pieces.cut_to(room)

        ids: list[int] = []
        context: list[range] = []
        for run in self._runs(pieces):
            if run.is_context:
                start = context.pop().start if run.continues else len(ids)
                context.append(range(start, len(ids) + len(run.ids)))
            ids += run.ids
        return ids, context

    def blocks(self, pieces: Pieces) -> tuple[Block, ...]:
        """Return the blocks of pieces that have been arranged. There are none if nothing would be read apart."""
        runs = [run for run in self._runs(pieces) if run.ids]
        parts = [(part, sum((tuple(run.ids) for run in own), ())) for part, own in groupby(runs, lambda run: run.part)]
        if len(parts) < 3 or parts[-1][0] != "recent":
            return ()
        return tuple(self._blocks(parts[:-1], pieces))

    def _blocks(self, parts: list[tuple[_Part, tuple[int, ...]]], pieces: Pieces) -> Iterator[Block]:
        """Each part is read behind the prompt's opening, which takes the attention that has nowhere else to go."""
        first_part, first_ids = parts[0]
        opening = first_ids if first_part == "opening" else first_ids[:1]
        yield Block((), opening)
        for part, ids in [(first_part, first_ids[len(opening) :]), *parts[1:]]:
            if ids:
                yield Block(opening + self._markers_before(part, pieces), ids, is_prefix=part == "prefix")

    def _markers_before(self, part: _Part, pieces: Pieces) -> tuple[int, ...]:
        """Return the tokens that tell a part what it is, where they stand in an earlier part of the prompt."""
        prompt_format = self._layout.format
        if self._markers is None or prompt_format.order == "prefix_first":
            return ()
        if part == "suffix" and pieces.suffix_break:
            return (self._markers.suffix, pieces.suffix_break[1])
        if part == "prefix" and not prompt_format.continuous:
            return (self._markers.suffix,)
        return ()

    def _runs(self, pieces: Pieces) -> list[_TokenRun]:
        snippets = []  # [FILE path snippet]...
        for snippet in pieces.snippets:
            snippets += [_TokenRun(snippet.header, "snippets"), _TokenRun(snippet.text, "snippets", is_context=True)]
        prefix, lead = self._text_before_cursor(pieces)
        if self._markers is None:
            return [_TokenRun(self._bos, "opening"), *snippets, _TokenRun(pieces.header, "prefix"), *prefix]

        suffix_first = self._layout.format.order == "suffix_first"
        prefix.insert(0, _TokenRun([self._markers.prefix], "prefix"))
        suffix = self._suffix(pieces, self._markers.suffix)

        opening = _TokenRun(pieces.opening, "opening")
        if self._layout.format.continuous:
            preamble = [opening]
            body = [*suffix, *snippets, _TokenRun(pieces.header, "prefix"), *prefix, *lead]
        else:
            body = [*suffix, *prefix, *lead] if suffix_first else [*prefix, *suffix, *lead]
            preamble = [opening, *snippets, _TokenRun(pieces.header, body[0].part)]

        if self._opens_with_bos:
            return [_TokenRun(self._bos, "opening"), *preamble, *body]
        return [*preamble, _TokenRun(self._bos, preamble[-1].part), *body]

    def _suffix(self, pieces: Pieces, marker: int) -> list[_TokenRun]:
        if self._layout.format.order == "prefix_first":
            # Such a suffix must see the prefix: read apart, it moves the predictions three times as far. And it is no
            # context to learn, since each hole has its own, and learning them all would cost more than it gave.
            return [_TokenRun([marker, *pieces.suffix], "recent")]
        num_on_line = pieces.suffix_break[0] if pieces.suffix_break else len(pieces.suffix)
        return [
            _TokenRun([marker], "line"),
            _TokenRun(pieces.suffix[:num_on_line], "line", is_context=True),
            _TokenRun(pieces.suffix[num_on_line:], "suffix", is_context=True, continues=True),
        ]

    def _text_before_cursor(self, pieces: Pieces) -> tuple[list[_TokenRun], list[_TokenRun]]:
        """Return the runs of the prefix and those of the lead, with its marker."""
        num_older = max(0, len(pieces.prefix) + len(pieces.lead) - pieces.num_recent_tokens)
        prefix = [
            _TokenRun(pieces.prefix[:num_older], "prefix", is_context=True),
            _TokenRun(pieces.prefix[num_older:], "recent", is_context=True, continues=True),
        ]
        num_older_in_lead = max(0, num_older - len(pieces.prefix)) if self._layout.format.whole_lead else 0
        lead = [
            _TokenRun(self._middle, "prefix" if num_older_in_lead else "recent"),
            _TokenRun(pieces.lead[:num_older_in_lead], "prefix", is_context=True),
            _TokenRun(pieces.lead[num_older_in_lead:], "recent", is_context=True, continues=True),
        ]
        return prefix, lead
