"""The watcher keeps a model's index in step with a working tree, from the file system's events."""

import threading
import time
from collections.abc import Sequence
from contextlib import closing
from itertools import chain, islice
from pathlib import Path

import watchfiles

from repotune.core.config.sections import CorpusSettings
from repotune.core.corpus import secrets
from repotune.core.corpus.roots import is_folder
from repotune.core.processes import give_back_memory
from repotune.core.progress import log
from repotune.core.prompt.context.codebase import Codebase
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.errors import RepotuneError
from repotune.serve.tree_index import TreeIndex

_RULE_FILES = {".gitignore", ".gitattributes", ".repotuneignore", ".gitmodules", "exclude", "pyvenv.cfg"}
_MAX_NAMED_FILES = 500  # beyond this, as after a checkout, one walk is cheaper
_QUIET_MS = 200  # watchfiles wakes this often even when nothing happens, which a laptop pays for
_IDLE_MS = 1000
_LONGEST_WAIT_MS = 500
_POLL_MS = 1500
_POLL_PAUSE_FACTOR = 10  # the pause is this many times as long as the walk, so that a large tree takes up no core
_LONGEST_PAUSE_SECONDS = 30
_MAX_RETRIES = 3
_GIT_INDEX = (".git", "index")


class Watcher:
    def __init__(
        self, codebase: Codebase, tokenizer: Tokenizer, paths: Sequence[Path], settings: CorpusSettings
    ) -> None:
        self.codebase = codebase
        self._tree = TreeIndex(paths, settings, tokenizer)
        self._stopped = threading.Event()
        self._logged_warnings: set[str] = set()
        self._thread = threading.Thread(target=self._run, name="watcher", daemon=True)
        self._needs_full_walk = False  # after a failed update, no list of changes can be trusted
        self.ready = threading.Event()
        """This is set once the first index is in use. Until then the model answers from what it had."""
        self.sources = tuple(str(root) for root in self._tree.roots.values())

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        if self.ready.is_set():  # a first build is not waited for
            self._thread.join()

    def _run(self) -> None:
        num_misses = 0
        while not self._stopped.is_set():
            try:
                self._watch()
                num_misses = 0
            except (OSError, RuntimeError) as error:  # such as too many folders for the system's limit on watches
                num_misses += 1
                may_pass = isinstance(error, FileNotFoundError)  # a folder may go while its watch is being set
                if not may_pass or num_misses > _MAX_RETRIES:
                    self._warn_once(f"The file system gives no events ({error}), so it is polled.")
                    self._poll()

    def _watch(self) -> None:
        """Follow the roots' events, until one of the roots goes, comes back, or is another folder than it was."""
        roots = self._identify_roots()
        self._needs_full_walk = True
        self._catch_up(set())
        self._needs_full_walk = True
        if not roots:
            while not self._stopped.wait(_IDLE_MS / 1000) and not self._identify_roots():
                pass
            return
        batches = watchfiles.watch(
            *roots,
            watch_filter=_may_change_the_index,
            step=_QUIET_MS,
            debounce=_LONGEST_WAIT_MS,
            rust_timeout=_IDLE_MS,
            yield_on_timeout=True,  # so that the tree is walked again once the watch has begun, and nothing is missed
            stop_event=self._stopped,
            poll_delay_ms=_POLL_MS,
            ignore_permission_denied=False,  # or watchfiles would drop any error, and watch just a part of the tree
        )
        with closing(batches):
            for number, changes in enumerate(batches):
                # A new folder can get the number of a deleted one, so the event counts too.
                deleted = {Path(path) for change, path in changes if change == watchfiles.Change.deleted}
                if self._identify_roots() != roots or not deleted.isdisjoint(roots):
                    return
                if any(change == watchfiles.Change.added and is_folder(Path(path)) for change, path in changes):
                    _check_room_for_watches(next(iter(roots)))
                if changes or number == 0:
                    self._catch_up({Path(path) for _, path in changes})

    def _poll(self) -> None:
        """Walk the tree again and again. Unlike watchfiles' own polling, a walk does not enter ignored folders."""
        while True:
            started = time.monotonic()
            self._identify_roots()
            self._needs_full_walk = True
            self._catch_up(set())
            pause_seconds = min(_POLL_PAUSE_FACTOR * (time.monotonic() - started), _LONGEST_PAUSE_SECONDS)
            if self._stopped.wait(max(_POLL_MS / 1000, pause_seconds)):
                return

    def _identify_roots(self) -> dict[Path, tuple[int, int]]:
        """Return the device and the inode of each root that is there."""
        identities = {}
        for root in self._tree.roots.values():
            try:
                status = root.stat()
            except OSError as error:
                self._warn_once(f"{root} cannot be read ({error.strerror}). It will be indexed when it is back.")
            else:
                identities[root] = (status.st_dev, status.st_ino)
        return identities

    def _catch_up(self, changed: set[Path]) -> None:
        """Bring the index up to date. Whatever is wrong with one state of the tree, the next change is tried anew."""
        try:
            if self.ready.is_set():
                self._refresh_index(changed)
            else:
                self._open_index()
            self._needs_full_walk = False
        except Exception as error:
            # The message of any other error may quote code.
            cause = error if isinstance(error, RepotuneError | OSError) else type(error).__name__
            self._warn_once(f"The index could not be updated, and will be at the next change: {cause}")
            self._needs_full_walk = True
        secrets.clear_caches()
        give_back_memory()
        self.ready.set()

    def _open_index(self) -> None:
        self._tree.open()
        self.codebase.replace(self._tree.index)
        num_files = len(self._tree.index.paths)
        files = "1 file" if num_files == 1 else f"{num_files:,} files"
        log.info("Watching %s in %s.", files, ", ".join(self.sources))

    def _refresh_index(self, changed: set[Path]) -> None:
        if any(path.parts[-2:] == _GIT_INDEX for path in changed):
            changed = {path for path in changed if path.parts[-2:] != _GIT_INDEX} | self._tree.tracked_only
        files = None if self._needs_full_walk else _files_to_look_at(changed)
        if self._tree.refresh(files, changed):
            self.codebase.replace(self._tree.index)

    def _warn_once(self, message: str) -> None:
        if message not in self._logged_warnings:
            self._logged_warnings.add(message)
            log.warning("%s", message)


def _check_room_for_watches(folder: Path) -> None:
    """Raise an error if the system has no watch left. watchfiles says nothing when it cannot watch a new folder."""
    batches = watchfiles.watch(
        folder, recursive=False, step=1, rust_timeout=1, yield_on_timeout=True, ignore_permission_denied=False
    )
    with closing(batches):
        next(batches)


def _may_change_the_index(change: watchfiles.Change, path: str) -> bool:
    file = Path(path)
    return ".git" not in file.parts or file.name in _RULE_FILES or file.parts[-2:] == _GIT_INDEX


def _files_to_look_at(changed: set[Path]) -> set[Path] | None:
    """Return the files that these events are about, or None if the whole tree has to be walked."""
    # A folder that is moved in has one event for all its files.
    in_folders = chain.from_iterable(path.rglob("*") for path in changed if path.is_dir())
    files = changed | set(islice(in_folders, _MAX_NAMED_FILES))
    if len(files) > _MAX_NAMED_FILES or any(file.name in _RULE_FILES for file in files):
        return None
    return files
