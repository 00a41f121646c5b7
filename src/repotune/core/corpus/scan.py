"""Folders in, a split corpus out, with a reason for everything left behind."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from repotune.core.config.sections import CorpusSettings
from repotune.core.corpus import globs
from repotune.core.corpus.boilerplate import mark_boilerplate
from repotune.core.corpus.checkout import checked_out
from repotune.core.corpus.document import Corpus, Document, Skip, Split
from repotune.core.corpus.duplicates import find_copies
from repotune.core.corpus.git import Git
from repotune.core.corpus.history import HistoryReader
from repotune.core.corpus.ignoring import TRACKED_BUT_IGNORED
from repotune.core.corpus.languages import UNLISTED, Languages
from repotune.core.corpus.roots import resolve_roots
from repotune.core.corpus.source_files import NOTEBOOK_BYTES, mask_secrets, read_document
from repotune.core.corpus.split import split_documents
from repotune.core.corpus.text import printable
from repotune.core.corpus.walk import walk, within_limits
from repotune.core.extras import how_to_install
from repotune.core.progress import log
from repotune.errors import CorpusError

_MAX_NAMED_EXTENSIONS = 5


def scan(paths: Sequence[Path], settings: CorpusSettings, since: str | None = None) -> Corpus:
    """Read the folders, and hold out their newest commits or else some files. `since` holds out all after a commit."""
    roots, held_out = resolve_roots(paths, settings)
    if len(roots) > 1 and (settings.until or since):
        raise CorpusError("A commit belongs to one repository. Give one folder, with any held-out ones inside it.")
    root = next(iter(roots.values()))
    if settings.until is None:
        corpus, secret_values = _scan(paths, roots, held_out, settings)
    else:
        with checked_out(root, settings.until, max(NOTEBOOK_BYTES, settings.max_file_bytes)) as copy:
            held_out_in_copy = {copy / folder.relative_to(root): side for folder, side in held_out.items()}
            corpus, secret_values = _scan(paths, {"": copy}, held_out_in_copy, settings)

    reader = HistoryReader(Git(root), corpus.documents, secret_values, settings)
    if since:
        return replace(corpus, history=reader.since(since))
    if settings.hold_out == "files" or held_out or len(roots) > 1:
        return corpus
    return replace(corpus, history=reader.newest())


def _scan(
    paths: Sequence[Path], roots: dict[str, Path], held_out: dict[Path, Split], settings: CorpusSettings
) -> tuple[Corpus, dict[str, str]]:
    """Return the corpus, with files held out, and the secrets that were masked in it."""
    languages = Languages(settings.languages)
    sides: dict[Path, Split] = {path.resolve(): "train" for path in paths}
    sides |= held_out
    documents, skipped, digests = _read_roots(roots, sides, settings, languages)
    if not documents:
        raise CorpusError(
            f"No usable file in {', '.join(printable(str(path)) for path in paths)}: {_tally(skipped)}. "
            "Name a folder that holds source code, or loosen the globs, limits and `corpus.encodings`."
        )
    for folder, side in held_out.items():
        if not any(document.split == side for document in documents):
            raise CorpusError(f"The {side} folder {folder} holds no usable file. Name another, or leave it out.")

    documents, redactions, secret_values = mask_secrets(documents)
    documents.sort(key=_precedence)
    documents, copies = find_copies(documents, languages)
    skipped += [copy.skip for copy in copies]
    documents = split_documents(mark_boilerplate(documents), settings, copies)
    _note_languages(documents, languages)
    corpus = Corpus(
        tuple(sorted(documents, key=lambda document: document.path)),
        tuple(sorted(skipped, key=lambda skip: skip.path)),
        tuple(redactions),
        digests,
    )
    return corpus, secret_values


def _read_roots(
    roots: dict[str, Path], sides: dict[Path, Split], settings: CorpusSettings, languages: Languages
) -> tuple[list[Document], list[Skip], dict[str, str]]:
    """Return the documents under the roots, what was skipped, and the digest of each file that was read."""
    documents = []
    skipped = []
    digests: dict[str, str] = {}
    seen: set[str] = set()
    for label, root in roots.items():
        for entry in within_limits(walk(root, label, settings, committed=settings.until is not None)):
            seen.update(globs.levels(entry.path.removeprefix(label)))
            if isinstance(entry, Skip):
                skipped.append(entry)
                continue
            document = read_document(entry, settings, languages, digests)
            if isinstance(document, Skip):
                skipped.append(document)
            else:
                documents.append(replace(document, split=_named_side(entry.file, sides)))
    _warn_of_idle_globs(settings, seen)
    _warn_of_tracked_files(skipped)
    return documents, skipped, digests


def _named_side(file: Path, sides: dict[Path, Split]) -> Split:
    # The innermost folder that the user named decides, so a held-out folder may lie around the repository too.
    for folder in file.parents:
        if folder in sides:
            return sides[folder]
    return "train"


def _precedence(document: Document) -> tuple[int, int, str]:
    """Return a sort key by which, of two copies, the held-out one stays, and otherwise the one nearer the root."""
    side_rank = ("test", "validation", "train").index(document.split)
    return side_rank, document.path.count("/"), document.path


def _warn_of_idle_globs(settings: CorpusSettings, seen: set[str]) -> None:
    for setting, lines in {"corpus.include": settings.include, "corpus.exclude": settings.exclude}.items():
        for glob in globs.from_setting(lines, setting):
            if not _matches_any(glob, seen):
                log.warning(
                    "`%s`: %s matches nothing that would be read. Globs are written as in a .gitignore, from the "
                    "folder that you name.",
                    setting,
                    printable(glob.text),
                )


def _warn_of_tracked_files(skipped: Sequence[Skip]) -> None:
    paths = [skip.path for skip in skipped if skip.reason == TRACKED_BUT_IGNORED]
    if paths:
        log.warning(
            "Files that git tracks but also ignores are left out: %s in all, such as %s. To read one, or its folder, "
            "name it after a `!` in .repotuneignore.",
            len(paths),
            paths[0],
        )


def _matches_any(glob: globs.Glob, paths: set[str]) -> bool:
    if any(map(glob.matches, paths)):
        return True
    # The walk does not enter a folder that `docs/**` excludes, so no path inside it was seen.
    return glob.name == "**" and any(glob.matches(path + "any") for path in paths if path.endswith("/"))


def _note_languages(documents: Sequence[Document], languages: Languages) -> None:
    used = {document.language for document in documents}
    without_grammar = sorted(filter(languages.lacks_grammar, used))
    if without_grammar:
        log.info(
            "Holes in %s come from lines, since their grammars are not installed. %s",
            ", ".join(without_grammar),
            how_to_install("languages"),
        )
    unlisted = Counter(Path(document.path).suffix.lower() for document in documents if document.language == UNLISTED)
    extensions = [printable(extension) for extension, _ in unlisted.most_common(_MAX_NAMED_EXTENSIONS) if extension]
    if extensions:
        log.info("Files in %s are in no known language, and are learned as code.", ", ".join(extensions))


def count_reasons(skipped: Sequence[Skip]) -> list[tuple[str, int]]:
    """Return each reason without its details, with its count, the most common first."""
    return Counter(skip.reason.split(":")[0].split(" of ")[0] for skip in skipped).most_common()


def _tally(skipped: Sequence[Skip]) -> str:
    return ", ".join(f"{count} skipped as {reason}" for reason, count in count_reasons(skipped)) or "it is empty"
