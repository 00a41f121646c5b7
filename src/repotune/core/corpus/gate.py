"""The one gate for text from other files: what `scan` would skip is no context, by whichever route it comes.

A file on this machine is judged by the rules that hold where it lies. A file of a client elsewhere is judged by the
served folders' rules, at every place in them that its name could mean, and is left out if any of those is. Text that
has no name, like a new buffer or the clipboard, has no rule against it, so it is judged by its content alone.
"""

import os
import threading
import time
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from repotune.core.config.sections import CorpusSettings
from repotune.core.corpus import rules
from repotune.core.corpus.document import Skip
from repotune.core.corpus.editor_names import EditorName
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.placing import Placement, Placer
from repotune.core.corpus.source_files import read_document
from repotune.core.corpus.text import normalize
from repotune.core.corpus.walk import NOT_INCLUDED, Found, judge_files
from repotune.errors import CorpusError

MAX_JUDGED_FILES = 128
"""The number of a request's files that are looked at, the newest first. The others are no context."""

_MAX_NAME_CHARACTERS = 4096
_MAX_NAME_PARTS = 32
_MAX_NEW_PATHS = 1000  # files and folders that git is asked about in one request; other names wait for the next
_REMEMBERED_NAMES = 4 * MAX_JUDGED_FILES
_VERDICT_SECONDS = 30  # this bounds how long a rule that is in none of `_RULE_FILES`, as in git's own config, is missed
_RULE_FILES = (".gitignore", ".repotuneignore", ".gitattributes", ".git/info/exclude", ".git/index")

_Stamp = tuple[int, int, int] | None


@dataclass(frozen=True)
class _NameVerdict:
    is_admitted: bool
    is_vouched_for: bool
    """The user has asked for the file, whatever its header says."""
    stamps: dict[str, _Stamp]
    """The state of each file that the verdict rests on."""
    expiry: float


_REFUSED = _NameVerdict(is_admitted=False, is_vouched_for=False, stamps={}, expiry=0)


class ContextGate:
    """The gate runs at each key, so it asks git only about a new name, or after a file with rules has changed."""

    def __init__(self, roots: Iterable[str | Path] = (), settings: CorpusSettings | None = None) -> None:
        self._roots = [Path(os.path.realpath(root)) for root in roots]
        self._settings = settings or CorpusSettings()
        self._verdicts: OrderedDict[str, _NameVerdict] = OrderedDict()
        self._lock = threading.Lock()

    def admits(self, files: Sequence[tuple[str, str]]) -> list[bool]:
        """Return whether each file may be context. A file is an editor's name for it and its text, the newest last."""
        newest = files[-MAX_JUDGED_FILES:]
        verdicts = self._verdicts_on([name for name, _ in reversed(newest)])
        answers = [False] * (len(files) - len(newest))
        for name, text in newest:
            verdict = verdicts.get(name, _REFUSED)
            may_be_read = verdict.is_admitted and len(text) <= self._settings.max_file_bytes
            answers.append(may_be_read and self._text_reason(text, verdict.is_vouched_for) is None)
        return answers

    def admitted_names(self, names: Iterable[str]) -> set[str]:
        """Return those of the names whose files may be context. The newest is last."""
        files = [(name, "") for name in dict.fromkeys(names)]
        return {name for (name, _), is_admitted in zip(files, self.admits(files), strict=True) if is_admitted}

    def _text_reason(self, text: str, is_vouched_for: bool) -> str | None:
        content = normalize(text).removeprefix("\ufeff")
        reason = rules.text_reason(content, self._settings.max_line_length, is_vouched_for)
        return None if reason == rules.EMPTY else reason  # an emptied buffer still takes the place of its saved file

    def _verdicts_on(self, names: Sequence[str]) -> dict[str, _NameVerdict]:
        stamp_of = cache(_stamp)
        verdicts = {name: _REFUSED for name in names if len(name) > _MAX_NAME_CHARACTERS}
        with self._lock:
            for name in names:
                verdict = self._verdicts.get(name)
                if verdict and _still_holds(verdict, stamp_of):
                    verdicts[name] = verdict
            judged = self._judge_names([name for name in names if name not in verdicts], stamp_of)
            for name, verdict in judged.items():
                self._verdicts[name] = verdict
                self._verdicts.move_to_end(name)
            while len(self._verdicts) > _REMEMBERED_NAMES:
                self._verdicts.popitem(last=False)
        return verdicts | judged

    def _judge_names(self, names: Sequence[str], stamp_of: Callable[[str], _Stamp]) -> dict[str, _NameVerdict]:
        """Return verdicts on as many of the first names as one request may cost."""
        placements = self._place(names)
        # The stamps come first, so that a rule that changes in the meantime is noticed.
        stamps = {name: {path: stamp_of(path) for path in _grounds(found)} for name, found in placements.items()}
        entries = self._judge_placements(set().union(*placements.values()))

        expiry = time.monotonic() + _VERDICT_SECONDS
        verdicts = {}
        for name, found in placements.items():
            own_entries = [entries[placement] for placement in found]
            is_vouched_for = any(isinstance(entry, Found) and entry.named for entry in own_entries)
            is_admitted = _all_are_read(own_entries) if found else not _looks_skipped(EditorName.parse(name))
            verdicts[name] = _NameVerdict(is_admitted, is_vouched_for, stamps[name], expiry)
        return verdicts

    def _place(self, names: Sequence[str]) -> dict[str, set[Placement]]:
        placer = Placer(self._roots)
        placements = {}
        paths: set[Path] = set()
        for name in dict.fromkeys(names):
            editor_name = EditorName.parse(name)
            if _is_refused_anywhere(editor_name):
                continue
            placements[name] = set() if editor_name.names_no_file else placer.placements(editor_name)
            paths.update(path for _, file in placements[name] for path in (file, *file.parents))
            if len(paths) > _MAX_NEW_PATHS:
                break
        return placements

    def _judge_placements(self, placements: Collection[Placement]) -> dict[Placement, Found | Skip]:
        files_by_root = defaultdict(list)
        for root, file in placements:
            files_by_root[root].append(file)
        entries: dict[Placement, Found | Skip] = {}
        for root, files in files_by_root.items():
            try:
                judged = judge_files(root, self._settings, files)
            except (CorpusError, OSError):
                judged = {file: Skip(file.name, "its rules cannot be read") for file in files}
            for file, entry in judged.items():
                entries[Placement(root, file)] = self._as_saved(entry) if root in self._roots else entry
        return entries

    def _as_saved(self, entry: Found | Skip) -> Found | Skip:
        """Judge a file by its saved text too, since a piece from its middle does not show that it is generated."""
        if isinstance(entry, Skip) or not os.path.isfile(entry.file) or entry.file.is_symlink():  # noqa: PTH113
            return entry
        saved = read_document(entry, self._settings, Languages())
        return saved if isinstance(saved, Skip) and saved.reason != rules.EMPTY else entry


def _is_refused_anywhere(name: EditorName) -> bool:
    if not name.shows_present_text or name.holds_credentials:
        return True
    for path in name.spellings:
        parts = path.lower().split("/")
        if ".git" in parts or len(parts) > _MAX_NAME_PARTS or "\0" in path:
            return True
    return False


def _looks_skipped(name: EditorName) -> bool:
    """Return whether a name is one that `scan` skips in any folder. This is all that is known if none is served."""
    for path in name.spellings:
        *folders, file = path.split("/")
        if rules.name_reason(file) or any(map(rules.holds_others_code, folders)):
            return True
    return False


def _all_are_read(entries: Sequence[Found | Skip]) -> bool:
    """Return whether no place of a name is skipped. An include glob fits only the right place, so one is enough."""
    reasons = [entry.reason for entry in entries if isinstance(entry, Skip)]
    return len(reasons) < len(entries) and all(reason == NOT_INCLUDED for reason in reasons)


def _grounds(placements: Collection[Placement]) -> set[str]:
    """Return the files that a verdict on these placements rests on."""
    folders = {folder for _, file in placements for folder in file.parents}
    rule_files = {f"{folder}/{name}" for folder in filter(os.path.lexists, folders) for name in _RULE_FILES}
    return rule_files | {str(file) for _, file in placements}


def _still_holds(verdict: _NameVerdict, stamp_of: Callable[[str], _Stamp]) -> bool:
    return time.monotonic() < verdict.expiry and all(stamp_of(path) == stamp for path, stamp in verdict.stamps.items())


def _stamp(path: str) -> _Stamp:
    try:
        status = os.lstat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size
