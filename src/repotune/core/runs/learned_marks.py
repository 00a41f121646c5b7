"""Marks of the files that a model has learned. They lie beside its weights, so that a copy of the folder has them too.

They are hashes, and hold neither code nor names.
"""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field

from repotune.core import storage
from repotune.core.corpus.document import Corpus, Document
from repotune.core.corpus.shingles import SIGNATURE_DTYPE, SIGNATURE_LENGTH, are_near_copies, bands_of, signature_of
from repotune.core.migrations import formats

LEARNED_FILE = "repotune_learned.json"

_DIGEST_DIGITS = 16
_SIGNATURE_DIGITS = 2 * SIGNATURE_LENGTH * SIGNATURE_DTYPE.itemsize
_MAX_FILES_PER_BAND = 64  # keeps thousands of look-alikes linear


class FileMark(BaseModel, frozen=True):
    path: str
    text: str
    signature: str = Field(pattern=f"^[0-9a-f]{{{_SIGNATURE_DIGITS}}}$")
    cuts: tuple[int, int] | None
    """Where the held-out part starts, in a file that was split within itself."""


class _MarksRecord(BaseModel):
    files: list[FileMark]


class LearnedMarks:
    def __init__(self, marks: Sequence[FileMark]) -> None:
        self._paths = {mark.path for mark in marks}
        self.cuts_by_text: dict[str, tuple[int, int] | None] = {}
        self._by_band: dict[int, list[np.ndarray]] = defaultdict(list)
        for mark in marks:
            is_disputed = self.cuts_by_text.get(mark.text, mark.cuts) != mark.cuts
            self.cuts_by_text[mark.text] = None if is_disputed else mark.cuts
            signature = np.frombuffer(bytes.fromhex(mark.signature), SIGNATURE_DTYPE)
            for band in bands_of(signature).tolist():
                if len(self._by_band[band]) < _MAX_FILES_PER_BAND:
                    self._by_band[band].append(signature)

    def knows(self, document: Document) -> bool:
        """Return whether the file was learned, even if it has been moved or edited since."""
        if text_digest(document) in self.cuts_by_text or _path_digest(document) in self._paths:
            return True
        signature = signature_of(document.text)
        candidates = [other for band in bands_of(signature).tolist() for other in self._by_band.get(band, ())]
        return bool(candidates) and bool(are_near_copies(np.array(candidates), signature).any())


def marks_of(corpus: Corpus) -> list[FileMark]:
    return [
        FileMark(
            path=_path_digest(document),
            text=text_digest(document),
            signature=signature_of(document.text).tobytes().hex(),
            cuts=document.cuts,
        )
        for document in corpus.training_files
    ]


def save_marks(marks: Sequence[FileMark], model: Path) -> None:
    formats.LEARNED.write(model / LEARNED_FILE, _MarksRecord(files=list(dict.fromkeys(marks))).model_dump(mode="json"))


def read_marks(model: Path) -> list[FileMark] | None:
    """Return None for a model that has no such file."""
    if not (model / LEARNED_FILE).is_file():
        return None
    fix_hint = "Restore it, or run `repotune export` on the run that the model is from."
    return formats.LEARNED.read_as(_MarksRecord, model / LEARNED_FILE, fix_hint).files


def text_digest(document: Document) -> str:
    return document.sha256[:_DIGEST_DIGITS]


def _path_digest(document: Document) -> str:
    return storage.fingerprint(document.path)[:_DIGEST_DIGITS]
