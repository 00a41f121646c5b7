"""The one owner of a repository's index."""

from collections.abc import Sequence

from repotune.core.corpus.document import Document, Hole
from repotune.core.prompt.context.index import RepoIndex
from repotune.core.prompt.tokenizer import Tokenizer


class Codebase:
    """The code that a prompt may draw on.

    An index never changes. A request takes one `snapshot` and uses it for its snippets, its counts and its drafts, so
    a `replace` from another thread never disturbs a request that is under way.
    """

    def __init__(self, documents: Sequence[Document] = (), index: RepoIndex | None = None) -> None:
        """If there is no `index`, one is built from `documents` when it is first asked for."""
        self._documents = documents
        self._index = index

    def snapshot(self, tokenizer: Tokenizer) -> RepoIndex:
        """Return the present index. It suits a base and all models tuned from it, which give text the same ids."""
        if self._index is None:
            self._index = RepoIndex.of(self._documents, tokenizer)
        return self._index

    def snapshot_at(self, hole: Hole, tokenizer: Tokenizer) -> RepoIndex:
        """Return the index for a request at this hole."""
        return self.snapshot(tokenizer)

    def replace(self, index: RepoIndex) -> None:
        self._index = index
