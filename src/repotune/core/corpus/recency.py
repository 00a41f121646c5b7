"""Which lines of the files at a commit were written lately. What is typed next is most like those."""

from collections.abc import Mapping

from repotune.core.corpus.document import RecentLine
from repotune.core.corpus.git import MAX_FILES_TYPED, Git, Renames

_MAX_COMMITS = 300
_MAX_READ_BYTES = 100_000_000
_COMMITS_AT_ONCE = 16


def recent_lines(
    git: Git, commit: str, renames: Renames, texts: Mapping[str, str], max_file_bytes: int
) -> dict[str, tuple[RecentLine, ...]]:
    """Return the recent lines by path. `texts` are the files at `commit`, and `renames` has followed them that far.

    Earlier versions are only compared with those. Nothing of them is kept, so they need no masks.
    """
    ages: dict[str, dict[bytes, int]] = {}
    commits = []
    for _, _, touched in git.first_parents(commit, _MAX_COMMITS):
        followed = renames.follow(touched)
        commits.append(followed if len(touched) <= MAX_FILES_TYPED else [])
    num_read_bytes = 0
    for start in range(0, len(commits), _COMMITS_AT_ONCE):
        batch = commits[start : start + _COMMITS_AT_ONCE]
        blobs = {blob for files in batch for file in files for blob in (file.old_blob, file.blob) if blob}
        versions = dict(git.read(sorted(blobs), max_file_bytes))
        for age, files in enumerate(batch, start):
            for file in files:
                old = _stripped_lines(versions.get(file.old_blob or "", b""))
                added = _stripped_lines(versions.get(file.blob, b"")) - old
                own_ages = ages.setdefault(file.path, {})
                own_ages |= dict.fromkeys(added - own_ages.keys(), age)
        num_read_bytes += sum(map(len, versions.values()))
        if num_read_bytes > _MAX_READ_BYTES:
            break
    dated = {path: _dated(texts.get(path, ""), own_ages) for path, own_ages in sorted(ages.items())}
    return {path: lines for path, lines in dated.items() if lines}


def _stripped_lines(data: bytes) -> set[bytes]:
    return set(map(bytes.strip, data.splitlines())) - {b""}


def _dated(text: str, ages: Mapping[bytes, int]) -> tuple[RecentLine, ...]:
    lines = (line.strip() for line in text.encode().split(b"\n"))
    return tuple((number, ages[line]) for number, line in enumerate(lines) if line in ages)
