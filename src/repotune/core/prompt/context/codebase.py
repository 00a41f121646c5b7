"""The files that may be retrieved from, indexed on demand in whichever way a layout asks for."""

from collections.abc import Iterable
from functools import cached_property

from repotune.core.corpus.document import Document
from repotune.core.prompt.context.index import RepoIndex
from repotune.core.prompt.context.retrieval import Retriever
from repotune.core.prompt.tokenizer import Tokenizer


class Codebase:
    def __init__(self, documents: Iterable[Document] = (), index: RepoIndex | None = None) -> None:
        """`documents` are read once, and only if an index has to be built from them."""
        self._unread, self._index = documents, index

    @cached_property
    def retriever(self) -> Retriever:
        return Retriever(self._documents)

    @property
    def paths(self) -> set[str]:
        return {document.path for document in self._documents}

    def index(self, tokenizer: Tokenizer) -> RepoIndex:
        """Built once, since a base and the models that are tuned from it give text the same ids."""
        if self._index is None:
            self._index = RepoIndex.of(self._documents, tokenizer)
        return self._index

    @cached_property
    def _documents(self) -> list[Document]:
        return list(self._unread)
