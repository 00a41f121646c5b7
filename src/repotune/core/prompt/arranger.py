"""The pieces of a prompt, put in the order that the table in `formats.py` gives."""

from typing import NamedTuple

from repotune.core.prompt.families import Markers
from repotune.core.prompt.layout import Layout
from repotune.core.prompt.pieces import Pieces
from repotune.errors import ModelError


class _TokenRun(NamedTuple):
    ids: list[int]
    is_context: bool = False
    """True for ordinary text, which training may learn besides the middle."""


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
        context = []
        for run in self._runs(pieces):
            if run.is_context:
                context.append(range(len(ids), len(ids) + len(run.ids)))
            ids += run.ids
        return ids, context

    def _runs(self, pieces: Pieces) -> list[_TokenRun]:
        bos = _TokenRun(self._bos)
        files = []  # [FILE path snippet]... [FILE path]
        for snippet in pieces.snippets:
            files += [_TokenRun(snippet.header), _TokenRun(snippet.text, is_context=True)]
        files.append(_TokenRun(pieces.header))

        if self._markers is None:
            return [bos, *files, _TokenRun(pieces.prefix, is_context=True)]

        suffix_first = self._layout.format.order == "suffix_first"
        opening = _TokenRun(pieces.opening)
        prefix = [_TokenRun([self._markers.prefix]), _TokenRun(pieces.prefix, is_context=True)]
        # Behind the prefix, each hole has a suffix of its own, and learning them all would cost more than it gave.
        suffix = [_TokenRun([self._markers.suffix]), _TokenRun(pieces.suffix, is_context=suffix_first)]
        lead = [_TokenRun(self._middle), _TokenRun(pieces.lead, is_context=True)]

        if self._layout.format.continuous:
            preamble = [opening]
            body = [*suffix, *files, *prefix, *lead]
        elif suffix_first:
            preamble = [opening, *files]
            body = [*suffix, *prefix, *lead]
        else:
            preamble = [opening, *files]
            body = [*prefix, *suffix, *lead]

        if self._opens_with_bos:
            return [bos, *preamble, *body]
        return [*preamble, bos, *body]
