"""`draft dump`: choose the passages, say what they will take, and write their triples."""

import hashlib
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np

from repotune.core import storage
from repotune.core.config.sections import CorpusSettings, DraftSettings, PromptFormat, PromptSettings, Runtime
from repotune.core.corpus.scan import scan
from repotune.core.engine.engine import Engine
from repotune.core.model.device import choose_device
from repotune.core.model.folders import model_fingerprint
from repotune.core.model.loading import Model, load_model
from repotune.core.progress import bar, log
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.chat import ChatFormat
from repotune.core.resuming import check_resumable
from repotune.core.runs.opening import chat_style, home_of, layout_for, model_folder
from repotune.core.runs.run import TRIPLES, Run
from repotune.core.runs.snapshot import load_corpus
from repotune.errors import ConfigError, CorpusError, StorageError
from repotune.features.draft import passages
from repotune.features.draft.collecting import CHUNK, read_passages, write_passages
from repotune.features.draft.passages import Passage
from repotune.features.draft.triples import MANIFEST, Dump, TripleWriter, bytes_per_position

_BINDING = {
    *("topk", "max_docs", "max_positions_per_doc", "min_completion_tokens", "self_written", "shard_positions"),
    "trunk",
}


@dataclass(frozen=True)
class _Survey:
    fingerprint: str
    passages: int
    positions: int
    longest: int


@dataclass(frozen=True)
class DumpInputs:
    """What to run the model on. With neither repositories nor globs, it is the run's own code."""

    repositories: Sequence[Path] = ()
    corpus: CorpusSettings = field(default_factory=CorpusSettings)
    globs: Sequence[str] = ()
    """Of files of chat records."""
    chat_style: PromptFormat | None = None
    think: bool | None = None


def dump(
    name: str, inputs: DumpInputs, out: Path | None, draft: DraftSettings, runtime: Runtime, resume: bool
) -> tuple[Path, Dump]:
    repositories, files = inputs.repositories, passages.matching_files(inputs.globs)
    if repositories and files:
        raise ConfigError("Give either --repo or --corpus-glob, not both.")
    target_model, run = model_folder(name)
    if not (repositories or files or (run and run.corpus.is_file() and load_corpus(run.corpus).part("train"))):
        raise CorpusError(f"{name} holds no source code, so give --repo FOLDER or --corpus-glob 'FILES.jsonl'.")
    folder = out or home_of(name, "--out") / TRIPLES
    started = any(any(folder.glob(pattern)) for pattern in ("triples-*.npz", ".journal-*"))
    if started and not resume:
        raise StorageError(f"{folder} holds triples already. Add --resume to go on, or give --out another folder.")

    model = load_model(target_model, choose_device(runtime.device), runtime.dtype, mlx=draft.trunk == "mlx")
    source = _source(name, model, run, inputs, files, draft, runtime)
    survey = _survey(source())
    described = draft.model_dump(include=_BINDING) | {"dtype": model.decoder.precision, "seed": runtime.seed}
    made = Dump(trunk=model_fingerprint(target_model), corpus=survey.fingerprint, settings=described)
    with storage.locked(folder, "--out"):
        if started:
            made = _resumed(folder, made)
        if made.complete:
            log.info("%s is finished already.", folder)
            return folder, made
        _check_space(folder, model, survey, made, draft)
        made.write(folder)
        writer = TripleWriter(folder, made, draft.shard_positions)
        if draft.self_written:
            engine = Engine(model, None, survey.longest, runtime.cache_megabytes, CHUNK)
            triples = write_passages(engine, source(), writer.passages, draft.topk)
        else:
            triples = read_passages(model, islice(source(), writer.passages, None), survey.longest, draft.topk)
        with bar("Dumping", survey.passages, writer.passages) as advance:
            for document in triples:
                writer.add(document)
                advance(writer.passages, "documents")
        writer.finish()
    return folder, made


def _source(
    name: str,
    model: Model,
    run: Run | None,
    inputs: DumpInputs,
    files: Sequence[Path],
    draft: DraftSettings,
    runtime: Runtime,
) -> Callable[[], Iterator[Passage]]:
    """It is read twice, so that every mistake shows before the first forward pass, and yet nothing is held."""
    if files:
        chat = ChatFormat(model.tokenizer, chat_style(run, inputs.chat_style), inputs.think)
        return lambda: passages.from_records(files, chat, model.decoder.limit, draft)
    corpus = load_corpus(run.corpus) if run and not inputs.repositories else scan(inputs.repositories, inputs.corpus)
    layout = layout_for(name, model, run, choose_device(runtime.device), PromptSettings())
    builder = PromptBuilder(model.tokenizer, layout)
    return lambda: passages.from_repository(corpus.part("train"), builder, draft, runtime.seed)


def _survey(source: Iterator[Passage]) -> _Survey:
    digest, count, positions, longest = hashlib.sha256(), 0, 0, 0
    for passage in source:
        digest.update(np.array([len(passage.prompt), *passage.prompt, *passage.completion, -1], "<i4").tobytes())
        count, positions = count + 1, positions + passage.positions
        longest = max(longest, len(passage.prompt) + len(passage.completion))
    if not count:
        raise CorpusError(
            "No document has a completion that is long enough. Add some, or lower --min-completion-tokens."
        )
    return _Survey(digest.hexdigest(), count, positions, longest)


def _resumed(folder: Path, new: Dump) -> Dump:
    if not (folder / MANIFEST).is_file():
        raise StorageError(f"{folder} holds triples without a {MANIFEST}. Give --out another folder.")
    old = Dump.read(folder)
    check_resumable(folder, "triples", old.origin, new.origin, "Give --out another folder.")
    return old


def _check_space(folder: Path, model: Model, survey: _Survey, made: Dump, draft: DraftSettings) -> None:
    width, remaining = (
        bytes_per_position(model.embeddings.shape[1], draft.topk),
        survey.positions - made.positions,
    )
    size, free = survey.positions * width, shutil.disk_usage(folder).free
    most = "at most " if draft.self_written else ""
    log.info(
        "%d documents give %s%s positions, which take %.1f MB of disk.",
        survey.passages,
        most,
        f"{survey.positions:,}",
        size / 1e6,
    )
    # While a shard is being written, its journal is still there.
    if (needed := (remaining + min(remaining, draft.shard_positions)) * width) > free:
        raise StorageError(
            f"The dump needs {needed / 1e9:.1f} GB, and {folder} has {free / 1e9:.1f} GB free. Lower --max-docs, or "
            "give --out a folder on another disk."
        )
