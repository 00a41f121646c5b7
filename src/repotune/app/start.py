"""Before any work: find the base, and open a new run or the one to resume."""

from pathlib import Path

import psutil

from repotune.app.sources import Sources
from repotune.core import storage
from repotune.core.config.reading import differences
from repotune.core.config.settings import Settings
from repotune.core.model.config import why_unsupported
from repotune.core.model.device import choose_device
from repotune.core.model.folders import locate, locate_tokenizer, model_fingerprint, read_hf_config, weight_bytes
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.core.runs.run import DRAFT, FINAL, TRIPLES, Run, RunRecord
from repotune.core.runs.snapshot import save_corpus
from repotune.errors import ModelError, StorageError

CPU_BASE, GPU_BASE = "Qwen/Qwen2.5-Coder-0.5B", "Qwen/Qwen2.5-Coder-1.5B"

# A resumed run may change these. The base is compared by its fingerprint, not by its name.
_FREE_TO_CHANGE = {
    *("out", "base", "device", "devices", "strategy", "dtype", "cache_megabytes", "final"),
    *("eval", "export", "draft", "tinker", "sample", "serve"),
}
_MERGING_COPIES = 3  # scoring the exported file holds it in float32 beside its blocks
_RUN_FILES = ("checkpoints", "adapter", "model", "model.gguf", "Modelfile", "report.json", "report.html", "lookup.npz")


def default_base(device_type: str) -> str:
    return GPU_BASE if device_type == "cuda" else CPU_BASE


def base_name(settings: Settings) -> str:
    """The name to record."""
    name = settings.base or default_base(choose_device(settings.device).type)
    if Run.exists(Path(name)):
        name = str(Run.open(Path(name)).model)
    return str(Path(name).expanduser().resolve()) if Path(name).expanduser().is_dir() else name


def find_base(settings: Settings) -> Path:
    """For Tinker the weights may never be needed here, so they are not downloaded yet."""
    name = base_name(settings)
    mend = "Choose a base with --base: a model folder, or a hub name like HuggingFaceTB/SmolLM2-135M."
    folder = locate_tokenizer(name) if settings.backend == "tinker" else locate(name, mend)
    Tokenizer.load(folder)
    if settings.backend != "tinker" and read_hf_config(folder).get("quantization_config"):
        raise ModelError(
            f"{name} is quantised already, and an adapter can only be merged into float weights. Name the float model "
            "that it was made from, and add --quantize 4bit."
        )
    return folder


def base_of(run: Run) -> Path:
    name, mend = run.record.base, f"The run in {run.folder} was made from it. Put it back, or fit again."
    folder = locate_tokenizer(name) if run.record.left_remote else locate(name, mend)
    if _fingerprint(folder, run.record.settings) != run.record.fingerprints["base"]:
        raise ModelError(f"{name} has changed since {run.folder} was made. Put it back, or fit again.")
    return folder


def open_run(folder: Path, sources: Sources, settings: Settings, base: Path, fresh: bool) -> Run:
    record = RunRecord(
        settings=settings,
        sources=sources.names,
        base=base_name(settings),
        fingerprints=sources.fingerprints | {"base": _fingerprint(base, settings)},
        left_remote=_why_remote(base, settings),
    )
    if Run.exists(folder) and not fresh and (run := Run.open(folder)).record.plan is not None:
        if changes := _changes(run.record, record):
            raise StorageError(
                f"{folder} holds a run that cannot be resumed: {'; '.join(changes)}. Give --out another folder, or "
                "add --fresh to replace it."
            )
        remote = run.record.left_remote if settings.tinker.merge is None else record.left_remote
        run.update(settings=settings, sources=record.sources, base=record.base, left_remote=remote)
    else:
        run = Run(folder, record)
        run.update()
        for name in (*_RUN_FILES, TRIPLES, DRAFT, FINAL, run.tables.name, run.history.name):
            storage.remove(folder / name)
        save_corpus(sources.corpus, run.corpus)
        if sources.history:
            sources.history.save(run.history)
    if sources.tables:  # on a resume too, since its files may have moved
        sources.tables.save(run.tables)
    return run


def _fingerprint(base: Path, settings: Settings) -> str:
    return model_fingerprint(base, weights=settings.backend != "tinker")


def _why_remote(base: Path, settings: Settings) -> str | None:
    if settings.backend != "tinker" or settings.tinker.merge:
        return None
    if settings.tinker.merge is False:
        return "`tinker.merge` is off"
    size, memory = weight_bytes(base), psutil.virtual_memory().total
    if size * _MERGING_COPIES > memory:
        return f"its {size / 1e9:.0f} GB of weights are too much for this machine's {memory / 1e9:.0f} GB of memory"
    return why_unsupported(read_hf_config(base))


def _changes(old: RunRecord, new: RunRecord) -> list[str]:
    names = {
        "corpus": "the source files have changed",
        "dataset": "the dataset has changed",
        "history": "the git history has changed",
        "base": "the base is another model",
    }
    changes = [said for key, said in names.items() if old.fingerprints.get(key, "") != new.fingerprints[key]]
    free = _FREE_TO_CHANGE | ({"edits"} if not (old.settings.edits.learn or new.settings.edits.learn) else set())
    before, after = (record.settings.model_dump(exclude=free) for record in (old, new))
    before["tinker.model"], after["tinker.model"] = old.settings.tinker.model, new.settings.tinker.model
    return changes + differences(before, after)
