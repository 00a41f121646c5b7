"""Token shards: one stream of documents, cut into `chunk_*.bin` files, with an index and a manifest.

Files only grow, and the manifest says how much of them counts. Replacing it is what commits a write.
"""

import os
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from repotune.core import storage
from repotune.core.corpus.shingles import SIGNATURE_DTYPE, SIGNATURE_LENGTH
from repotune.core.migrations import formats
from repotune.core.privacy import restrict
from repotune.core.progress import log
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.errors import CorpusError, StorageError
from repotune.features.pretrain.near_copies import common_draws

MANIFEST = "manifest.json"
INDEX = "documents.idx"
SIGNATURES = "signatures.bin"
"""The documents' signatures, which are kept until the shards are complete."""
SHARD_FILES = (MANIFEST, INDEX, SIGNATURES, "chunk_*.bin")
DOCUMENT = np.dtype([("end", "<i8"), ("draw", "<u4"), ("language", "<u2")])
"""An entry of the index: a document's end in the stream, its `draw_of`, and the number of its language."""
DRAWS = 2**32
"""The number of values that `draw_of` can return."""

_SCAN_TOKENS = 1 << 24
_HEADERLESS_DTYPE = np.dtype("<u4")


class Manifest(BaseModel):
    tokenizer: str
    """The fingerprint of the vocabulary that the ids belong to."""
    dtype: str
    chunk_size: int
    settings: dict[str, object] = {}
    corpus: str = ""
    report: dict[str, float] = {}
    items: int = 0
    """The number of the corpus's files or rows that have been written or skipped."""
    tokens: int = 0
    documents: int = 0
    text_bytes: int = 0
    languages: list[str] = []
    skipped: dict[str, int] = {}
    complete: bool = False
    groups_near_copies: bool = False
    """True if near-copies share a draw once the shards are complete."""

    @classmethod
    def read(cls, folder: Path) -> "Manifest | None":
        if not (folder / MANIFEST).is_file():
            return None
        return formats.SHARDS.read_as(cls, folder / MANIFEST, "Remove the folder, and tokenize again.")

    def write(self, folder: Path) -> None:
        formats.SHARDS.write(folder / MANIFEST, self.model_dump(mode="json"))

    def chunk_lengths(self) -> list[int]:
        return [min(self.chunk_size, self.tokens - start) for start in range(0, self.tokens, self.chunk_size)]


def narrowest_dtype(tokenizer: Tokenizer) -> str:
    return "uint16" if tokenizer.size <= 1 << 16 else "uint32"


def draw_of(content: bytes) -> int:
    """Return the number that decides a document's side of the split.

    The number depends on the content alone, so that copies of a document fall on one side. Near-copies are given
    one number when the shards are finished.
    """
    return zlib.crc32(content)


def chunk_files(folder: Path) -> list[Path]:
    """Return the folder's chunks in the order of their numbers, whether or not those are padded with zeros."""

    def numeric_order(file: Path) -> tuple[list[int], str]:
        numbers = [int(digits) for digits in re.findall(r"\d+", file.name)]
        return numbers, file.name

    return sorted(folder.glob("chunk_*.bin"), key=numeric_order)


def _chunk_file(folder: Path, number: int) -> Path:
    return folder / f"chunk_{number:06d}.bin"


class ShardWriter:
    """Appends documents to the shards, after cutting off whatever the manifest has not committed."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.manifest = manifest
        self._folder = folder
        self._unflushed: set[Path] = set()
        sizes = _committed_sizes(folder, manifest)
        _check_sizes(sizes)
        for file in {*chunk_files(folder), folder / INDEX, folder / SIGNATURES}:
            if sizes.get(file):
                os.truncate(file, sizes[file])
            else:
                storage.remove(file)

    def add(
        self, ids: np.ndarray, lengths: list[int], draws: list[int], languages: list[str], signatures: np.ndarray
    ) -> None:
        manifest = self.manifest
        if manifest.groups_near_copies:
            self._append(self._folder / SIGNATURES, signatures)
        manifest.languages += sorted(set(languages) - set(manifest.languages))
        index = np.zeros(len(lengths), DOCUMENT)
        index["end"] = manifest.tokens + np.cumsum(lengths)
        index["draw"] = draws
        index["language"] = [manifest.languages.index(language) for language in languages]
        self._append(self._folder / INDEX, index)
        manifest.documents += len(lengths)
        while len(ids):
            number, num_filled = divmod(manifest.tokens, manifest.chunk_size)
            part, ids = np.split(ids, [manifest.chunk_size - num_filled])
            self._append(_chunk_file(self._folder, number), part)
            manifest.tokens += len(part)

    def commit(self) -> None:
        while self._unflushed:
            storage.flush(self._unflushed.pop())
        self.manifest.write(self._folder)

    def finish(self) -> None:
        self.commit()
        if self.manifest.groups_near_copies and self.manifest.documents:
            self._share_draws()
        self.manifest.complete = True
        self.commit()
        storage.remove(self._folder / SIGNATURES)

    def _share_draws(self) -> None:
        """Doing this again, as after a kill, changes nothing."""
        index = np.fromfile(self._folder / INDEX, DOCUMENT)
        signatures = _memory_map(self._folder / SIGNATURES, SIGNATURE_DTYPE).reshape(-1, SIGNATURE_LENGTH)
        draws = common_draws(index["draw"], signatures)
        if draws.min() == draws.max() != index["draw"].max():
            log.warning("The documents are all near-copies of each other, so validation will flatter the model.")
            return
        index["draw"] = draws
        with storage.atomic(self._folder / INDEX) as scratch:
            scratch.write_bytes(index.data)

    def _append(self, file: Path, values: np.ndarray) -> None:
        with storage.writing(file), file.open("ab") as handle:
            if not handle.tell():
                restrict(file)
            handle.write(values.tobytes())
        self._unflushed.add(file)


@dataclass(frozen=True)
class Shards:
    chunks: list[np.ndarray]
    starts: np.ndarray
    """The position in the stream at which each chunk starts."""
    documents: np.ndarray
    languages: list[str]

    @classmethod
    def open(cls, folder: Path, tokenizer: Tokenizer) -> "Shards":
        manifest = Manifest.read(folder)
        if manifest is None:
            return _open_headerless(folder, tokenizer)
        if manifest.tokenizer != tokenizer.fingerprint:
            raise StorageError(
                f"The shards in {folder} were made with another tokenizer. Name that one in `tok_file`, or run "
                "`repotune tokenize --fresh`."
            )
        if not manifest.complete:
            raise StorageError(f"The shards in {folder} are unfinished. Run the same `repotune tokenize` to resume.")
        _check_sizes(_committed_sizes(folder, manifest))
        lengths = manifest.chunk_lengths()
        chunks = []
        for number, length in enumerate(lengths):
            chunks.append(_memory_map(_chunk_file(folder, number), manifest.dtype)[:length])
        documents = _memory_map(folder / INDEX, DOCUMENT)[: manifest.documents]
        return cls(chunks, np.cumsum([0, *lengths[:-1]]), documents, manifest.languages)

    def read(self, start: int, stop: int) -> np.ndarray:
        """Return the stream's tokens from `start` up to `stop`, which may lie in different chunks."""
        first_chunk, last_chunk = self.starts.searchsorted([start, stop - 1], "right") - 1
        parts = []
        for number in range(first_chunk, last_chunk + 1):
            offset = self.starts[number]
            parts.append(self.chunks[number][max(0, start - offset) : stop - offset])
        return np.concatenate(parts)

    @property
    def fingerprint(self) -> str:
        return storage.fingerprint([len(self.documents), zlib.crc32(np.ascontiguousarray(self.documents).data)])


def _memory_map(file: Path, dtype: np.dtype | str) -> np.ndarray:
    return np.memmap(file, dtype, "r", shape=file.stat().st_size // np.dtype(dtype).itemsize)


def _committed_sizes(folder: Path, manifest: Manifest) -> dict[Path, int]:
    """Return the bytes that the manifest counts in each file."""
    token_bytes = np.dtype(manifest.dtype).itemsize
    sizes = {folder / INDEX: manifest.documents * DOCUMENT.itemsize}
    if manifest.groups_near_copies and not manifest.complete:
        sizes[folder / SIGNATURES] = manifest.documents * SIGNATURE_LENGTH * SIGNATURE_DTYPE.itemsize
    for number, length in enumerate(manifest.chunk_lengths()):
        sizes[_chunk_file(folder, number)] = length * token_bytes
    return sizes


def _check_sizes(sizes: dict[Path, int]) -> None:
    for file, size in sizes.items():
        if size and (not file.is_file() or file.stat().st_size < size):
            raise StorageError(f"{file} is missing or cut short. Restore it, or run `repotune tokenize --fresh`.")


def _open_headerless(folder: Path, tokenizer: Tokenizer) -> Shards:
    """Open uint32 chunks that have no manifest. Start and end tokens divide their documents, which have no language."""
    files = [file for file in chunk_files(folder) if file.stat().st_size]
    if not files:
        raise CorpusError(f"{folder} holds no chunk_*.bin. Run `repotune tokenize` first, or mend `data.dataset_dir`.")
    chunks = [_memory_map(file, _HEADERLESS_DTYPE) for file in files]
    chunk_edges = np.cumsum([0, *map(len, chunks)])
    starts = chunk_edges[:-1]
    boundaries = [chunk_edges[-1:]]  # the stream's end is a document's end too
    for file, chunk, start in zip(files, chunks, starts, strict=True):
        boundaries += _document_boundaries(file, chunk, start, tokenizer)
    ends = np.unique(np.concatenate(boundaries))
    ends = ends[ends > 0]
    if len(ends) < 2:
        raise CorpusError(
            f"The chunks in {folder} hold no boundary between documents: no token {tokenizer.end_ids[0]}. "
            "Name the tokenizer that they were made with in `tok_file`."
        )
    shards = Shards(chunks, starts, np.zeros(len(ends), DOCUMENT), ["text"])
    shards.documents["end"] = ends
    shards.documents["draw"] = [draw_of(shards.read(start, end).tobytes()) for start, end in pairwise([0, *ends])]
    return shards


def _document_boundaries(file: Path, chunk: np.ndarray, start: int, tokenizer: Tokenizer) -> Iterator[np.ndarray]:
    """Yield the positions in the stream that follow one of the chunk's end tokens, or hold one of its start tokens."""
    for offset in range(0, len(chunk), _SCAN_TOKENS):
        block = chunk[offset : offset + _SCAN_TOKENS]
        if file.stat().st_size % _HEADERLESS_DTYPE.itemsize or block.max() >= tokenizer.size:
            raise CorpusError(
                f"{file} does not hold uint32 ids below the tokenizer's {tokenizer.size}. Name the tokenizer that it "
                f"was made with in `tok_file`, or put back the {MANIFEST} that came with it."
            )
        yield start + offset + 1 + np.flatnonzero(block == tokenizer.end_ids[0])
        yield start + offset + np.flatnonzero(block == tokenizer.bos_id)
