"""`repotune scan`."""

import json
from collections import Counter
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from repotune.cli import options
from repotune.cli.printing import table

if TYPE_CHECKING:
    from repotune.core.corpus.document import Corpus, Document, Split

_LISTED = 20
_FIELDS = ("path", "language", "split", "sha256", "encoding")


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
    corpus = scan(paths, read_settings(Settings, config, flags).corpus)
    print(json.dumps(_listing(corpus), indent=1) if as_json else _summary(corpus))


def _listing(corpus: "Corpus") -> dict[str, Any]:
    def entry(document: "Document") -> dict[str, Any]:
        described: dict[str, Any] = {key: getattr(document, key) for key in _FIELDS}
        if document.cuts:
            lines = (document.text.count("\n", 0, cut) + 1 for cut in document.cuts)
            described["held_out_from_line"] = dict(zip(("validation", "test"), lines, strict=True))
        return described

    return {
        "files": [entry(document) for document in corpus.documents],
        "skipped": [asdict(skip) for skip in corpus.skipped],
        "redactions": [asdict(redaction) for redaction in corpus.redactions],
    }


def _summary(corpus: "Corpus") -> str:
    sizes: Counter[str] = Counter()
    for document in corpus.documents:
        sizes[document.language] += len(document.text)
    sides: tuple[Split, ...] = ("train", "validation", "test")
    counts = Counter((part.language, side) for side in sides for part in corpus.part(side))
    rows = [
        (name, *(counts[name, side] for side in sides), f"{size / 1000:,.1f}") for name, size in sizes.most_common()
    ]
    lines = [f"{len(corpus.documents)} files to learn from:", table([("", *sides, "kB"), *rows])]
    if corpus.split_within_files:
        lines.append("There are so few that each is split within itself, and a verdict will be weak.")
    listings = {
        "skipped": [(skip.path, skip.reason) for skip in corpus.skipped],
        "not Unicode (`corpus.encodings` lists what they may be in)": corpus.not_unicode,
        "secrets masked": [(f"{redaction.path}:{redaction.line}", redaction.kind) for redaction in corpus.redactions],
    }
    for title, entries in listings.items():
        if entries:
            lines += ["", f"{len(entries)} {title}:", table(entries[:_LISTED], text_columns=2)]
        if len(entries) > _LISTED:
            lines.append(f"  and {len(entries) - _LISTED} more, which --json lists")
    return "\n".join(lines)
