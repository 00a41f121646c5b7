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
from repotune.features.pretrain.shards import INDEX, MANIFEST, Manifest, chunk_files, draw_of, narrowest

YARDSTICK = "HuggingFaceTB/SmolLM2-135M"
OWN = "this tokenizer"

_HELD_OUT_BYTES = 2_000_000
_FREE_TO_CHANGE = {"dataset_path", "dataset_dir", "tok_file", "compare_with"}


def tokenize(params: Params, fresh: bool = False, keep_tokenizer: bool = False) -> Manifest:
    """The same call again resumes. `keep_tokenizer` shards with `tok_file` as it is."""
    settings, folder = params.tokenize, params.tokenize.dataset_dir
    if not keep_tokenizer:
        bpe.check_before_training(params)
    if settings.pattern not in (None, QWEN2_PATTERN):
        log.warning(
            "GGUF cannot hold a custom `pattern`, so models made with this tokenizer will run in repotune and "
            "transformers, but not in llama.cpp or Ollama. Leave `pattern` out if you want those."
        )
    outputs = (folder, settings.tok_file, params.training.save_dir, params.training.log_dir)
    dataset = Dataset(settings.dataset_path, settings.glob_pattern, settings.text_column, outputs)
    corpus, total = dataset.survey()
    described = settings.model_dump(mode="json", exclude=_FREE_TO_CHANGE)
    with storage.locked(folder, "dataset_dir"):
        manifest = Manifest.read(folder)
        if manifest and settings.tok_file.exists() and not fresh:
            _check_same_shards(manifest, params, corpus, described)
            log.info("The shards are finished already." if manifest.complete else "Resuming the shards.")
        else:
            if not fresh:
                _check_free(params, manifest, keep_tokenizer)
            report = {} if keep_tokenizer else _train(dataset, params)
            tokenizer = bpe.open_tokenizer(params)
            manifest = Manifest(
                tokenizer=tokenizer.fingerprint,
                dtype=narrowest(tokenizer),
                chunk_size=settings.chunk_size,
                settings=described,
                corpus=corpus,
                report=report,
            )
            manifest.write(folder)
        if not manifest.complete:
            write_shards(dataset, bpe.open_tokenizer(params), folder, manifest, total)
    if not manifest.documents:
        raise _nothing_usable()
    return manifest


def _check_same_shards(manifest: Manifest, params: Params, corpus: str, described: dict[str, object]) -> None:
    file = params.tokenize.tok_file
    stored = {"the corpus": manifest.corpus, f"the tokenizer {file}": manifest.tokenizer}
    asked = {"the corpus": corpus}
    if described == manifest.settings:  # otherwise the file may well lack the special tokens that they name
        asked[f"the tokenizer {file}"] = bpe.open_tokenizer(params).fingerprint
    mend = "Choose another `dataset_dir` and `tok_file`, or add --fresh to replace them."
    check_resumable(
        params.tokenize.dataset_dir, "shards", Origin(stored, manifest.settings), Origin(asked, described), mend
    )


def _check_free(params: Params, manifest: Manifest | None, keep_tokenizer: bool) -> None:
    folder, file = params.tokenize.dataset_dir, params.tokenize.tok_file
    if chunk_files(folder) or (folder / INDEX).exists():
        lacking = f"their tokenizer {file}" if manifest else f"a {MANIFEST}"
        raise StorageError(
            f"{folder} holds chunks without {lacking}. Choose another `dataset_dir`, or add --fresh to replace them."
        )
    if file.exists() and not keep_tokenizer:
        raise StorageError(f"{file} exists. Add --keep-tokenizer to shard with it, or --fresh to replace it.")


def _train(dataset: Dataset, params: Params) -> dict[str, float]:
    """Write `tok_file`. Returns bytes per token on held-out text, by tokenizer."""
    settings, held_out = params.tokenize, list[str]()
    if settings.tok_file.is_dir():
        raise StorageError(f"`tok_file` names the folder {settings.tok_file}. Name a file.")
    peers = _peers(settings.compare_with)
    spec = bpe.train_bpe(_training_texts(dataset, params, held_out), settings)
    learned = len(spec["model"]["merges"])
    if (short := sum(name.startswith("<|reserved_") for name in spec["model"]["vocab"])) > 0:
        log.info("The corpus gave %s merges, so %s reserved tokens fill the vocabulary.", f"{learned:,}", f"{short:,}")
    storage.write_text(settings.tok_file, json.dumps(spec, ensure_ascii=False))
    size = sum(len(text.encode()) for text in held_out)
    tokenizers_by_name = {OWN: Tokenizer(spec, {}), **peers} if held_out else {}
    return {
        name: size / sum(len(compared.encode(text)) for text in held_out)
        for name, compared in tokenizers_by_name.items()
    }


def _training_texts(dataset: Dataset, params: Params, held_out: list[str]) -> Iterator[str]:
    """Up to the training size, without the documents that pretraining will validate on. Some go to `held_out`."""
    languages, limit, bound = Languages(), params.tokenize.max_train_size, params.data.split_ratio * 2**32
    cleaned = (clean(item, languages) for item in dataset.items(params.tokenize.seed))
    size = held_size = 0
    spare: tuple[int, str] | None = None  # the document nearest to being held out, in case none is
    with bar("Reading for the tokenizer", limit or None) as advance:
        for text in (document.text for document in cleaned if not isinstance(document, Skip)):
            content = text.encode()
            if (draw := draw_of(content)) >= bound:
                held_size += len(content)
                held_out += [text] * (not held_out or held_size < _HELD_OUT_BYTES)
                continue
            if spare is None:
                spare = (draw, text)
                continue
            if draw > spare[0]:
                spare, text = (draw, text), spare[1]
            size += len(text.encode())
            yield text
            advance(size, "bytes")
            if limit and size >= limit:
                break
    if spare is None and not held_out:
        raise _nothing_usable()
    if spare is None:
        yield from held_out
        held_out.clear()
    elif size and not held_out:
        held_out.append(spare[1])
    elif not limit or size < limit:
        size += len(spare[1].encode())
        yield spare[1]
    log.info("Learning merges from %.1f MB.", size / 1e6)


def _peers(name: str | None) -> dict[str, Tokenizer]:
    """The tokenizer to compare with. It is downloaded only if the user named it."""
    folder: Path | None = None
    with suppress(ModelError):
        folder = locate_tokenizer(name) if name else cached_tokenizer(YARDSTICK)
    if folder is None:
        mend = "Check the name and the network" if name else f"Set `tokenize.compare_with: {YARDSTICK}` to download it"
        log.info("%s is not at hand, so bytes per token are given without it. %s.", name or YARDSTICK, mend)
        return {}
    return {name or YARDSTICK: Tokenizer.load(folder)}


def _nothing_usable() -> CorpusError:
    return CorpusError("The corpus holds no usable document. Check `tokenize.dataset_path` and `glob_pattern`.")
