"""Triples on disk: shards named `triples-0000.npz`, and `triples.json`, which says what they were made from."""

import io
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
from repotune.core.resuming import Origin
from repotune.errors import StorageError

MANIFEST = "triples.json"

_FORMAT = ("repotune-triples", 1)


class Triples(NamedTuple):
    """One document's. Row i has the state at `tokens[i]`, and what the target model predicts after `tokens[i + 1]`."""

    hiddens: np.ndarray  # [positions, hidden]: bfloat16, viewed as uint16
    tokens: np.ndarray  # [positions + 2]
    topk_ids: np.ndarray  # [positions, K], the likeliest first
    topk_lp: np.ndarray


class Dump(BaseModel):
    trunk: str
    """The model's fingerprint."""
    corpus: str
    settings: dict[str, Any]
    shards: int = 0
    passages: int = 0
    """How many of the corpus's passages the shards account for."""
    positions: int = 0
    complete: bool = False

    @property
    def origin(self) -> Origin:
        return Origin({"the model": self.trunk, "the corpus": self.corpus}, self.settings)

    @classmethod
    def read(cls, folder: Path) -> "Dump":
        if not (folder / MANIFEST).is_file():
            raise StorageError(f"{folder} has no {MANIFEST}. Write triples there with `repotune draft dump`.")
        return storage.read_as(cls, folder / MANIFEST, *_FORMAT, "Remove the folder, and dump again.")

    def write(self, folder: Path) -> None:
        storage.write_record(folder / MANIFEST, *_FORMAT, self.model_dump(mode="json"))


def shard_path(folder: Path, number: int) -> Path:
    return folder / f"triples-{number:04d}.npz"


def bytes_per_position(hidden: int, topk: int) -> int:
    return 2 * hidden + 4 + 6 * topk


class TripleWriter:
    """Finished documents wait in a journal until they fill a shard, so that a stop loses none of them."""

    def __init__(self, folder: Path, dump: Dump, shard_positions: int) -> None:
        self._folder, self._dump, self._shard_positions = folder, dump, shard_positions
        self._waiting: list[Triples] = []
        self._positions = 0
        if self._journal.is_file():
            with self._journal.open("r+b") as handle:
                whole = 0
                with suppress(EOFError, ValueError):  # its end, or a document that was cut short
                    while True:
                        self._hold(Triples(*(np.load(handle) for _ in Triples._fields)))
                        whole = handle.tell()
                handle.truncate(whole)
        self._flush_if_full()

    @property
    def passages(self) -> int:
        return self._dump.passages + len(self._waiting)

    def add(self, triples: Triples) -> None:
        buffer = io.BytesIO()
        for array in triples:
            np.save(buffer, array)
        with storage.writing(self._journal), self._journal.open("ab") as handle:
            handle.write(buffer.getbuffer())
        self._hold(triples)
        self._flush_if_full()

    def finish(self) -> None:
        self._dump.complete = True
        self._flush()

    @property
    def _journal(self) -> Path:
        return self._folder / f".journal-{self._dump.shards:04d}"

    def _hold(self, triples: Triples) -> None:
        self._waiting.append(triples)
        self._positions += len(triples.hiddens)

    def _flush_if_full(self) -> None:
        if self._positions >= self._shard_positions:
            self._flush()

    def _flush(self) -> None:
        dump = self._dump
        if kept := [triples for triples in self._waiting if len(triples.hiddens)]:
            with storage.atomic(shard_path(self._folder, dump.shards)) as scratch, scratch.open("wb") as handle:
                np.savez(handle, **vars(Shard.of(kept)))
            dump.shards += 1
        dump.passages, dump.positions = self.passages, dump.positions + self._positions
        dump.write(self._folder)
        for journal in list(self._folder.glob(".journal-*")):
            storage.remove(journal)
        self._waiting, self._positions = [], 0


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
        hiddens, tokens, ids, log_probabilities = map(np.concatenate, zip(*documents, strict=True))
        return cls(hiddens, tokens, ids, log_probabilities, np.stack([edges[:-1], edges[1:]], 1))

    @classmethod
    def open(cls, file: Path) -> "Shard":
        """Memory-mapped, which `numpy.load` does not do for an archive."""
        try:
            with zipfile.ZipFile(file) as archive:
                return cls(
                    **{Path(member.filename).stem: _mapped(file, archive, member) for member in archive.infolist()}
                )
        except (OSError, ValueError, TypeError, zipfile.BadZipFile) as error:
            raise StorageError(f"{file} is damaged or missing ({error}). Remove the folder, and dump again.") from error

    def document(self, number: int) -> Triples:
        start, end = self.doc_bounds[number]
        tokens = self.tokens[start + 2 * number : end + 2 * number + 2]
        return Triples(self.hiddens[start:end], tokens, self.topk_ids[start:end], self.topk_lp[start:end])

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.diff(self.doc_bounds)[:, 0]


def _mapped(file: Path, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> np.ndarray:
    if member.compress_type != zipfile.ZIP_STORED:
        return np.load(archive.open(member))
    with file.open("rb") as handle:
        handle.seek(member.header_offset + 26)  # the lengths of the name and the extra field, which the data follows
        handle.seek(int(np.frombuffer(handle.read(4), "<u2").sum()), io.SEEK_CUR)
        np.lib.format.read_magic(handle)
        config, _, dtype = np.lib.format.read_array_header_1_0(handle)
        return np.memmap(file, dtype, "r", handle.tell(), config)
