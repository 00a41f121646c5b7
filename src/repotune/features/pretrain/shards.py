"""Token shards: one stream of documents, cut into `chunk_*.bin` files, with an index and a manifest.

Files only grow, and the manifest says how much of them counts. Replacing it is what commits a write.
"""

import os
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from repotune.core import storage
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.errors import CorpusError, StorageError

MANIFEST, INDEX = "manifest.json", "documents.idx"
DOCUMENT = np.dtype([("end", "<i8"), ("draw", "<u4"), ("language", "<u2")])
"""Where a document ends in the stream, the number that decides its side of the split, and its language."""

_FORMAT = ("repotune-shards", 1)
_SCAN_TOKENS = 1 << 24


class Manifest(BaseModel):
    tokenizer: str
    """The fingerprint of the vocabulary that the ids belong to."""
    dtype: str
    chunk_size: int
    settings: dict[str, object] = {}
    corpus: str = ""
    report: dict[str, float] = {}
    items: int = 0
    """How many of the corpus's files or rows have been dealt with."""
    tokens: int = 0
    documents: int = 0
    text_bytes: int = 0
    languages: list[str] = []
    skipped: dict[str, int] = {}
    complete: bool = False

    @classmethod
    def read(cls, folder: Path) -> "Manifest | None":
        if not (folder / MANIFEST).is_file():
            return None
        return storage.read_as(cls, folder / MANIFEST, *_FORMAT, "Remove the folder, and tokenize again.")

    def write(self, folder: Path) -> None:
        storage.write_record(folder / MANIFEST, *_FORMAT, self.model_dump(mode="json"))

    def chunk_lengths(self) -> list[int]:
        return [min(self.chunk_size, self.tokens - start) for start in range(0, self.tokens, self.chunk_size)]


def narrowest(tokenizer: Tokenizer) -> str:
    return "uint16" if tokenizer.size <= 1 << 16 else "uint32"


def draw_of(content: bytes) -> int:
    """From the content alone, so that copies of a document fall on one side."""
    return zlib.crc32(content)


def chunk_files(folder: Path) -> list[Path]:
    """In the order of their numbers, padded with zeros or not."""
    return sorted(folder.glob("chunk_*.bin"), key=lambda file: ([*map(int, re.findall(r"\d+", file.name))], file.name))


def _chunk(folder: Path, number: int) -> Path:
    return folder / f"chunk_{number:06d}.bin"


class ShardWriter:
    """Goes on from what the manifest has committed."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self._folder, self.manifest, self._unflushed = folder, manifest, set[Path]()
        sizes = _sizes(folder, manifest)
        _check_sizes(sizes)
        for file in {*chunk_files(folder), folder / INDEX}:
            if sizes.get(file):
                os.truncate(file, sizes[file])
            else:
                storage.remove(file)

    def add(self, ids: np.ndarray, lengths: list[int], draws: list[int], languages: list[str]) -> None:
        manifest = self.manifest
        manifest.languages += sorted(set(languages) - set(manifest.languages))
        index = np.zeros(len(lengths), DOCUMENT)
        index["end"], index["draw"] = manifest.tokens + np.cumsum(lengths), draws
        index["language"] = [manifest.languages.index(language) for language in languages]
        self._append(self._folder / INDEX, index)
        manifest.documents += len(lengths)
        while len(ids):
            number, filled = divmod(manifest.tokens, manifest.chunk_size)
            part, ids = np.split(ids, [manifest.chunk_size - filled])
            self._append(_chunk(self._folder, number), part)
            manifest.tokens += len(part)

    def commit(self) -> None:
        while self._unflushed:
            storage.flush(self._unflushed.pop())
        self.manifest.write(self._folder)

    def _append(self, file: Path, values: np.ndarray) -> None:
        with storage.writing(file), file.open("ab") as handle:
            handle.write(values.tobytes())
        self._unflushed.add(file)


@dataclass(frozen=True)
class Shards:
    chunks: list[np.ndarray]
    starts: np.ndarray
    """Of each chunk in the stream."""
    documents: np.ndarray
    languages: list[str]

    @classmethod
    def open(cls, folder: Path, tokenizer: Tokenizer) -> "Shards":
        manifest = Manifest.read(folder)
        if manifest is None:
            return _foreign(folder, tokenizer)
        if manifest.tokenizer != tokenizer.fingerprint:
            raise StorageError(
                f"The shards in {folder} were made with another tokenizer. Name that one in `tok_file`, or run "
                "`repotune tokenize --fresh`."
            )
        if not manifest.complete:
            raise StorageError(f"The shards in {folder} are unfinished. Run the same `repotune tokenize` to resume.")
        _check_sizes(_sizes(folder, manifest))
        lengths = manifest.chunk_lengths()
        chunks = [_mapped(_chunk(folder, n), manifest.dtype)[:length] for n, length in enumerate(lengths)]
        documents = _mapped(folder / INDEX, DOCUMENT)[: manifest.documents]
        return cls(chunks, np.cumsum([0, *lengths[:-1]]), documents, manifest.languages)

    def read(self, start: int, stop: int) -> np.ndarray:
        first, last = self.starts.searchsorted([start, stop - 1], "right") - 1
        parts = (self.chunks[n][max(0, start - self.starts[n]) : stop - self.starts[n]] for n in range(first, last + 1))
        return np.concatenate(list(parts))

    @property
    def fingerprint(self) -> str:
        return storage.fingerprint([len(self.documents), zlib.crc32(np.ascontiguousarray(self.documents).data)])


def _mapped(file: Path, dtype: np.dtype | str) -> np.ndarray:
    return np.memmap(file, dtype, "r", shape=file.stat().st_size // np.dtype(dtype).itemsize)


def _sizes(folder: Path, manifest: Manifest) -> dict[Path, int]:
    width = np.dtype(manifest.dtype).itemsize
    chunks = {_chunk(folder, number): length * width for number, length in enumerate(manifest.chunk_lengths())}
    return {folder / INDEX: manifest.documents * DOCUMENT.itemsize, **chunks}


def _check_sizes(sizes: dict[Path, int]) -> None:
    for file, size in sizes.items():
        if size and (not file.is_file() or file.stat().st_size < size):
            raise StorageError(f"{file} is missing or cut short. Restore it, or run `repotune tokenize --fresh`.")


def _foreign(folder: Path, tokenizer: Tokenizer) -> Shards:
    """Headerless uint32 chunks. Their documents are told by the start and end tokens, and have no language."""
    files = [file for file in chunk_files(folder) if file.stat().st_size]
    if not files:
        raise CorpusError(f"{folder} holds no chunk_*.bin. Run `repotune tokenize` first, or mend `data.dataset_dir`.")
    chunks = [_mapped(file, "<u4") for file in files]
    starts = np.cumsum([0, *map(len, chunks)])
    cuts = [cut for chunk in zip(files, chunks, starts, strict=False) for cut in _document_cuts(*chunk, tokenizer)]
    ends = np.union1d(np.concatenate(cuts), starts[-1:])
    ends = ends[ends > 0]
    if len(ends) < 2:
        raise CorpusError(
            f"The chunks in {folder} hold no boundary between documents: no token {tokenizer.end_ids[0]}. "
            "Name the tokenizer that they were made with in `tok_file`."
        )
    shards = Shards(chunks, starts[:-1], np.zeros(len(ends), DOCUMENT), ["text"])
    shards.documents["end"] = ends
    shards.documents["draw"] = [draw_of(shards.read(*span).tobytes()) for span in zip([0, *ends], ends, strict=False)]
    return shards


def _document_cuts(file: Path, chunk: np.ndarray, start: int, tokenizer: Tokenizer) -> Iterator[np.ndarray]:
    for low in range(0, len(chunk), _SCAN_TOKENS):
        block = chunk[low : low + _SCAN_TOKENS]
        if file.stat().st_size % 4 or block.max() >= tokenizer.size:
            raise CorpusError(
                f"{file} does not hold uint32 ids below the tokenizer's {tokenizer.size}. Name the tokenizer that it "
                f"was made with in `tok_file`, or put back the {MANIFEST} that came with it."
            )
        yield start + low + 1 + np.flatnonzero(block == tokenizer.end_ids[0])
        yield start + low + np.flatnonzero(block == tokenizer.bos_id)
