"""`repotune scan` shows how a repository is read."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

from repotune.cli import options
from repotune.cli.printing import table

if TYPE_CHECKING:
    from repotune.core.corpus.document import Corpus, Document, Split

_MAX_LISTED_ROWS = 20
_SPLITS: "tuple[Split, ...]" = ("train", "validation", "test")


def scan(
    paths: options.Paths,
    as_json: options.Json = False,
    include: options.Include = None,
    exclude: options.Exclude = None,
    validation: options.Validation = None,
    test: options.Test = None,
    until: options.Until = None,
    config: options.Config = None,
) -> None:
    """Show what would be learned, what is skipped and why, and which secrets are masked."""
    from repotune.core.config.reading import read_settings
    from repotune.core.config.settings import Settings
    from repotune.core.corpus.scan import scan

    flags = options.corpus_flags(include=include, exclude=exclude, validation=validation, test=test, until=until)
    settings = read_settings(Settings, config, flags)
    corpus = scan(paths, settings.corpus)
    if as_json:
        print(json.dumps(_listing(corpus), indent=1))
    else:
        print(_summary(corpus))


def _listing(corpus: "Corpus") -> dict[str, Any]:
    files = [_file_entry(document) for document in corpus.documents]
    history = None
    if corpus.history:
        learned = {document.path for document in corpus.training_files}
        files = [
            _file_entry(replace(own, split="train" if own.path in learned else "test", cuts=None))
            for own in corpus.documents
        ]
        history = {side: [commit.name for commit in corpus.history.commits_of(side)] for side in _SPLITS[1:]}
    return {
        "files": files,
        "held_out_commits": history,
        "cut_off": corpus.history.cut_off if corpus.history else None,
        "skipped": [asdict(skip) for skip in corpus.skipped],
        "redactions": [asdict(redaction) for redaction in corpus.redactions],
    }


def _file_entry(document: "Document") -> dict[str, Any]:
    entry: dict[str, Any] = {
        "path": document.path,
        "language": document.language,
        "split": document.split,
        "sha256": document.sha256,
        "encoding": document.encoding,
    }
    if document.cuts:
        validation_start, test_start = document.cuts
        entry["held_out_from_line"] = {
            "validation": document.text.count("\n", 0, validation_start) + 1,
            "test": document.text.count("\n", 0, test_start) + 1,
        }
    return entry


def _summary(corpus: "Corpus") -> str:
    lines = [f"{len(corpus.documents)} files to learn from:", _languages_table(corpus)]
    if corpus.history:
        lines.append(f"They are {corpus.history.describe()}.")
    if corpus.split_within_files:
        lines.append("There are so few that each is split within itself, and a verdict will be weak.")
    skipped = [(skip.path, skip.reason) for skip in corpus.skipped]
    masked = [(f"{redaction.path}:{redaction.line}", redaction.kind) for redaction in corpus.redactions]
    lines += _section("skipped", skipped)
    lines += _section("not Unicode (`corpus.encodings` lists what they may be in)", corpus.not_unicode)
    lines += _section("secrets masked", masked)
    return "\n".join(lines)


def _languages_table(corpus: "Corpus") -> str:
    """Return a table of each language's size and its number of files in each split, with the largest first."""
    num_characters: Counter[str] = Counter()
    for document in corpus.documents:
        num_characters[document.language] += len(document.text)
    num_files = Counter((part.language, split) for split in _SPLITS for part in corpus.part(split))
    splits = _SPLITS[:1] if corpus.history else _SPLITS
    rows: list[list[object]] = [["", *splits, "kB"]]
    for language, size in num_characters.most_common():
        counts = [num_files[language, split] for split in splits]
        rows.append([language, *counts, f"{size / 1000:,.1f}"])
    return table(rows)


def _section(title: str, rows: Sequence[tuple[str, str]]) -> list[str]:
    """Return the lines of a list with its heading, or none if the list is empty."""
    if not rows:
        return []
    lines = ["", f"{len(rows)} {title}:", table(rows[:_MAX_LISTED_ROWS], text_columns=2)]
    if len(rows) > _MAX_LISTED_ROWS:
        lines.append(f"  and {len(rows) - _MAX_LISTED_ROWS} more, which --json lists")
    return lines
