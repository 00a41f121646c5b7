"""A file's bytes as a document, and documents with their secrets masked."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from repotune.core.config.sections import CorpusSettings
from repotune.core.corpus import rules, secrets, text
from repotune.core.corpus.document import Document, Redaction, Skip
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.walk import Found

NOTEBOOK_BYTES = 20_000_000
"""The size limit of a notebook, whose outputs make it large. Its code is held to the ordinary limit."""


class Masked(NamedTuple):
    documents: list[Document]
    redactions: list[Redaction]
    values: dict[str, str]
    """The secrets that are masked wherever they stand, each with its kind."""


def read_document(
    found: Found, settings: CorpusSettings, languages: Languages, digests: dict[str, str] | None = None
) -> Document | Skip:
    """Return one file as text, with its secrets not masked yet. The SHA-256 of its bytes is added to `digests`."""
    limit = max_bytes(found.path, settings)
    try:
        size = found.file.stat().st_size
        if size > limit:
            return Skip(found.path, f"too large: {size:,} bytes, over the limit of {limit:,}")
        data = found.file.read_bytes()
    except OSError as error:
        return Skip(found.path, f"unreadable: {error.strerror}")
    if digests is not None:
        digests[found.path] = hashlib.sha256(data).hexdigest()
    return decode_document(found.path, data, settings, languages, found.named)


def decode_document(
    path: str, data: bytes, settings: CorpusSettings, languages: Languages, named: bool = False
) -> Document | Skip:
    """A file that the user has `named` is not judged by its header."""
    try:
        content, encoding = text.decode_naming(data, settings.encodings)
        if _is_notebook(path):
            content = text.notebook_code(content)
    except text.Unreadable as error:
        return Skip(path, str(error))
    if len(content) > settings.max_file_bytes:
        return Skip(path, f"too large: its code is over the limit of {settings.max_file_bytes:,} bytes")
    reason = rules.text_reason(content, settings.max_line_length, named)
    if reason:
        return Skip(path, reason)
    language = languages.of(path, content)
    return Document(path, language, content, code=languages[language].code, encoding=encoding)


def max_bytes(path: str, settings: CorpusSettings) -> int:
    return max(NOTEBOOK_BYTES, settings.max_file_bytes) if _is_notebook(path) else settings.max_file_bytes


def _is_notebook(path: str) -> bool:
    return path.lower().endswith(".ipynb")


def mask_secrets(documents: Sequence[Document], known: Mapping[str, str] | None = None) -> Masked:
    """Return the masked documents, and where each mask is.

    A key that is recognised in one file is masked in all of them, and so are the values that are `known`.
    """
    findings = [secrets.find_secrets(document.text, document.language) for document in documents]
    values = dict(known or {})
    for document, found in zip(documents, findings, strict=True):
        values |= secrets.telling_values(document.text, found)
    masked = []
    redactions = []
    for document, found in zip(documents, findings, strict=True):
        repeats = secrets.find_values(document.text, values)
        masked_text, masks = secrets.mask(document.text, found + repeats)
        own_words = secrets.own_word_offsets(document.text, found + repeats)
        masked.append(replace(document, text=masked_text, own_words=own_words))
        redactions += [Redaction(document.path, line, kind) for line, kind in masks]
    return Masked(masked, sorted(redactions, key=lambda redaction: (redaction.path, redaction.line)), values)
