"""Keeping retrieval and the lookup drafter in step with a working tree."""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from repotune.core.config.sections import CorpusSettings
from repotune.core.corpus.document import Document
from repotune.core.corpus.scan import resolve_roots, scan
from repotune.core.corpus.walk import Found, walk
from repotune.core.engine.lookup import LookupIndex
from repotune.core.progress import log
from repotune.core.prompt.context.retrieval import Retriever
from repotune.core.runs.opening import OpenModel
from repotune.errors import CorpusError

_SHORTEST_PAUSE = 1.5
_PAUSE_PER_SECOND_OF_WORK = 15  # so that a large tree is looked at less often


class Watcher:
    """Reads the folders with the same scan as training, again whenever a file that it would read has changed."""

    def __init__(self, model: OpenModel, paths: Sequence[Path], settings: CorpusSettings) -> None:
        self._model, self._paths = model, [path.resolve() for path in paths]
        self._settings = settings.model_copy(update={"validation": (), "test": (), "until": None})
        self._roots = resolve_roots(paths, self._settings)[0]
        self._encoded: dict[str, list[int]] = {}
        self._stopped = threading.Event()
        self._state = self._look()
        self._install(scan(self._paths, self._settings).documents)
        log.info("Following %d files in %s.", len(model.known_paths), ", ".join(map(str, paths)))

    def start(self) -> None:
        threading.Thread(target=self._follow, name="follower", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def refresh(self) -> None:
        if (state := self._look()) != self._state:
            self._state = state
            try:
                self._install(scan(self._paths, self._settings).documents)
            except CorpusError:  # nothing usable is left, for now
                self._install(())

    def _follow(self) -> None:
        worked = 0.0
        while not self._stopped.wait(max(_SHORTEST_PAUSE, worked * _PAUSE_PER_SECOND_OF_WORK)):
            started = time.thread_time()
            self.refresh()
            worked = time.thread_time() - started

    def _look(self) -> dict[str, tuple[int, int]]:
        state = {}
        for label, root in self._roots.items():
            for entry in walk(root, label, self._settings):
                with suppress(OSError):
                    if isinstance(entry, Found):
                        status = entry.file.stat()
                        state[entry.path] = (status.st_mtime_ns, status.st_size)
        return state

    def _install(self, documents: Sequence[Document]) -> None:
        """Each index is built aside and swapped in whole, so a request under way is not disturbed."""
        model, known = self._model, self._encoded
        encode = model.completer.engine.tokenizer.encode
        self._encoded = {document.text: known.get(document.text) or encode(document.text) for document in documents}
        index = LookupIndex.build(documents, [self._encoded[document.text] for document in documents])
        model.completer.builder.retriever = Retriever(documents)
        model.lookup.index = index
        model.sources = [str(root) for root in self._roots.values()]
        model.known_paths = {document.path for document in documents}
