"""Reading the commits that are held out from git, and the files as they stood before those commits.

Only files that are still in the corpus are followed, since only those have passed the user's rules.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from repotune.core.config.sections import CorpusSettings
from repotune.core.corpus.boilerplate import mark_boilerplate
from repotune.core.corpus.document import Document, History, LaterCommit
from repotune.core.corpus.git import MAX_FILES_TYPED, Git, Renames, Touched, name_of
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.new_lines import Revised, changes_of, unseen_lines
from repotune.core.corpus.recency import recent_lines
from repotune.core.corpus.secrets.documents import Retractions
from repotune.core.corpus.source_files import decode_document, mask_secrets, max_bytes
from repotune.core.progress import log
from repotune.errors import CorpusError

# These count the commits that have new lines.
WANTED_COMMITS = 50
FEWEST_COMMITS = 25

UNCOMMITTED = "uncommitted"

_VALIDATION_SHARE = 0.2  # of the held-out commits
_MAX_HELD_OUT_SHARE = 0.3  # of today's code
_MAX_COMMITS = 1000
_MAX_READ_CHARACTERS = 100_000_000  # of file versions, which are all in memory while their secrets are looked for
_COMMITS_AT_ONCE = 32


@dataclass(frozen=True)
class _LoggedCommit:
    name: str
    parent: str
    files: list[Touched]
    is_typed: bool
    touched: list[Touched]
    """All that it has touched, by the paths of its own time."""


class HistoryReader:
    def __init__(
        self, git: Git, today: Sequence[Document], secret_values: Mapping[str, str], settings: CorpusSettings
    ) -> None:
        """The `secret_values` of today's files are masked in their earlier versions too."""
        self._git = git
        self._today = {document.path: document for document in today}
        self._secret_values = secret_values
        self._settings = settings
        self._languages = Languages(settings.languages)
        self._versions: dict[str, Document] = {}  # by blob, and not masked yet

    def newest(self) -> History | None:
        """Return the newest commits, or None if too few have new lines or too little would be left to learn."""
        try:
            last = self._git.commit(self._settings.until or "HEAD")
            at_last = self._differences_at(last)
            commits = self._enough_of(self._commits(last), self._characters_to_spare(at_last))
        except CorpusError:  # no repository, or one that git cannot read
            return None
        if len(commits) < FEWEST_COMMITS:
            return None
        retractions = Retractions(list(self._today.values()))  # these versions are stored and learned
        versions = {blob: retractions.masked(own) for blob, own in self._masked(commits, at_last).items()}
        history = self._history(commits[-1].parent, commits, at_last, versions)
        return self._with_recent_lines(history, commits) if has_enough_commits(history) else None

    def since(self, reference: str) -> History:
        """Return all that has been written after a commit, with what is not committed yet as one last commit."""
        first = self._git.commit(reference)
        last = self._git.commit("HEAD")
        at_last = self._differences_at(last)
        commits = list(self._commits(f"{first}..{last}"))
        cut_off = commits[-1].parent if commits else last
        if self._git.first_parents(f"{first}..{cut_off}", 1):
            log.warning("Only the commits after %s are replayed, since there is a limit on their size.", cut_off[:8])
        versions = self._masked(commits, at_last)
        history = self._history(cut_off, commits, at_last, versions)
        edited = [self._revised(path, _text(versions, blob), self._today[path].text) for path, blob in at_last.items()]
        uncommitted = LaterCommit(UNCOMMITTED, "test", changes_of(edited, self._languages, is_typed=True))
        return with_sides(replace(history, commits=(*history.commits, uncommitted)))

    def _with_recent_lines(self, history: History, held_out: list[_LoggedCommit]) -> History:
        renames = Renames({path: path for path in self._today})
        for commit in held_out:
            renames.follow(commit.touched)
        texts = {file.path: file.text for file in (*self._today.values(), *history.old_files)}
        lines = recent_lines(self._git, history.cut_off, renames, texts, self._settings.max_file_bytes)
        return replace(history, recent_lines=lines)

    def _differences_at(self, last: str) -> dict[str, str | None]:
        """Return the blob at `last` of each file that has changed since, or None for one that git did not have.

        The files of submodules and other repositories within this one count as unchanged.
        """
        committed = {name_of(path) for path in self._git.files(last)}
        untracked = [path for path in self._today if path not in committed and not self._is_nested(path)]
        blobs: dict[str, str | None] = dict.fromkeys(untracked)
        if not self._settings.until:
            edited = {name_of(path): blob for path, blob in self._git.uncommitted().items()}
            blobs |= {path: blob for path, blob in edited.items() if path in self._today}
        if not self._read({blob: path for path, blob in blobs.items() if blob}):
            raise CorpusError(
                "Too much has changed since the last commit to replay it. Commit it, or leave out --since."
            )
        return blobs

    def _is_nested(self, path: str) -> bool:
        return any((self._git.folder / folder / ".git").exists() for folder in PurePosixPath(path).parents[:-1])

    def _characters_to_spare(self, at_last: Mapping[str, str | None]) -> float:
        sizes = {path: len(document.text) for path, document in self._today.items() if document.code}
        untracked = sum(sizes.get(path, 0) for path, blob in at_last.items() if blob is None)
        return _MAX_HELD_OUT_SHARE * sum(sizes.values()) - untracked

    def _commits(self, span: str) -> Iterator[_LoggedCommit]:
        """Yield the commits, the newest first. Their files' versions are read as they are needed."""
        renames = Renames({path: path for path in self._today})
        commits = [
            _LoggedCommit(name, parent, renames.follow(touched), len(touched) <= MAX_FILES_TYPED, touched)
            for name, parent, touched in self._git.first_parents(span, _MAX_COMMITS)
        ]
        for start in range(0, len(commits), _COMMITS_AT_ONCE):
            batch = commits[start : start + _COMMITS_AT_ONCE]
            if not self._read(_paths_by_blob(batch)):
                return
            yield from batch

    def _enough_of(self, commits: Iterator[_LoggedCommit], characters_to_spare: float) -> list[_LoggedCommit]:
        """Return the newest commits, up to the wanted number with new code. Nothing has to be diffed to count those."""
        kept = []
        num_with_new_code = 0
        for commit in commits:
            lines = unseen_lines(self._revisions(commit, self._versions), self._languages)
            characters_to_spare -= sum(map(len, lines))
            if characters_to_spare < 0 or num_with_new_code == WANTED_COMMITS:
                break
            kept.append(commit)
            num_with_new_code += bool(lines) and commit.is_typed
        return kept

    def _masked(self, commits: list[_LoggedCommit], at_last: Mapping[str, str | None]) -> dict[str, Document]:
        """Return the readable versions that these commits need, by blob."""
        needed = [*_paths_by_blob(commits), *filter(None, at_last.values())]
        readable = {blob: self._versions[blob] for blob in needed if blob in self._versions}
        return dict(zip(readable, mask_secrets(list(readable.values()), self._secret_values).documents, strict=True))

    def _history(
        self,
        cut_off: str,
        newest_first: list[_LoggedCommit],
        at_last: Mapping[str, str | None],
        versions: Mapping[str, Document],
    ) -> History:
        at_cut_off = dict(at_last)
        commits = []
        for commit in newest_first:
            at_cut_off |= {file.path: file.old_blob for file in commit.files}
            changes = changes_of(self._revisions(commit, versions), self._languages, commit.is_typed)
            commits.append(LaterCommit(commit.name, "test", changes))
        return with_sides(History(cut_off, self._old_files(at_cut_off, versions), tuple(reversed(commits))))

    def _old_files(self, blobs: Mapping[str, str | None], versions: Mapping[str, Document]) -> tuple[Document, ...]:
        old_files = []
        for path, blob in blobs.items():
            own_words = versions[blob].own_words if blob and blob in versions else ()
            old_files.append(replace(self._today[path], text=_text(versions, blob), own_words=own_words))
        unchanged = [document for path, document in self._today.items() if path not in blobs]
        return tuple(mark_boilerplate([*old_files, *unchanged])[: len(old_files)])

    def _revisions(self, commit: _LoggedCommit, versions: Mapping[str, Document]) -> list[Revised]:
        revisions = []
        for file in sorted(commit.files, key=lambda file: file.path):
            revised = self._revised(file.path, _text(versions, file.old_blob), _text(versions, file.blob))
            was_readable = file.old_blob is None or file.old_blob in versions
            revisions.append(revised if was_readable else replace(revised, is_code=False))
        return revisions

    def _revised(self, path: str, before: str, after: str) -> Revised:
        today = self._today[path]
        return Revised(path, today.language, today.code and not path.endswith(".ipynb"), before, after)

    def _read(self, paths_by_blob: Mapping[str, str]) -> bool:
        """Decode some more versions. Return False if they come to more than the limit."""
        settings = self._settings
        room = _MAX_READ_CHARACTERS - sum(len(version.text) for version in self._versions.values())
        unread = [blob for blob in paths_by_blob if blob not in self._versions]
        limit = max((max_bytes(paths_by_blob[blob], settings) for blob in unread), default=0)
        for blob, data in self._git.read(unread, limit):
            version = decode_document(paths_by_blob[blob], data, settings, self._languages, named=True)
            if isinstance(version, Document):
                self._versions[blob] = version
                room -= len(version.text)
                if room < 0:
                    return False
        return True


def has_enough_commits(history: History) -> bool:
    return sum(commit.has_new_lines for commit in history.commits) >= FEWEST_COMMITS


def with_sides(history: History) -> History:
    """Give the oldest of the commits with new lines to validation, and all after those to the test."""
    with_lines = [number for number, commit in enumerate(history.commits) if commit.has_new_lines]
    first_test = with_lines[int(len(with_lines) * _VALIDATION_SHARE)] if with_lines else 0
    commits = [
        replace(commit, split="validation" if number < first_test else "test")
        for number, commit in enumerate(history.commits)
    ]
    return replace(history, commits=tuple(commits))


def _paths_by_blob(commits: Collection[_LoggedCommit]) -> dict[str, str]:
    files = [file for commit in commits for file in commit.files]
    return {blob: file.path for file in files for blob in (file.old_blob, file.blob) if blob}


def _text(versions: Mapping[str, Document], blob: str | None) -> str:
    return versions[blob].text if blob and blob in versions else ""
