"""A repository's commits as runs of small hunks, with secrets masked and held-out text left out."""

import re
from collections.abc import Collection, Iterator, Sequence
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
from repotune.core.corpus.document import Corpus, Document, Split
from repotune.core.corpus.git import Git, Touched
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.roots import resolve_roots
from repotune.core.corpus.scan import mask_secrets
from repotune.core.corpus.walk import Found, walk
from repotune.errors import CorpusError

REACH = 40
"""Lines that are kept on each side of a hunk."""

_FORMAT = ("repotune-history", 1)
_MOST_FILES, _MOST_HUNKS = 30, 150  # a larger commit was made by a tool
_MOST_CHARACTERS = 200_000_000  # of file versions, which are all in memory while their secrets are looked for
_LAYOUT = re.compile(r"""[\s,;()]""")
_TESTED_EVERY = 3  # without `until`, the newest third of the commits that touch a test file
_LEAKED_LINES = 3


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
        """The same hunks, without the text that is far from all of them."""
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
    """One that touches both training and validation files is on both sides, with that side's files."""
    lacks: tuple[str, ...] = ()
    """Sentences for the user."""

    @property
    def fingerprint(self) -> str:
        return storage.fingerprint({side: [commit.name for commit in own] for side, own in self.commits.items()})

    def of_files(self, side: Split, paths: Collection[str]) -> list[Commit]:
        kept = (
            Commit(commit.name, tuple(r for r in commit.revisions if r.path in paths)) for commit in self.commits[side]
        )
        return [commit for commit in kept if commit.revisions]

    def save(self, file: Path) -> None:
        storage.write_record(file, *_FORMAT, asdict(self))

    @classmethod
    def load(cls, file: Path) -> "EditHistory":
        def revision(stored: dict[str, Any]) -> Revision:
            hunks = tuple(Hunk(start, end, tuple(new)) for start, end, new in stored["hunks"])
            return Revision(stored["path"], stored["language"], stored["before"], hunks)

        record = storage.read_record(file, *_FORMAT)
        commits = {
            side: [Commit(commit["name"], tuple(map(revision, commit["revisions"]))) for commit in own]
            for side, own in record["commits"].items()
        }
        return cls(commits, tuple(record["lacks"]))


def mine(paths: Sequence[Path], corpus: Corpus, settings: CorpusSettings, most_commits: int) -> EditHistory:
    """Only the training files' past is trained on. The test is all that follows `until`, or the test files' newest."""
    commits: dict[Split, list[Commit]] = {"train": [], "validation": [], "test": []}
    code, lacks = {document.path: document for document in corpus.documents if document.code}, []
    learned = {line for document in corpus.part("train") for line in telling_lines(document.text)}
    held_out = {line for document in corpus.documents for line in telling_lines(document.text)} - learned
    for label, root in resolve_roots(paths, settings)[0].items():
        git, languages = Git(root), Languages(settings.languages)
        try:
            if lack := git.lack():
                raise CorpusError(lack)
            last = git.commit(settings.until or "HEAD")
            known = _secrets_anywhere(git, settings, most_commits)
            past = _read(git, last, label, code, settings, most_commits, known)
            if settings.until:
                found = (entry.path for entry in walk(root, label, settings) if isinstance(entry, Found))
                today = {path for path in found if path in code or languages[languages.of(path)].code}
                commits["test"] += _read(git, f"{last}..HEAD", label, today, settings, most_commits, known)
        except CorpusError as error:
            lacks.append(f"{str(error).rstrip('.')}. Its edits are all made up.")
            continue
        if git.shallow:
            lacks.append(f"{root.name} is a shallow clone, so most of its history is missing: `git fetch --unshallow`.")
        tested = [commit.name for commit in past if any(code[own.path].split == "test" for own in commit.revisions)]
        newest = set() if settings.until else set(tested[: -(-len(tested) // _TESTED_EVERY)])
        for commit in past:
            sides: dict[Split, list[Revision]] = {}
            for revision in commit.revisions:
                side = code[revision.path].split
                if commit.name in newest:  # its other files have the same edits, so they are on no side
                    kept = [revision] * (side == "test")  # whole, since a test is parsed
                elif side == "train":  # code may have moved from here to a held-out file
                    kept = [stretch for stretch in revision.stretches() if not _gives_away(stretch, held_out)]
                else:
                    side, kept = "validation", list(revision.stretches())
                sides.setdefault(side, []).extend(kept)
            for side, revisions in sides.items():
                commits[side] += [Commit(commit.name, tuple(revisions))] * bool(revisions)
    return EditHistory(commits, tuple(lacks))


def _read(
    git: Git, span: str, label: str, wanted: Collection[str], settings: CorpusSettings, most: int, known: dict[str, str]
) -> list[Commit]:
    """Only files that are still there, under today's names, since only those have passed the user's ignore rules."""
    languages, listed = Languages(settings.languages), list(_followed(git, span, label, wanted, most))
    paths = {blob: file.path for _, files in listed for file in files for blob in (file.old_blob, file.blob) if blob}
    versions, room = {}, _MOST_CHARACTERS
    for blob, data in git.read(list(paths), settings.max_file_bytes):
        with suppress(text.Unreadable):
            if not rules.text_reason(content := text.decode(data, settings.encodings), settings.max_line_length):
                versions[blob] = Document(paths[blob], languages.of(paths[blob], content), content)
        if (room := room - len(data)) < 0:
            break
    masked = dict(zip(versions, mask_secrets(list(versions.values()), known)[0], strict=True))
    commits = []
    for name, files in listed:
        pairs = ((masked.get(file.old_blob or ""), masked.get(file.blob), file.path) for file in files)
        revisions = [
            Revision.between(path, new.language, old.text, new.text) for old, new, path in pairs if old and new
        ]
        hunks = [_only_layout(revision, hunk) for revision in revisions for hunk in revision.hunks]
        if 0 < len(hunks) <= _MOST_HUNKS and sum(hunks) <= len(hunks) / 2:
            commits.append(Commit(name, tuple(revision for revision in revisions if revision.hunks)))
    return commits


def _secrets_anywhere(git: Git, settings: CorpusSettings, most: int) -> dict[str, str]:
    """A key may be plain to see in a config file, now or long ago, and stand in the code with nothing around it."""
    languages, known, room = Languages(settings.languages), dict[str, str](), _MOST_CHARACTERS
    paths = {file.blob: file.path for _, touched in git.log("HEAD", most) for file in touched}
    old = ((paths[blob], data) for blob, data in git.read(list(paths), settings.max_file_bytes))
    for path, data in chain(_todays_files(git.folder, settings), old):
        with suppress(text.Unreadable):
            content = text.decode(data, settings.encodings)
            known |= secrets.telling_values(content, secrets.find_secrets(content, languages.of(path, content)))
        if (room := room - len(data)) < 0:
            break
    return known


def _todays_files(root: Path, settings: CorpusSettings) -> Iterator[tuple[str, bytes]]:
    for entry in walk(root, "", settings):
        with suppress(OSError):
            if isinstance(entry, Found) and entry.file.stat().st_size <= settings.max_file_bytes:
                yield entry.path, entry.file.read_bytes()


def _followed(
    git: Git, span: str, label: str, wanted: Collection[str], most: int
) -> Iterator[tuple[str, list[Touched]]]:
    names = {path.removeprefix(label): path for path in wanted if path.startswith(label)}  # then, and now
    for commit, touched in git.log(span, most):
        own = [replace(file, path=names[file.path]) for file in touched if file.path in names]
        for file in touched:
            if file.old_path != file.path:  # the file that had this name before is another one
                names.pop(file.path, None), names.pop(file.old_path, None)
        names |= {file.old_path: file.path for file in own}
        if len(touched) <= _MOST_FILES:
            yield commit, [file for file in own if file.old_blob and not file.path.endswith(".ipynb")]


def _only_layout(revision: Revision, hunk: Hunk) -> bool:
    old, new = ("".join(lines).replace("'", '"') for lines in (revision.lines[hunk.start : hunk.end], hunk.new))
    return _LAYOUT.sub("", old) == _LAYOUT.sub("", new)


def _gives_away(revision: Revision, held_out: set[str]) -> bool:
    content = revision.before + "".join(line for hunk in revision.hunks for line in hunk.new)
    return len(telling_lines(content) & held_out) >= _LEAKED_LINES
