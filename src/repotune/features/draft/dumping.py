"""`draft dump` chooses the passages, says how much disk they will take, and writes their triples."""

import hashlib
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np

from repotune.core import storage
from repotune.core.config.sections import ChatStyle, CorpusSettings, DraftSettings, PromptSettings, Runtime
from repotune.core.corpus.scan import scan
from repotune.core.engine.engine import Engine
from repotune.core.model.device import choose_device
from repotune.core.model.folders import model_fingerprint
from repotune.core.model.loading import Model, load_model
from repotune.core.model.untrained import usable_chat_style
from repotune.core.progress import bar, log
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.chat import ChatFormat
from repotune.core.resuming import check_resumable
from repotune.core.runs.opening import Serving, home_of, layout_for, serving_of, weights_of
from repotune.core.runs.run import TRIPLES
from repotune.core.runs.snapshot import load_corpus
from repotune.errors import ConfigError, CorpusError, StorageError
from repotune.features.draft import passages
from repotune.features.draft.collecting import CHUNK, read_passages, write_passages
from repotune.features.draft.passages import Passage
from repotune.features.draft.triples import MANIFEST, Dump, TripleWriter, bytes_per_position

# A stopped dump resumes only while these settings stay the same.
_BINDING = {
    "topk",
    "max_docs",
    "max_positions_per_doc",
    "min_completion_tokens",
    "self_written",
    "shard_positions",
    "trunk",
}


@dataclass(frozen=True)
class _Survey:
    fingerprint: str
    num_passages: int
    num_positions: int
    longest_tokens: int


@dataclass(frozen=True)
class DumpInputs:
    """The inputs say what to run the model on. With neither repositories nor globs, that is the run's own code."""

    repositories: Sequence[Path] = ()
    corpus: CorpusSettings = field(default_factory=CorpusSettings)
    globs: Sequence[str] = ()
    """The patterns that match the files of chat records."""
    chat_style: ChatStyle | None = None
    think: bool | None = None


def dump(
    name: str, inputs: DumpInputs, out: Path | None, draft: DraftSettings, runtime: Runtime, resume: bool
) -> tuple[Path, Dump]:
    """Write the triples of the model `name`, and return their folder and their manifest."""
    repositories = inputs.repositories
    files = passages.matching_files(inputs.globs)
    if repositories and files:
        raise ConfigError("Give either --repo or --corpus-glob, not both.")
    serving = serving_of(name)
    target_model = weights_of(name, serving)
    if not (repositories or files or _has_own_code(serving)):
        raise CorpusError(f"{name} holds no source code, so give --repo FOLDER or --corpus-glob 'FILES.jsonl'.")
    folder = out or home_of(name, "--out") / TRIPLES
    is_started = any(folder.glob("triples-*.npz")) or any(folder.glob(".journal-*"))
    if is_started and not resume:
        raise StorageError(f"{folder} holds triples already. Add --resume to go on, or give --out another folder.")

    model = load_model(target_model, choose_device(runtime.device), runtime.dtype, mlx=draft.trunk == "mlx")
    all_passages = _passage_reader(name, model, serving, inputs, files, draft, runtime)
    survey = _survey(all_passages())
    settings = draft.model_dump(include=_BINDING) | {"dtype": model.decoder.precision, "seed": runtime.seed}
    manifest = Dump(trunk=model_fingerprint(target_model), corpus=survey.fingerprint, settings=settings)
    with storage.locked(folder, "--out", private=["triples*", ".journal-*"]):
        if is_started:
            manifest = _resumed(folder, manifest)
        if manifest.complete:
            log.info("%s is finished already.", folder)
            return folder, manifest
        _check_space(folder, model, survey, manifest, draft)
        manifest.write(folder)
        writer = TripleWriter(folder, manifest, draft.shard_positions)
        if draft.self_written:
            engine = Engine(model, None, survey.longest_tokens, runtime.cache_megabytes, CHUNK)
            triples = write_passages(engine, all_passages(), writer.passages, draft.topk)
        else:
            remaining = islice(all_passages(), writer.passages, None)
            triples = read_passages(model, remaining, survey.longest_tokens, draft.topk)
        with bar("Dumping", survey.num_passages, writer.passages) as advance:
            for document in triples:
                writer.add(document)
                advance(writer.passages, "documents")
        writer.finish()
    return folder, manifest


def _has_own_code(serving: Serving | None) -> bool:
    if serving is None or not serving.generation.corpus.is_file():
        return False
    return bool(load_corpus(serving.generation.corpus).part("train"))


def _passage_reader(
    name: str,
    model: Model,
    serving: Serving | None,
    inputs: DumpInputs,
    files: Sequence[Path],
    draft: DraftSettings,
    runtime: Runtime,
) -> Callable[[], Iterator[Passage]]:
    """Return a function that yields the passages from the start.

    They are read twice, so that every mistake shows before the first forward pass, and yet none is held in memory.
    """
    if files:
        learned_style = usable_chat_style(serving.chat_style if serving else None, model.tokenizer, model.untrained)
        chat = ChatFormat(model.tokenizer, inputs.chat_style or learned_style, inputs.think)
        return lambda: passages.from_records(files, chat, model.decoder.limit, draft)
    if serving and not inputs.repositories:
        corpus = load_corpus(serving.generation.corpus)
    else:
        corpus = scan(inputs.repositories, inputs.corpus)
    layout = layout_for(name, model, serving, choose_device(runtime.device), PromptSettings())
    builder = PromptBuilder(model.tokenizer, layout)
    return lambda: passages.from_repository(corpus.part("train"), builder, draft, runtime.seed)


def _survey(source: Iterator[Passage]) -> _Survey:
    digest = hashlib.sha256()
    num_passages = 0
    num_positions = 0
    longest_tokens = 0
    for passage in source:
        delimited_ids = [len(passage.prompt), *passage.prompt, *passage.completion, -1]
        digest.update(np.array(delimited_ids, "<i4").tobytes())
        num_passages += 1
        num_positions += passage.positions
        longest_tokens = max(longest_tokens, len(passage.prompt) + len(passage.completion))
    if not num_passages:
        raise CorpusError(
            "No document has a completion that is long enough. Add some, or lower --min-completion-tokens."
        )
    return _Survey(digest.hexdigest(), num_passages, num_positions, longest_tokens)


def _resumed(folder: Path, new: Dump) -> Dump:
    if not (folder / MANIFEST).is_file():
        raise StorageError(f"{folder} holds triples without a {MANIFEST}. Give --out another folder.")
    old = Dump.read(folder)
    check_resumable(folder, "triples", old.origin, new.origin, "Give --out another folder.")
    return old


def _check_space(folder: Path, model: Model, survey: _Survey, manifest: Dump, draft: DraftSettings) -> None:
    position_bytes = bytes_per_position(model.embeddings.shape[1], draft.topk)
    log.info(
        "%d documents give %s%s positions, which take %.1f MB of disk.",
        survey.num_passages,
        "at most " if draft.self_written else "",
        f"{survey.num_positions:,}",
        survey.num_positions * position_bytes / 1e6,
    )
    remaining_positions = survey.num_positions - manifest.positions
    # While a shard is being written, its journal is still there.
    journal_positions = min(remaining_positions, draft.shard_positions)
    needed_bytes = (remaining_positions + journal_positions) * position_bytes
    free_bytes = shutil.disk_usage(folder).free
    if needed_bytes > free_bytes:
        raise StorageError(
            f"The dump needs {needed_bytes / 1e9:.1f} GB, and {folder} has {free_bytes / 1e9:.1f} GB free. "
            "Lower --max-docs, or give --out a folder on another disk."
        )
