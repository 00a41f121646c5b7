"""Encoding a dataset into shards, on every core and in constant memory."""

import os
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache
from itertools import islice
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from repotune.core import processes
from repotune.core.corpus.document import Skip
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.scan import count_reasons
from repotune.core.progress import bar
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.features.pretrain.dataset import Dataset, Item, clean
from repotune.features.pretrain.shards import Manifest, ShardWriter, draw_of

_BATCH_ITEMS = 32
_BATCHES_AHEAD = 8  # for each worker, so that one large file holds up no other
_SECONDS_BETWEEN_COMMITS = 5

_tokenizers: list[Tokenizer] = []  # a worker's own


@dataclass(frozen=True)
class _Encoded:
    items: int
    ids: np.ndarray
    lengths: list[int]
    draws: list[int]
    languages: list[str]
    text_bytes: int
    skipped: list[tuple[str, int]]


def write_shards(dataset: Dataset, tokenizer: Tokenizer, folder: Path, manifest: Manifest, total: int | None) -> None:
    """Go on from where `manifest` stands, and complete it. The files do not depend on the number of cores."""
    writer, committed = ShardWriter(folder, manifest), time.monotonic()
    with bar("Sharding", total, manifest.items) as advance:
        for batch in _encoded(islice(dataset.items(), manifest.items, None), tokenizer, manifest.dtype):
            writer.add(batch.ids, batch.lengths, batch.draws, batch.languages)
            manifest.items += batch.items
            manifest.text_bytes += batch.text_bytes
            for reason, count in batch.skipped:
                manifest.skipped[reason] = manifest.skipped.get(reason, 0) + count
            if time.monotonic() - committed > _SECONDS_BETWEEN_COMMITS:
                writer.commit()
                committed = time.monotonic()
            advance(manifest.items, f"{manifest.tokens:,} tokens")
    manifest.complete = True
    writer.commit()


def _encoded(items: Iterator[Item], tokenizer: Tokenizer, dtype: str) -> Iterator[_Encoded]:
    workers, pending = processes.cores(), deque[Future[_Encoded]]()
    pool = ProcessPoolExecutor(workers, get_context("spawn"), _start_worker, (tokenizer, os.getpid()))
    try:
        while batch := list(islice(items, _BATCH_ITEMS)):
            pending.append(pool.submit(_encode, batch, dtype))
            if len(pending) >= workers * _BATCHES_AHEAD:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(tokenizer: Tokenizer, parent: int) -> None:
    processes.follow(parent)
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    _tokenizers.append(tokenizer)


def _encode(items: list[Item], dtype: str) -> _Encoded:
    [tokenizer], cleaned = _tokenizers, [clean(item, _languages()) for item in items]
    documents = [document for document in cleaned if not isinstance(document, Skip)]
    opening = [] if tokenizer.bos_id is None else [tokenizer.bos_id]
    encoded = tokenizer.encode_all([document.text for document in documents])
    arrays = [np.array([*opening, *ids, tokenizer.end_ids[0]], dtype) for ids in encoded]
    contents = [document.text.encode() for document in documents]
    return _Encoded(
        len(items),
        np.concatenate([np.zeros(0, dtype), *arrays]),
        [len(array) for array in arrays],
        [draw_of(content) for content in contents],
        [document.language for document in documents],
        sum(map(len, contents)),
        count_reasons([skip for skip in cleaned if isinstance(skip, Skip)]),
    )


_languages = cache(Languages)
