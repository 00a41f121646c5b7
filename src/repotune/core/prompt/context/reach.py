"""All the code within reach of a cursor: the rest of its file, the editor's other files, and the repository.

A reach follows from the lines above and below the cursor's own, so it stays the same while that line is typed.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from repotune.core.corpus.document import Hole, line_end, line_start
from repotune.core.corpus.secrets.masking import GAP_MARK
from repotune.core.prompt.context.buffers import readable
from repotune.core.prompt.context.index import RepoIndex, as_text
from repotune.core.prompt.context.part import Part, thinned
from repotune.core.prompt.context.recent import MAX_EDITS, RecentLines, lines_not_in, stripped_lines
from repotune.core.prompt.context.segment import Segment, encode_files
from repotune.core.prompt.context.snippets import Snippet
from repotune.core.prompt.ownership import private_cache
from repotune.core.prompt.tokenizer import Tokenizer

REMEMBERED_LINES = 32  # the present one, the next and that of the last search, for each of a team's typists

_OWN_FILE_CHARACTERS = 24_000  # on each side of the cursor
_EDITED_CHARACTERS = 100_000  # on each side, which are searched for new lines
_PERHAPS_CUT_CHARACTERS = 8000  # some editors send only so many, so their first line shortens with each key
_PROBE_TOKENS = 32
_MAX_PROBES = 12  # on each side of the cursor
_MAX_PLACES_PER_PROBE = 12


@dataclass(frozen=True, eq=False)
class Reach:
    path: str
    above: Segment
    below: Segment
    others: tuple[Part, ...]
    edited_here: str = ""
    """The lines that have lately been added to the cursor's file, however far from the cursor."""
    edited_elsewhere: tuple[RecentLines, ...] = ()
    """What has lately been added to other files, saved or not, the newest last."""


class ReachFinder:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._reach = private_cache(REMEMBERED_LINES)(self._build)
        self._own_part = private_cache(REMEMBERED_LINES)(partial(Segment.of_own_file, tokenizer))
        self._editor_part = private_cache(8)(self._index_editor_files)
        self._encode_editor_file = private_cache(128)(lambda text: next(encode_files(tokenizer, [text])))
        self._edited_here = private_cache(8)(self._find_edited_here)
        self._edits_in_buffers = private_cache(2)(self._find_edits_in_buffers)
        self._old_lines_here = private_cache(2)(self._old_lines)

    def find(self, hole: Hole, index: RepoIndex, editor_files: Sequence[Snippet] = ()) -> Reach:
        """Return the hole's reach. Nothing from the start of its first line to the end of its last is read."""
        start = line_start(hole.text, hole.start)
        above = _whole_lines_above(hole.text, start, _OWN_FILE_CHARACTERS)
        end = line_end(hole.text, hole.end) + 1
        below = hole.text[end : end + _OWN_FILE_CHARACTERS]
        far_above = _whole_lines_above(hole.text, start, _EDITED_CHARACTERS)
        far_below = hole.text[end : end + _EDITED_CHARACTERS].rpartition("\n")[0]
        edited = self._edited_here(hole.path, far_above, far_below, index)
        return self._reach(hole.path, above, below, edited, index, tuple(readable(editor_files)))

    def _build(
        self,
        path: str,
        text_above: str,
        text_below: str,
        edited_here: str,
        index: RepoIndex,
        editor_files: tuple[Snippet, ...],
    ) -> Reach:
        above = Segment.of_own_file(self._tokenizer, path, text_above)
        below = self._own_part(path, text_below)  # this stays the same while a hunk is typed
        if not path:  # many editors do not say which file they are in
            path = _recognise_file([above, below], index)
            above = replace(above, paths=np.array([path]))
            below = replace(below, paths=np.array([path]))
        replaced = tuple(file.path for file in editor_files if file.whole)
        others = list(index.apart_from(path, replaced))
        if editor_files:
            others.append(self._editor_part(editor_files))
        saved = [edit for edit in index.edits if edit.path not in (path, *replaced)]
        unsaved = self._edits_in_buffers(editor_files, index)
        # All of a file that the index lacks looks new, though it may only have been opened. So it ranks as the oldest.
        of_unknown_age = [edit for edit in unsaved if edit.path not in index.paths]
        newest = [edit for edit in unsaved if edit.path in index.paths]
        edits = (*of_unknown_age, *saved, *newest)[-MAX_EDITS:]
        return Reach(path, above, below, tuple(others), edited_here, edits)

    def _find_edited_here(self, path: str, above: str, below: str, index: RepoIndex) -> str:
        if not path:
            return ""
        lines = lines_not_in(self._old_lines_here(path, index), f"{below}\n{above}".split("\n"))
        return RecentLines(path, lines).text

    def _find_edits_in_buffers(self, files: tuple[Snippet, ...], index: RepoIndex) -> list[RecentLines]:
        """Return the edits, the newest last. `files` has the newest first."""
        edits = []
        for file in [file for file in files if file.whole][:MAX_EDITS]:
            text = as_text(self._encode_editor_file(file.text), self._tokenizer, GAP_MARK)
            edits.append(RecentLines(file.path, lines_not_in(self._old_lines(file.path, index), text.split("\n"))))
        return [edit for edit in reversed(edits) if edit.lines]

    def _old_lines(self, path: str, index: RepoIndex) -> frozenset[str]:
        """Return the lines of a saved file, less those that a recent edit has added."""
        recent = "".join(edit.text for edit in index.edits if edit.path == path)
        return stripped_lines(index.text_of(path, self._tokenizer, GAP_MARK) or "") - stripped_lines(recent)

    def _index_editor_files(self, files: tuple[Snippet, ...]) -> Part:
        encoded = [self._encode_editor_file(file.text) for file in files]
        return Part(Segment.build(self._tokenizer, [file.path for file in files], encoded))


def _whole_lines_above(text: str, end: int, max_characters: int) -> str:
    above = text[max(0, end - max_characters) : end]
    return above.partition("\n")[2] if len(above) > _PERHAPS_CUT_CHARACTERS else above


def _recognise_file(sides: Sequence[Segment], index: RepoIndex) -> str:
    """Return the path of the one indexed file that has most of the text around the cursor, or "" if none has."""
    probes = [probe for side in sides for probe in _probes(side)]
    votes: Counter[str] = Counter()
    for probe in probes:
        for part in index.apart_from(""):
            matches = part.matches(probe)
            if len(matches) == _PROBE_TOKENS:
                places = part.places([thinned(matches[-1], _MAX_PLACES_PER_PROBE)])
                votes.update(part.segment.paths_at(places))
    if not votes:
        return ""
    [(path, num_votes), *runners_up] = votes.most_common(2)
    is_tied = any(count == num_votes for _, count in runners_up)
    return path if num_votes > len(probes) / 2 and not is_tied else ""


def _probes(side: Segment) -> list[list[int]]:
    """Return runs of tokens from all over a segment, but not from its ends, where the file may have other tokens."""
    ends = range(_PROBE_TOKENS + 2, len(side.tokens) - 3, _PROBE_TOKENS)
    step = len(ends) // _MAX_PROBES + 1
    return [side.tokens[end - _PROBE_TOKENS : end].tolist() for end in ends[::step]]
