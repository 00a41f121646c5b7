"""Encoding a dataset into shards, on every core, with no more text in memory than a few batches."""

import os
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from dataclasses import dataclass
from itertools import islice
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from repotune.core import processes
from repotune.core.corpus.document import Skip
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.scan import count_reasons
from repotune.core.corpus.shingles import signature_of
from repotune.core.progress import bar
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.features.pretrain.dataset import Dataset, Item, clean
from repotune.features.pretrain.shards import Manifest, ShardWriter, draw_of

_BATCH_ITEMS = 32
_BATCHES_AHEAD = 8  # for each worker, so that one large file holds up no other
_SECONDS_BETWEEN_COMMITS = 5

# Each worker process gets these once, as it starts.
_worker_tokenizer: Tokenizer
_worker_languages: Languages


@dataclass(frozen=True)
class _EncodedBatch:
    num_items: int
    ids: np.ndarray
    """The tokens of all the batch's documents, end to end."""
    lengths: list[int]
    draws: list[int]
    languages: list[str]
    signatures: np.ndarray
    text_bytes: int
    skipped: list[tuple[str, int]]


def write_shards(dataset: Dataset, tokenizer: Tokenizer, folder: Path, manifest: Manifest, total: int | None) -> None:
    """Write the items that `manifest` does not count yet, and complete it. Any number of cores gives the same files."""
    writer = ShardWriter(folder, manifest)
    last_commit_time = time.monotonic()
    with bar("Sharding", total, manifest.items) as advance:
        remaining_items = islice(dataset.items(), manifest.items, None)
        for batch in _encode_in_workers(remaining_items, tokenizer, manifest.dtype):
            writer.add(batch.ids, batch.lengths, batch.draws, batch.languages, batch.signatures)
            manifest.items += batch.num_items
            manifest.text_bytes += batch.text_bytes
            for reason, count in batch.skipped:
                manifest.skipped[reason] = manifest.skipped.get(reason, 0) + count
            if time.monotonic() - last_commit_time > _SECONDS_BETWEEN_COMMITS:
                writer.commit()
                last_commit_time = time.monotonic()
            advance(manifest.items, f"{manifest.tokens:,} tokens")
    writer.finish()


def _encode_in_workers(items: Iterator[Item], tokenizer: Tokenizer, dtype: str) -> Iterator[_EncodedBatch]:
    """Yield the encoded batches in the order of their items."""
    num_workers = processes.cores()
    pending: deque[Future[_EncodedBatch]] = deque()
    pool = ProcessPoolExecutor(num_workers, get_context("spawn"), _start_worker, (tokenizer, os.getpid()))
    try:
        while batch := list(islice(items, _BATCH_ITEMS)):
            pending.append(pool.submit(_encode, batch, dtype))
            if len(pending) >= num_workers * _BATCHES_AHEAD:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(tokenizer: Tokenizer, parent_pid: int) -> None:
    global _worker_tokenizer, _worker_languages
    processes.follow(parent_pid)
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    _worker_tokenizer = tokenizer
    _worker_languages = Languages()


def _encode(items: list[Item], dtype: str) -> _EncodedBatch:
    tokenizer = _worker_tokenizer
    cleaned = [clean(item, _worker_languages) for item in items]
    documents = [document for document in cleaned if not isinstance(document, Skip)]
    skips = [skip for skip in cleaned if isinstance(skip, Skip)]
    start_ids = [] if tokenizer.bos_id is None else [tokenizer.bos_id]
    encoded = tokenizer.encode_all([document.text for document in documents])
    arrays = [np.array([*start_ids, *ids, tokenizer.end_ids[0]], dtype) for ids in encoded]
    contents = [document.text.encode() for document in documents]
    return _EncodedBatch(
        num_items=len(items),
        ids=np.concatenate(arrays) if arrays else np.zeros(0, dtype),
        lengths=[len(array) for array in arrays],
        draws=[draw_of(content) for content in contents],
        languages=[document.language for document in documents],
        signatures=np.array([signature_of(document.text) for document in documents]),
        text_bytes=sum(len(content) for content in contents),
        skipped=count_reasons(skips),
    )
