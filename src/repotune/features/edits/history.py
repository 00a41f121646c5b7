"""A repository's commits as runs of small hunks, with secrets masked and held-out text left out."""

import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

from repotune.core import storage
from repotune.core.config.sections import CorpusSettings
from repotune.core.corpus import rules, secrets, text
from repotune.core.corpus.diffs import Hunk, hunks_between, lines_of, telling_lines
from repotune.core.corpus.document import Corpus, Document, History, Split
from repotune.core.corpus.git import Git, Renames, Touched
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.roots import resolve_roots
from repotune.core.corpus.source_files import mask_secrets
from repotune.core.corpus.walk import Found, walk
from repotune.core.migrations import formats
from repotune.errors import CorpusError

REACH = 40
"""The number of lines that are kept on each side of a hunk."""

# A commit with more files or more hunks was made by a tool.
_MAX_FILES = 30
_MAX_HUNKS = 150
_MAX_READ_BYTES = 200_000_000  # of file versions, which are all in memory while their secrets are looked for
_FORMATTING = re.compile(r"""[\s,;()]""")
_TESTED_EVERY = 3  # without `until`, the test is the newest third of the commits that touch a test file
_LEAKED_LINES = 3  # a stretch with this many held-out lines gives them away


@dataclass(frozen=True)
class Revision:
    """A file, or a stretch of one, as it stood before a commit, and what the commit did to it."""

    path: str
    language: str
    before: str = field(repr=False)
    hunks: tuple[Hunk, ...]

    @cached_property
    def lines(self) -> list[str]:
        return lines_of(self.before)

    @classmethod
    def between(cls, path: str, language: str, before: str, after: str) -> "Revision":
        return cls(path, language, before, tuple(hunks_between(lines_of(before), lines_of(after))))

    def stretches(self) -> Iterator["Revision"]:
        """Yield the same hunks in stretches, without the text that is far from all of them."""
        runs: list[list[Hunk]] = []
        for hunk in self.hunks:
            if not runs or hunk.start - runs[-1][-1].end > 2 * REACH:
                runs.append([])
            runs[-1].append(hunk)
        for run in runs:
            low = max(0, run[0].start - REACH)
            hunks = tuple(Hunk(hunk.start - low, hunk.end - low, hunk.new) for hunk in run)
            yield replace(self, before="".join(self.lines[low : run[-1].end + REACH]), hunks=hunks)


@dataclass(frozen=True)
class Commit:
    name: str
    revisions: tuple[Revision, ...]


@dataclass(frozen=True)
class EditHistory:
    commits: dict[Split, list[Commit]]
    """A commit that touches both training and validation files is on both sides, with that side's files."""
    lacks: tuple[str, ...] = ()
    """Sentences that tell the user what is missing from the history."""

    @property
    def fingerprint(self) -> str:
        names = {side: [commit.name for commit in commits] for side, commits in self.commits.items()}
        return storage.fingerprint(names)

    def of_files(self, side: Split, paths: Collection[str]) -> list[Commit]:
        kept = []
        for commit in self.commits[side]:
            revisions = tuple(revision for revision in commit.revisions if revision.path in paths)
            if revisions:
                kept.append(Commit(commit.name, revisions))
        return kept

    def save(self, file: Path) -> None:
        formats.HISTORY.write(file, asdict(self))

    @classmethod
    def load(cls, file: Path) -> "EditHistory":
        def revision(stored: dict[str, Any]) -> Revision:
            hunks = tuple(Hunk(start, end, tuple(new)) for start, end, new in stored["hunks"])
            return Revision(stored["path"], stored["language"], stored["before"], hunks)

        record = formats.HISTORY.read(file)
        commits = {
            side: [Commit(commit["name"], tuple(map(revision, commit["revisions"]))) for commit in stored]
            for side, stored in record["commits"].items()
        }
        return cls(commits, tuple(record["lacks"]))


def mine(paths: Sequence[Path], corpus: Corpus, settings: CorpusSettings, most_commits: int) -> EditHistory:
    """Read the history of the repositories at `paths`, and split it.

    Only the training files' past is trained on. The test is all that follows `until`, or else the newest of the
    commits that touch test files. Where the corpus holds out commits, edits are validated and tested on the same.
    """
    commits: dict[Split, list[Commit]] = {"train": [], "validation": [], "test": []}
    lacks = []
    code_splits = {document.path: document.split for document in corpus.documents if document.code}
    held_out_lines = _held_out_lines(corpus)
    for label, root in resolve_roots(paths, settings)[0].items():
        git = Git(root)
        try:
            if lack := git.lack():
                raise CorpusError(lack)
            last = git.commit(settings.until or "HEAD")
            reader = _CommitReader(git, label, settings, most_commits)
            if settings.until:
                todays_code = _todays_code(root, label, settings, code_splits)
                commits["test"] += reader.read(f"{last}..HEAD", reader.renames_of(todays_code))
            if corpus.history:
                renames = reader.renames_of(code_splits)
                for side, span in _spans(corpus.history, last).items():
                    own = _kept_for(side, reader.read(span, renames))
                    commits[side] = commits[side] or own
                continue
            past = reader.read(last, reader.renames_of(code_splits))
        except CorpusError as error:
            lacks.append(f"{str(error).rstrip('.')}. Its edits are all made up.")
            continue
        if git.shallow:
            lacks.append(f"{root.name} is a shallow clone, so most of its history is missing: `git fetch --unshallow`.")

        tested = set() if settings.until else _newest_test_commits(past, code_splits)
        for commit in past:
            if commit.name in tested:
                sides = _split_test_commit(commit, code_splits)
            else:
                sides = _split_older_commit(commit, code_splits, held_out_lines)
            for side, revisions in sides.items():
                if revisions:
                    commits[side].append(Commit(commit.name, tuple(revisions)))
    return EditHistory(commits, tuple(lacks))


def _spans(history: History, last: str) -> dict[Split, str]:
    """Return each side's range of commits, the newest first."""
    last_validated = history.commits_of("validation")[-1].name
    return {
        "test": f"{last_validated}..{last}",
        "validation": f"{history.cut_off}..{last_validated}",
        "train": history.cut_off,
    }


def _kept_for(side: Split, commits: list[Commit]) -> list[Commit]:
    """Test files stay whole, to be parsed. The other sides keep only the stretches around their hunks."""
    if side == "test":
        return commits
    return [
        Commit(commit.name, tuple(stretch for revision in commit.revisions for stretch in revision.stretches()))
        for commit in commits
    ]


def _held_out_lines(corpus: Corpus) -> set[str]:
    all_lines = {line for document in corpus.documents for line in telling_lines(document.text)}
    training_lines = {line for document in corpus.part("train") for line in telling_lines(document.text)}
    return all_lines - training_lines


def _todays_code(root: Path, label: str, settings: CorpusSettings, known_code: Collection[str]) -> set[str]:
    languages = Languages(settings.languages)
    paths = (entry.path for entry in walk(root, label, settings) if isinstance(entry, Found))
    return {path for path in paths if path in known_code or languages[languages.of(path)].code}


def _newest_test_commits(newest_first: Sequence[Commit], splits: Mapping[str, Split]) -> set[str]:
    names = []
    for commit in newest_first:
        if any(splits[revision.path] == "test" for revision in commit.revisions):
            names.append(commit.name)
    return set(names[: math.ceil(len(names) / _TESTED_EVERY)])


def _split_test_commit(commit: Commit, splits: Mapping[str, Split]) -> dict[Split, list[Revision]]:
    # The commit's other files have the same edits, so they are on no side. Test files stay whole, to be parsed.
    return {"test": [revision for revision in commit.revisions if splits[revision.path] == "test"]}


def _split_older_commit(
    commit: Commit, splits: Mapping[str, Split], held_out_lines: set[str]
) -> dict[Split, list[Revision]]:
    train: list[Revision] = []
    validation: list[Revision] = []
    for revision in commit.revisions:
        if splits[revision.path] == "train":  # code may have moved from here to a held-out file
            train += (stretch for stretch in revision.stretches() if not _gives_away(stretch, held_out_lines))
        else:
            validation += revision.stretches()
    return {"train": train, "validation": validation}


def _gives_away(revision: Revision, held_out_lines: set[str]) -> bool:
    added = "".join(line for hunk in revision.hunks for line in hunk.new)
    return len(telling_lines(revision.before + added) & held_out_lines) >= _LEAKED_LINES


class _CommitReader:
    """Reads one repository's commits, with secrets masked."""

    def __init__(self, git: Git, label: str, settings: CorpusSettings, max_commits: int) -> None:
        self._git = git
        self._label = label
        self._settings = settings
        self._max_commits = max_commits
        self._languages = Languages(settings.languages)
        self._known_secrets = self._find_secrets()

    def renames_of(self, wanted: Collection[str]) -> Renames:
        """Only files that are still there are wanted, since only those have passed the user's ignore rules."""
        return Renames({path.removeprefix(self._label): path for path in wanted if path.startswith(self._label)})

    def read(self, span: str, renames: Renames) -> list[Commit]:
        """Return what the commits in `span` did to the followed files, under today's names and the newest first."""
        log = list(self._follow_renames(span, renames))
        versions = self._masked_versions([file for _, files in log for file in files])
        commits = []
        for name, files in log:
            revisions = []
            for file in files:
                old = versions.get(file.old_blob or "")
                new = versions.get(file.blob)
                if old and new:
                    revisions.append(Revision.between(file.path, new.language, old.text, new.text))
            if _is_worth_learning(revisions):
                commits.append(Commit(name, tuple(revision for revision in revisions if revision.hunks)))
        return commits

    def _follow_renames(self, span: str, renames: Renames) -> Iterator[tuple[str, list[Touched]]]:
        """Yield each commit's name and the wanted files that it changed, under today's paths."""
        for commit, touched in self._git.log(span, self._max_commits):
            files = renames.follow(touched)
            if len(touched) <= _MAX_FILES:
                yield commit, [file for file in files if file.old_blob and not file.path.endswith(".ipynb")]

    def _masked_versions(self, files: Sequence[Touched]) -> dict[str, Document]:
        """Return the readable versions of these files before and after their commits, by blob."""
        settings = self._settings
        paths = {blob: file.path for file in files for blob in (file.old_blob, file.blob) if blob}
        versions = {}
        for blob, content in self._decoded(self._git.read(list(paths), settings.max_file_bytes)):
            if not rules.text_reason(content, settings.max_line_length):
                versions[blob] = Document(paths[blob], self._languages.of(paths[blob], content), content)
        masked = mask_secrets(list(versions.values()), self._known_secrets).documents
        return dict(zip(versions, masked, strict=True))

    def _find_secrets(self) -> dict[str, str]:
        """Return the secrets in any version of any file.

        A key may be plain to see in a config file, now or long ago, and stand in the code with nothing around it.
        """
        paths = {file.blob: file.path for _, touched in self._git.log("HEAD", self._max_commits) for file in touched}
        blobs = self._git.read(list(paths), self._settings.max_file_bytes)
        old_files = ((paths[blob], data) for blob, data in blobs)
        known: dict[str, str] = {}
        for path, content in self._decoded(chain(self._todays_files(), old_files)):
            found = secrets.find_secrets(content, self._languages.of(path, content))
            known |= secrets.telling_values(content, found)
        return known

    def _todays_files(self) -> Iterator[tuple[str, bytes]]:
        for entry in walk(self._git.folder, "", self._settings):
            with suppress(OSError):
                if isinstance(entry, Found) and entry.file.stat().st_size <= self._settings.max_file_bytes:
                    yield entry.path, entry.file.read_bytes()

    def _decoded(self, files: Iterable[tuple[str, bytes]]) -> Iterator[tuple[str, str]]:
        """Yield the name and text of each file that is text, until `_MAX_READ_BYTES` have been read."""
        num_bytes = 0
        for name, data in files:
            with suppress(text.Unreadable):
                yield name, text.decode(data, self._settings.encodings)
            num_bytes += len(data)
            if num_bytes > _MAX_READ_BYTES:
                return


def _is_worth_learning(revisions: Sequence[Revision]) -> bool:
    """Return True for a commit of a size that a person makes, in which at most half of the hunks only reformat."""
    hunks = [(revision, hunk) for revision in revisions for hunk in revision.hunks]
    reformatting = [hunk for revision, hunk in hunks if _only_reformats(revision, hunk)]
    return 0 < len(hunks) <= _MAX_HUNKS and len(reformatting) <= len(hunks) / 2


def _only_reformats(revision: Revision, hunk: Hunk) -> bool:
    return _without_formatting(revision.lines[hunk.start : hunk.end]) == _without_formatting(hunk.new)


def _without_formatting(lines: Sequence[str]) -> str:
    return _FORMATTING.sub("", "".join(lines).replace("'", '"'))
