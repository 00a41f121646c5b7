"""Folders in, a split corpus out, with a reason for everything left behind."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from repotune.core.config.sections import CorpusSettings
from repotune.core.corpus import globs, rules, secrets, text
from repotune.core.corpus.boilerplate import mark_boilerplate
from repotune.core.corpus.checkout import checked_out
from repotune.core.corpus.document import Corpus, Document, Redaction, Skip, Split
from repotune.core.corpus.duplicates import find_copies
from repotune.core.corpus.languages import UNLISTED, Languages
from repotune.core.corpus.roots import resolve_roots
from repotune.core.corpus.split import split_documents
from repotune.core.corpus.text import printable
from repotune.core.corpus.walk import Found, walk
from repotune.core.extras import how_to_install
from repotune.core.progress import log
from repotune.errors import CorpusError

NOTEBOOK_BYTES = 20_000_000
"""Outputs make notebooks large. Their code is held to the ordinary limit."""

_NAMED_EXTENSIONS = 5


def scan(paths: Sequence[Path], settings: CorpusSettings) -> Corpus:
    roots, held_out = resolve_roots(paths, settings)
    if settings.until is None:
        return _scan(paths, roots, held_out, settings)
    if len(roots) > 1:
        raise CorpusError("A commit belongs to one repository. Give one folder, with any held-out ones inside it.")
    with checked_out(roots[""], settings.until, max(NOTEBOOK_BYTES, settings.max_file_bytes)) as copy:
        moved = {copy / folder.relative_to(roots[""]): side for folder, side in held_out.items()}
        return _scan(paths, {"": copy}, moved, settings)


def _scan(
    paths: Sequence[Path], roots: dict[str, Path], held_out: dict[Path, Split], settings: CorpusSettings
) -> Corpus:
    languages = Languages(settings.languages)
    documents, skipped, seen = [], [], set[str]()
    # The innermost folder that the user named decides, so a held-out folder may lie around the repository too.
    sides: dict[Path, Split] = {path.resolve(): "train" for path in paths}
    sides |= held_out
    for label, root in roots.items():
        for entry in walk(root, label, settings, committed=settings.until is not None):
            seen.update(globs.levels(entry.path.removeprefix(label)))
            if isinstance(entry, Skip):
                skipped.append(entry)
            elif isinstance(read := read_document(entry, settings, languages), Skip):
                skipped.append(read)
            else:
                side: Split = next((sides[folder] for folder in entry.file.parents if folder in sides), "train")
                documents.append(replace(read, split=side))
    _warn_of_idle_globs(settings, seen)
    if not documents:
        raise CorpusError(
            f"No usable file in {', '.join(printable(str(path)) for path in paths)}: {_tally(skipped)}. "
            "Name a folder that holds source code, or loosen the globs, limits and `corpus.encodings`."
        )
    for folder, side in held_out.items():
        if not any(document.split == side for document in documents):
            raise CorpusError(f"The {side} folder {folder} holds no usable file. Name another, or leave it out.")
    documents, redactions = mask_secrets(documents)
    # Of two copies the held-out one stays, and otherwise the one nearer the root.
    documents.sort(
        key=lambda document: (
            document.split == "train",
            document.split != "test",
            document.path.count("/"),
            document.path,
        )
    )
    documents, copies = find_copies(documents, languages)
    documents = split_documents(mark_boilerplate(documents), settings, copies)
    _note_languages(documents, languages)
    return Corpus(
        tuple(sorted(documents, key=lambda document: document.path)),
        tuple(sorted(skipped + [copy.skip for copy in copies], key=lambda skip: skip.path)),
        tuple(redactions),
    )


def _warn_of_idle_globs(settings: CorpusSettings, seen: set[str]) -> None:
    for setting, lines in {"corpus.include": settings.include, "corpus.exclude": settings.exclude}.items():
        for glob in globs.from_setting(lines, setting):
            inside_folders = (path + "any" for path in seen if path.endswith("/") and glob.name == "**")
            if not any(map(glob.matches, chain(seen, inside_folders))):
                log.warning(
                    "`%s`: %s matches nothing that would be read. Globs are written as in a .gitignore, from the "
                    "folder that you name.",
                    setting,
                    printable(glob.text),
                )


def _note_languages(documents: Sequence[Document], languages: Languages) -> None:
    if lacking := sorted(filter(languages.lacks_grammar, {document.language for document in documents})):
        mend = how_to_install("languages")
        log.info("Holes in %s come from lines, since their grammars are not installed. %s", ", ".join(lacking), mend)
    unlisted = Counter(Path(document.path).suffix.lower() for document in documents if document.language == UNLISTED)
    if extensions := [printable(extension) for extension, _ in unlisted.most_common(_NAMED_EXTENSIONS) if extension]:
        log.info("Files in %s are in no known language, and are learned as code.", ", ".join(extensions))


def read_document(found: Found, settings: CorpusSettings, languages: Languages) -> Document | Skip:
    """One file as text, its secrets not masked yet."""
    notebook = found.file.suffix.lower() == ".ipynb"
    limit = max(NOTEBOOK_BYTES, settings.max_file_bytes) if notebook else settings.max_file_bytes
    try:
        if (size := found.file.stat().st_size) > limit:
            return Skip(found.path, f"too large: {size:,} bytes, over the limit of {limit:,}")
        content, encoding = text.decode_naming(found.file.read_bytes(), settings.encodings)
        if notebook:
            content = text.notebook_code(content)
    except OSError as error:
        return Skip(found.path, f"unreadable: {error.strerror}")
    except text.Unreadable as error:
        return Skip(found.path, str(error))
    if len(content) > settings.max_file_bytes:
        return Skip(found.path, f"too large: its code is over the limit of {settings.max_file_bytes:,} bytes")
    if reason := rules.text_reason(content, settings.max_line_length, found.named):
        return Skip(found.path, reason)
    language = languages.of(found.path, content)
    return Document(found.path, language, content, code=languages[language].code, encoding=encoding)


def mask_secrets(
    documents: list[Document], known: Mapping[str, str] | None = None
) -> tuple[list[Document], list[Redaction]]:
    """A key that is recognised in one file is masked in all of them, and so are those that are `known`."""
    found = [secrets.find_secrets(document.text, document.language) for document in documents]
    values = dict(known or {})
    for document, spans in zip(documents, found, strict=True):
        values |= secrets.telling_values(document.text, spans)
    masked, redactions = [], []
    for document, spans in zip(documents, found, strict=True):
        clean, places = secrets.mask(document.text, spans + secrets.find_values(document.text, values))
        masked.append(replace(document, text=clean))
        redactions += [Redaction(document.path, line, kind) for line, kind in places]
    return masked, sorted(redactions, key=lambda redaction: (redaction.path, redaction.line))


def count_reasons(skipped: Sequence[Skip]) -> list[tuple[str, int]]:
    """Reasons without their details, the most common first."""
    return Counter(skip.reason.split(":")[0].split(" of ")[0] for skip in skipped).most_common()


def _tally(skipped: Sequence[Skip]) -> str:
    return ", ".join(f"{count} skipped as {reason}" for reason, count in count_reasons(skipped)) or "it is empty"
