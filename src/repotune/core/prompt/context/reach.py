"""All the code within reach of a cursor: the rest of its file, the editor's other files, and the repository.

It follows from the lines above and below the cursor's own, so it stays the same while that line is typed.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from repotune.core.corpus.document import Hole, line_end, line_start
from repotune.core.prompt.context.buffers import readable
from repotune.core.prompt.context.index import RepoIndex
from repotune.core.prompt.context.part import Part, thinned
from repotune.core.prompt.context.segment import Segment, encode_files
from repotune.core.prompt.context.snippets import Snippet
from repotune.core.prompt.tokenizer import Tokenizer

_OWN_CHARACTERS = 24_000  # on each side of the cursor
_PERHAPS_CUT = 8000  # some editors send only so many characters, so their first line shortens with each key
REMEMBERED_LINES = 32  # the present one and the next, for each of a team's typists
_PROBE_TOKENS, _PROBES = 32, 12


@dataclass(frozen=True, eq=False)
class Reach:
    path: str
    above: Segment
    below: Segment
    others: tuple[Part, ...]
    text_above: str
    text_below: str


class ReachFinder:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._reach = lru_cache(REMEMBERED_LINES)(self._build)
        self._editor_part = lru_cache(8)(self._index_editor_files)
        self._encode_editor_file = lru_cache(128)(lambda text: next(encode_files(tokenizer, [text])))

    def find(self, hole: Hole, index: RepoIndex | None, editor_files: Sequence[Snippet] = ()) -> Reach:
        """Nothing from the start of the hole's first line to the end of its last is read."""
        start, end = line_start(hole.text, hole.start), line_end(hole.text, hole.end) + 1
        above = hole.text[max(0, start - _OWN_CHARACTERS) : start]
        if len(above) > _PERHAPS_CUT:
            above = above.partition("\n")[2]
        return self._reach(
            hole.path, above, hole.text[end : end + _OWN_CHARACTERS], index, tuple(readable(editor_files))
        )

    def _build(
        self, path: str, above: str, below: str, index: RepoIndex | None, editor_files: tuple[Snippet, ...]
    ) -> Reach:
        sides = [Segment.of(self._tokenizer, [path], [text]) for text in (above, below)]
        others = []
        if index:
            path = path or _saved_as(sides, index)
            sides = [replace(side, paths=np.array([path])) for side in sides]
            others += index.apart_from(path, tuple(file.path for file in editor_files if file.whole))
        if editor_files:
            others.append(self._editor_part(editor_files))
        return Reach(path, sides[0], sides[1], tuple(others), above, below)

    def _index_editor_files(self, files: tuple[Snippet, ...]) -> Part:
        encoded = [self._encode_editor_file(file.text) for file in files]
        return Part(Segment.build(self._tokenizer, [file.path for file in files], encoded))


def _saved_as(sides: Sequence[Segment], index: RepoIndex) -> str:
    """Many editors do not say which file they are in. It is the one that has most of the text around the cursor."""
    votes, probes = Counter[str](), 0
    for side in sides:
        ends = range(_PROBE_TOKENS + 2, len(side.tokens) - 3, _PROBE_TOKENS)
        for end in ends[:: len(ends) // _PROBES + 1]:
            probes += 1
            for part in index.apart_from(""):
                found = part.matches(side.tokens[end - _PROBE_TOKENS : end].tolist())
                if len(found) == _PROBE_TOKENS:
                    places = part.places([thinned(found[-1], _PROBES)])
                    votes.update(set(part.segment.paths[part.segment.file_of(places)].tolist()))
    best = votes.most_common(2)
    clear = best and best[0][1] > probes / 2 and (len(best) == 1 or best[1][1] < best[0][1])
    return best[0][0] if clear else ""
