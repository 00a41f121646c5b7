"""Keeping a model's index in step with a working tree, from the file system's events."""

import threading
from collections.abc import Sequence
from itertools import chain, islice
from pathlib import Path

import watchfiles

from repotune.core.config.sections import CorpusSettings
from repotune.core.progress import log
from repotune.core.prompt.context.codebase import Codebase
from repotune.core.runs.opening import OpenModel
from repotune.errors import RepotuneError
from repotune.serve.tree_index import TreeIndex

_RULE_FILES = {".gitignore", ".gitattributes", ".repotuneignore", ".gitmodules", "exclude"}
_MOST_NAMED_FILES = 500  # beyond this, as after a checkout, one walk is cheaper
_QUIET_MS, _LONGEST_WAIT_MS, _POLL_MS = 50, 500, 1500


class Watcher:
    def __init__(self, model: OpenModel, paths: Sequence[Path], settings: CorpusSettings) -> None:
        self._model, self._tree = model, TreeIndex(paths, settings, model.completer.engine.tokenizer)
        self._stopped, self._warned = threading.Event(), set[str]()
        self._thread = threading.Thread(target=self._run, name="watcher", daemon=True)
        self._installing = threading.RLock()
        self._behind = False  # whether an update has failed, so that no list of changes can be trusted
        self.ready = threading.Event()
        """Set once the first index is in use. Until then the model answers from what it had."""
        model.sources = [str(root) for root in self._tree.roots.values()]

    def start(self) -> None:
        self._thread.start()

    def switch_to(self, model: OpenModel) -> None:
        """One with the same tokenizer, which takes the index over."""
        with self._installing:
            model.sources, self._model = self._model.sources, model
            if self._tree.index.paths:
                self._install()

    def stop(self) -> None:
        self._stopped.set()
        if self.ready.is_set():  # a first build is not waited for
            self._thread.join()

    def _run(self) -> None:
        polling = None
        while not self._stopped.is_set():
            try:
                self._watch(polling)
            except (OSError, RuntimeError) as error:  # such as too many folders for the system's limit on watches
                self._warn_once(f"The file system gives no events ({error}), so it is polled.")
                polling, self._behind = True, True
                self._stopped.wait(_POLL_MS / 1000 if self.ready.is_set() else 0)
                self._catch_up(set())

    def _watch(self, polling: bool | None) -> None:
        batches = watchfiles.watch(
            *self._tree.roots.values(),
            watch_filter=lambda _, path: ".git" not in Path(path).parts or Path(path).name in _RULE_FILES,
            step=_QUIET_MS,
            debounce=_LONGEST_WAIT_MS,
            rust_timeout=_QUIET_MS,
            yield_on_timeout=True,  # so that the first index is built after the watch has begun, and misses nothing
            stop_event=self._stopped,
            force_polling=polling,
            poll_delay_ms=_POLL_MS,
            ignore_permission_denied=True,
        )
        for changes in batches:
            if changes or not self.ready.is_set():
                self._catch_up({Path(path) for _, path in changes})

    def _catch_up(self, files: set[Path]) -> None:
        """Whatever is wrong with one state of the tree, the next change is tried anew."""
        try:
            if not self.ready.is_set():
                self._tree.open()
                self._install()
                count = len(self._tree.index.paths)
                log.info(
                    "Watching %s in %s.", "1 file" if count == 1 else f"{count:,} files", ", ".join(self._model.sources)
                )
            elif self._tree.refresh(None if self._behind else _files_to_look_at(files)):
                self._install()
            self._behind = False
        except Exception as error:
            cause = error if isinstance(error, RepotuneError | OSError) else type(error).__name__  # it may quote code
            self._warn_once(f"The index could not be updated, and will be at the next change: {cause}")
            self._behind = True
        self.ready.set()

    def _install(self) -> None:
        with self._installing:
            model, index, builder = self._model, self._tree.index, self._model.completer.builder
            codebase = Codebase(index.documents(builder.tokenizer), index)
            if not builder.layout.cursor_context:  # built here, so that no request has to wait for it
                _ = codebase.retriever
            builder.codebase, model.lookup.index, model.known_paths = codebase, index, index.paths

    def _warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            log.warning("%s", message)


def _files_to_look_at(changed: set[Path]) -> set[Path] | None:
    """None if the whole tree has to be walked. A folder that is moved in has one event for all its files."""
    inside = chain.from_iterable(path.rglob("*") for path in changed if path.is_dir())
    files = changed | set(islice(inside, _MOST_NAMED_FILES))
    return None if len(files) > _MOST_NAMED_FILES or any(file.name in _RULE_FILES for file in files) else files
