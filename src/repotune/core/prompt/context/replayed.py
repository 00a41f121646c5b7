"""The codebase of a replay, in which each line sees the repository as it stood when that line was typed."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from repotune.core.corpus.document import Document, Hole
from repotune.core.corpus.replay import CommitReplay
from repotune.core.corpus.secrets.documents import with_gap_marks
from repotune.core.corpus.secrets.masking import GAP_MARK
from repotune.core.prompt.context.codebase import Codebase
from repotune.core.prompt.context.index import RepoIndex, as_text
from repotune.core.prompt.context.recent import MAX_EDITS, RecentLines, with_edit
from repotune.core.prompt.context.segment import encode_files
from repotune.core.prompt.tokenizer import Tokenizer

_REMEMBERED_MOMENTS = 4


class ReplayedCodebase(Codebase):
    """A hole that names no commit gets the files at the cut-off."""

    def __init__(self, replay: CommitReplay) -> None:
        super().__init__(replay.at_cut_off())
        self._replay = replay
        self._tokens: dict[Document, np.ndarray] = {}
        self._index_at = lru_cache(_REMEMBERED_MOMENTS)(self._build)

    def snapshot_at(self, hole: Hole, tokenizer: Tokenizer) -> RepoIndex:
        return self._index_at(hole.commit, hole.path, tokenizer) if hole.commit else self.snapshot(tokenizer)

    def _build(self, commit: str, path: str, tokenizer: Tokenizer) -> RepoIndex:
        changed = self._replay.changed_before(commit, path)
        latest = self._replay.typed_before(commit, path)[-MAX_EDITS:]
        new = list({*changed, *(file.after for file in latest)} - self._tokens.keys())
        self._tokens |= zip(new, encode_files(tokenizer, [with_gap_marks(file) for file in new]), strict=True)
        edits: tuple[RecentLines, ...] = ()
        for file in latest:
            text = as_text(self._tokens[file.after], tokenizer, GAP_MARK)
            edits = with_edit(edits, file.after.path, file.before, text)
        tokens = {file.path: self._tokens[file] for file in changed}
        return replace(self.snapshot(tokenizer).updated(tokenizer, tokens, lasts=False), edits=edits)
