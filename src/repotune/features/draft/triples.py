"""Triples on disk: shards named `triples-0000.npz`, and `triples.json`, which says what they were made from."""

import io
import struct
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel

from repotune.core import storage
from repotune.core.migrations import formats
from repotune.core.privacy import restrict
from repotune.core.resuming import Origin
from repotune.errors import StorageError

MANIFEST = "triples.json"

_ZIP_LENGTHS_OFFSET = 26  # here a member's header has the lengths of its name and extra field, which its data follows


class Triples(NamedTuple):
    """One document's triples.

    Row i has the state at `tokens[i]`, and what the target model predicts after `tokens[i + 1]`.
    """

    hiddens: np.ndarray  # [positions, hidden]: bfloat16, viewed as uint16
    tokens: np.ndarray  # [positions + 2]
    topk_ids: np.ndarray  # [positions, K], the likeliest first
    topk_lp: np.ndarray  # [positions, K]: their log-probabilities


class Dump(BaseModel):
    trunk: str
    """The model's fingerprint."""
    corpus: str
    settings: dict[str, Any]
    shards: int = 0
    passages: int = 0
    """The number of the corpus's passages that the shards account for."""
    positions: int = 0
    complete: bool = False

    @property
    def origin(self) -> Origin:
        return Origin({"the model": self.trunk, "the corpus": self.corpus}, self.settings)

    @classmethod
    def read(cls, folder: Path) -> "Dump":
        if not (folder / MANIFEST).is_file():
            raise StorageError(f"{folder} has no {MANIFEST}. Write triples there with `repotune draft dump`.")
        return formats.TRIPLES.read_as(cls, folder / MANIFEST, "Remove the folder, and dump again.")

    def write(self, folder: Path) -> None:
        formats.TRIPLES.write(folder / MANIFEST, self.model_dump(mode="json"))


def shard_path(folder: Path, number: int) -> Path:
    return folder / f"triples-{number:04d}.npz"


def bytes_per_position(hidden: int, topk: int) -> int:
    # A state is in bfloat16, a token in uint32, and each of the top K is a uint32 with a float16.
    return 2 * hidden + 4 + 6 * topk


class TripleWriter:
    """Finished documents wait in a journal until they fill a shard, so that a stop loses none of them."""

    def __init__(self, folder: Path, dump: Dump, shard_positions: int) -> None:
        self._folder = folder
        self._dump = dump
        self._shard_positions = shard_positions
        self._waiting: list[Triples] = []
        self._num_waiting_positions = 0
        if self._journal.is_file():
            self._recover_journal()
        self._flush_if_full()

    @property
    def passages(self) -> int:
        return self._dump.passages + len(self._waiting)

    def add(self, triples: Triples) -> None:
        buffer = io.BytesIO()
        for array in triples:
            np.save(buffer, array)
        with storage.writing(self._journal), self._journal.open("ab") as handle:
            if not handle.tell():
                restrict(self._journal)
            handle.write(buffer.getbuffer())
        self._hold(triples)
        self._flush_if_full()

    def finish(self) -> None:
        self._dump.complete = True
        self._flush()

    @property
    def _journal(self) -> Path:
        return self._folder / f".journal-{self._dump.shards:04d}"

    def _recover_journal(self) -> None:
        """Hold the journal's whole documents, and cut off what follows them."""
        with self._journal.open("r+b") as handle:
            num_whole_bytes = 0
            with suppress(EOFError, ValueError):  # the journal's end, or a document that was cut short
                while True:
                    arrays = [np.load(handle) for _ in Triples._fields]
                    self._hold(Triples(*arrays))
                    num_whole_bytes = handle.tell()
            handle.truncate(num_whole_bytes)

    def _hold(self, triples: Triples) -> None:
        self._waiting.append(triples)
        self._num_waiting_positions += len(triples.hiddens)

    def _flush_if_full(self) -> None:
        if self._num_waiting_positions >= self._shard_positions:
            self._flush()

    def _flush(self) -> None:
        dump = self._dump
        kept = [triples for triples in self._waiting if len(triples.hiddens)]
        if kept:
            with storage.atomic(shard_path(self._folder, dump.shards)) as scratch, scratch.open("wb") as handle:
                restrict(scratch)
                np.savez(handle, **vars(Shard.of(kept)))
            dump.shards += 1
        dump.passages += len(self._waiting)
        dump.positions += self._num_waiting_positions
        dump.write(self._folder)
        for journal in list(self._folder.glob(".journal-*")):
            storage.remove(journal)
        self._waiting = []
        self._num_waiting_positions = 0


@dataclass(frozen=True)
class Shard:
    hiddens: np.ndarray
    tokens: np.ndarray
    topk_ids: np.ndarray
    topk_lp: np.ndarray
    doc_bounds: np.ndarray  # [documents, 2]

    @classmethod
    def of(cls, documents: Sequence[Triples]) -> "Shard":
        edges = np.cumsum([0, *(len(triples.hiddens) for triples in documents)], dtype=np.int64)
        return cls(
            hiddens=np.concatenate([triples.hiddens for triples in documents]),
            tokens=np.concatenate([triples.tokens for triples in documents]),
            topk_ids=np.concatenate([triples.topk_ids for triples in documents]),
            topk_lp=np.concatenate([triples.topk_lp for triples in documents]),
            doc_bounds=np.stack([edges[:-1], edges[1:]], 1),
        )

    @classmethod
    def open(cls, file: Path) -> "Shard":
        """Open a shard with its arrays memory-mapped, which `numpy.load` does not do for an archive."""
        try:
            with zipfile.ZipFile(file) as archive:
                arrays = {Path(member.filename).stem: _mapped(file, archive, member) for member in archive.infolist()}
            return cls(**arrays)
        except (OSError, ValueError, TypeError, struct.error, zipfile.BadZipFile) as error:
            raise StorageError(f"{file} is damaged or missing ({error}). Remove the folder, and dump again.") from error

    def document(self, number: int) -> Triples:
        start, end = self.doc_bounds[number]
        # Each document has two more tokens than positions.
        tokens = self.tokens[start + 2 * number : end + 2 * number + 2]
        return Triples(self.hiddens[start:end], tokens, self.topk_ids[start:end], self.topk_lp[start:end])

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.diff(self.doc_bounds)[:, 0]


def _mapped(file: Path, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> np.ndarray:
    if member.compress_type != zipfile.ZIP_STORED:
        return np.load(archive.open(member))
    with file.open("rb") as handle:
        handle.seek(member.header_offset + _ZIP_LENGTHS_OFFSET)
        name_bytes, extra_bytes = struct.unpack("<HH", handle.read(4))
        handle.seek(name_bytes + extra_bytes, io.SEEK_CUR)
        np.lib.format.read_magic(handle)
        shape, _, dtype = np.lib.format.read_array_header_1_0(handle)
        return np.memmap(file, dtype, "r", handle.tell(), shape)
