"""`tokenize`: train the tokenizer, measure it on held-out documents, and write the shards."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from repotune.core import storage
from repotune.core.corpus.document import Skip
from repotune.core.corpus.languages import Languages
from repotune.core.model.folders import cached_tokenizer, locate_tokenizer
from repotune.core.progress import bar, log
from repotune.core.prompt.tokenizer import QWEN2_PATTERN, Tokenizer
from repotune.core.resuming import Origin, check_resumable
from repotune.errors import CorpusError, ModelError, StorageError
from repotune.features.pretrain import bpe
from repotune.features.pretrain.dataset import Dataset, clean
from repotune.features.pretrain.params import Params
from repotune.features.pretrain.sharding import write_shards
from repotune.features.pretrain.shards import (
    DRAWS,
    INDEX,
    MANIFEST,
    SHARD_FILES,
    Manifest,
    chunk_files,
    draw_of,
    narrowest_dtype,
)

OWN = "this tokenizer"
"""The name of the new tokenizer in the report."""

_DEFAULT_PEER = "HuggingFaceTB/SmolLM2-135M"
_HELD_OUT_BYTES = 2_000_000
_FREE_TO_CHANGE = {"dataset_path", "dataset_dir", "tok_file", "compare_with"}


def tokenize(params: Params, fresh: bool = False, keep_tokenizer: bool = False) -> Manifest:
    """Write the tokenizer and the shards, or resume the shards. `keep_tokenizer` uses `tok_file` as it is."""
    settings = params.tokenize
    folder = settings.dataset_dir
    if not keep_tokenizer:
        bpe.check_before_training(params)
    if settings.pattern not in (None, QWEN2_PATTERN):
        log.warning(
            "GGUF cannot hold a custom `pattern`, so models made with this tokenizer will run in repotune and "
            "transformers, but not in llama.cpp or Ollama. Leave `pattern` out if you want those."
        )
    outputs = (folder, settings.tok_file, params.training.save_dir, params.training.log_dir)
    dataset = Dataset(settings.dataset_path, settings.glob_pattern, settings.text_column, outputs)
    corpus_fingerprint, num_items = dataset.survey()
    with storage.locked(folder, "dataset_dir", private=SHARD_FILES):
        manifest = Manifest.read(folder)
        if manifest and settings.tok_file.exists() and not fresh:
            _check_same_shards(manifest, params, corpus_fingerprint)
            log.info("The shards are finished already." if manifest.complete else "Resuming the shards.")
        else:
            if not fresh:
                _check_nothing_is_replaced(params, manifest, keep_tokenizer)
            report = {} if keep_tokenizer else _train_tokenizer(dataset, params)
            manifest = _new_manifest(params, corpus_fingerprint, report)
            manifest.write(folder)
        if not manifest.complete:
            write_shards(dataset, bpe.open_tokenizer(params), folder, manifest, num_items)
    if not manifest.documents:
        raise _nothing_usable()
    return manifest


def _fixed_settings(params: Params) -> dict[str, object]:
    """Return the settings that must stay the same for the shards to be resumed."""
    return params.tokenize.model_dump(mode="json", exclude=_FREE_TO_CHANGE)


def _new_manifest(params: Params, corpus_fingerprint: str, report: dict[str, float]) -> Manifest:
    tokenizer = bpe.open_tokenizer(params)
    return Manifest(
        tokenizer=tokenizer.fingerprint,
        dtype=narrowest_dtype(tokenizer),
        chunk_size=params.tokenize.chunk_size,
        settings=_fixed_settings(params),
        corpus=corpus_fingerprint,
        report=report,
        groups_near_copies=True,
    )


def _check_same_shards(manifest: Manifest, params: Params, corpus_fingerprint: str) -> None:
    settings = _fixed_settings(params)
    tokenizer_label = f"the tokenizer {params.tokenize.tok_file}"
    stored_inputs = {"the corpus": manifest.corpus, tokenizer_label: manifest.tokenizer}
    current_inputs = {"the corpus": corpus_fingerprint}
    if settings == manifest.settings:  # other settings may well name special tokens that the file lacks
        current_inputs[tokenizer_label] = bpe.open_tokenizer(params).fingerprint
    stored = Origin(stored_inputs, manifest.settings)
    current = Origin(current_inputs, settings)
    fix_hint = "Choose another `dataset_dir` and `tok_file`, or add --fresh to replace them."
    check_resumable(params.tokenize.dataset_dir, "shards", stored, current, fix_hint)


def _check_nothing_is_replaced(params: Params, manifest: Manifest | None, keep_tokenizer: bool) -> None:
    folder = params.tokenize.dataset_dir
    file = params.tokenize.tok_file
    if chunk_files(folder) or (folder / INDEX).exists():
        missing = f"their tokenizer {file}" if manifest else f"a {MANIFEST}"
        raise StorageError(
            f"{folder} holds chunks without {missing}. Choose another `dataset_dir`, or add --fresh to replace them."
        )
    if file.exists() and not keep_tokenizer:
        raise StorageError(f"{file} exists. Add --keep-tokenizer to shard with it, or --fresh to replace it.")


def _train_tokenizer(dataset: Dataset, params: Params) -> dict[str, float]:
    """Write `tok_file`, and return the bytes per token on held-out text, for it and its peer, by name."""
    settings = params.tokenize
    if settings.tok_file.is_dir():
        raise StorageError(f"`tok_file` names the folder {settings.tok_file}. Name a file.")
    peers = _peers(settings.compare_with)
    held_out: list[str] = []
    spec = bpe.train_bpe(_training_texts(dataset, params, held_out), settings)
    num_merges = len(spec["model"]["merges"])
    num_reserved = len([name for name in spec["model"]["vocab"] if name.startswith(bpe.RESERVED_PREFIX)])
    if num_reserved:
        log.info(
            "The corpus gave %s merges, so %s reserved tokens fill the vocabulary.",
            f"{num_merges:,}",
            f"{num_reserved:,}",
        )
    storage.write_text(settings.tok_file, json.dumps(spec, ensure_ascii=False))
    if not held_out:
        return {}
    compared = {OWN: Tokenizer(spec, {}), **peers}
    return {name: _bytes_per_token(tokenizer, held_out) for name, tokenizer in compared.items()}


def _bytes_per_token(tokenizer: Tokenizer, texts: list[str]) -> float:
    num_bytes = sum(len(text.encode()) for text in texts)
    num_tokens = sum(len(tokenizer.encode(text)) for text in texts)
    return num_bytes / num_tokens


def _training_texts(dataset: Dataset, params: Params, held_out: list[str]) -> Iterator[str]:
    """Yield texts up to the training size, without the documents that pretraining will validate on.

    The first of those documents are appended to `held_out`.
    """
    max_bytes = params.tokenize.max_train_size
    first_held_out_draw = params.data.split_ratio * DRAWS
    training_bytes = 0
    held_out_bytes = 0
    # The training document that is nearest to being held out is kept back, in case no other is held out.
    spare_text: str | None = None
    spare_draw = -1
    with bar("Reading for the tokenizer", max_bytes or None) as advance:
        for text in _clean_texts(dataset, params.tokenize.seed):
            content = text.encode()
            draw = draw_of(content)
            if draw >= first_held_out_draw:
                held_out_bytes += len(content)
                if not held_out or held_out_bytes < _HELD_OUT_BYTES:
                    held_out.append(text)
                continue
            training_text: str | None = text
            if draw > spare_draw:
                training_text = spare_text
                spare_text = text
                spare_draw = draw
            if training_text is None:
                continue
            training_bytes += len(training_text.encode())
            yield training_text
            advance(training_bytes, "bytes")
            if max_bytes and training_bytes >= max_bytes:
                break

    if spare_text is None:  # every document was held out, so those are all there is to learn from
        if not held_out:
            raise _nothing_usable()
        yield from held_out
        held_out.clear()
    elif training_bytes and not held_out:
        held_out.append(spare_text)
    elif not max_bytes or training_bytes < max_bytes:
        training_bytes += len(spare_text.encode())
        yield spare_text
    log.info("Learning merges from %.1f MB.", training_bytes / 1e6)


def _clean_texts(dataset: Dataset, seed: int) -> Iterator[str]:
    languages = Languages()
    for item in dataset.items(seed):
        document = clean(item, languages)
        if not isinstance(document, Skip):
            yield document.text


def _peers(name: str | None) -> dict[str, Tokenizer]:
    """Return the tokenizer to compare with, by name, if it is at hand. Only one that the user names is downloaded."""
    folder: Path | None = None
    with suppress(ModelError):
        folder = locate_tokenizer(name) if name else cached_tokenizer(_DEFAULT_PEER)
    peer_name = name or _DEFAULT_PEER
    if folder is not None:
        return {peer_name: Tokenizer.load(folder)}
    fix_hint = "Check the name and the network" if name else f"Set `tokenize.compare_with: {peer_name}` to download it"
    log.info("%s is not at hand, so bytes per token are given without it. %s.", peer_name, fix_hint)
    return {}


def _nothing_usable() -> CorpusError:
    return CorpusError("The corpus holds no usable document. Check `tokenize.dataset_path` and `glob_pattern`.")
