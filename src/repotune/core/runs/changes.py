"""Which files have changed since a run took its snapshot, as opposed to being read by other rules now."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from charset_normalizer.constant import IANA_SUPPORTED

from repotune.core.corpus.diffs import hunks_between, lines_of
from repotune.core.corpus.document import Corpus
from repotune.core.corpus.scan import resolve_roots
from repotune.core.corpus.secrets import MASK
from repotune.core.runs.run import READING_RULES, Run

_UNKNOWN = re.compile(f"{MASK}|[^\\x00-\\x7f]")
_NAMED = 10


def changed_files(run: Run, snapshot: Corpus, today: Corpus, paths: Sequence[Path]) -> list[str]:
    """Those that were edited, added or removed. `today` was read from `paths`."""
    old, new = ({document.path: document.text for document in corpus.documents} for corpus in (snapshot, today))
    if run.record.reading_rules == READING_RULES:
        return sorted(path for path in old.keys() | new.keys() if old.get(path) != new.get(path))
    roots, taken = resolve_roots(paths, run.record.settings.corpus)[0], run.corpus.stat().st_mtime

    def modified(path: str) -> float | None:
        files = (root / path.removeprefix(label) for label, root in roots.items() if path.startswith(label))
        return next((file.stat().st_mtime for file in files if file.is_file()), None)

    def is_added(path: str) -> bool:
        """An ignored file left no trace in the snapshot, so its age must tell."""
        when = modified(path)
        return not _was_skipped(path, snapshot) and (when is None or when > taken)

    edited = [path for path in old.keys() & new.keys() if not _same_source(old[path], new[path])]
    removed = [path for path in old.keys() - new.keys() if not _was_skipped(path, today) and modified(path) is None]
    return sorted([*edited, *removed, *filter(is_added, new.keys() - old.keys())])


def listed(paths: Sequence[str]) -> str:
    named = ", ".join(path if path.isprintable() else repr(path) for path in paths[:_NAMED])
    return f"{named} and {len(paths) - _NAMED} more" if len(paths) > _NAMED else named


def _was_skipped(path: str, corpus: Corpus) -> bool:
    return any(f"{path}/".startswith(f"{skip.path.rstrip('/')}/") for skip in corpus.skipped)


def _same_source(old: str, new: str) -> bool:
    """Whether both can have come from the same bytes, masked and decoded in different ways."""
    lines = lines_of(old)
    hunks = hunks_between(lines, lines_of(new))
    return all(_same_lines("".join(lines[hunk.start : hunk.end]), "".join(hunk.new)) for hunk in hunks)


def _same_lines(old: str, new: str) -> bool:
    if not any(lost in text for lost in (MASK, "\ufffd") for text in (old, new)):
        return not _spellings(old).isdisjoint(_spellings(new))
    # What a mask hides cannot be compared, but the text before the first and after the last can.
    fewer, more = sorted((_UNKNOWN.split(old), _UNKNOWN.split(new)), key=len)
    if len(fewer) == 1:
        return fewer[0].startswith(more[0]) and fewer[0].endswith(more[-1])
    heads, tails = sorted((fewer[0], more[0]), key=len), sorted((fewer[-1], more[-1]), key=len)
    return heads[1].startswith(heads[0]) and tails[1].endswith(tails[0])


def _spellings(text: str) -> set[bytes]:
    """Its bytes in each encoding that has its characters."""
    spellings = set()
    for codec in IANA_SUPPORTED:
        with suppress(UnicodeError, LookupError):
            spellings.add(text.encode(codec))
    return spellings
