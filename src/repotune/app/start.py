"""Before any training: open a new run, or the one to resume."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from repotune.core.config.sections import EditSettings
from repotune.core.config.settings import Settings
from repotune.core.prompt.layout import Layout
from repotune.core.resuming import Origin, check_resumable
from repotune.core.runs.bases import base_name
from repotune.core.runs.layouts import continuing, trained_layout
from repotune.core.runs.run import Run, RunRecord, claimed
from repotune.errors import StorageError
from repotune.finetune.backend import Backend
from repotune.finetune.source import TrainingSource

# A resumed run may change these. The base is compared by its fingerprint, not by its name.
_FREE_TO_CHANGE = {
    *("out", "base", "device", "devices", "strategy", "dtype", "cache_megabytes", "final"),
    *("eval", "export", "draft", "tinker", "sample", "serve"),
}
_INPUTS = {"corpus": "the source code", "dataset": "the dataset", "history": "the git history", "base": "the base"}


def open_run(
    folder: Path,
    sources: Sequence[TrainingSource],
    paths: Sequence[Path],
    settings: Settings,
    backend: Backend,
    fresh: bool,
    held: ExitStack,
) -> Run:
    """`paths` are what the verdict is on. The folder is claimed for as long as `held` lasts."""
    name = base_name(settings.base, settings.device)
    base, base_fingerprint = backend.locate_base(name)
    if base.resolve().is_relative_to(folder.resolve()):
        raise StorageError(f"The base lies in {folder}, which this run would replace. Give --out another folder.")
    held.enter_context(claimed(folder))
    fingerprints = {key: value for source in sources for key, value in source.fingerprints.items()}
    trained = trained_layout(base)
    record = RunRecord(
        settings=settings.model_copy(update={"prompt": continuing(settings.prompt, trained)}),
        sources=[str(path.resolve()) if path.exists() else path.as_posix() for path in paths],
        base=name,
        fingerprints=fingerprints | {"base": base_fingerprint},
    )
    run = Run.open(folder) if Run.exists(folder) and not fresh else None
    if run and run.record.plan:
        mend = "Give --out another folder, or add --fresh to replace it."
        check_resumable(folder, "a run", _origin(run.record, trained), _origin(record, trained), mend)
        remote = backend.why_remote(base, run.record)
        settings = settings.model_copy(update={"prompt": run.record.settings.prompt})
        run.update(settings=settings, sources=record.sources, base=name, left_remote=remote)
    else:
        run = Run(folder, record)
        run.update(left_remote=backend.why_remote(base, None))
        run.clear()
    for source in sources:  # on a resume too, since a dataset's files may have moved
        source.save(run)
    return run


def _origin(record: RunRecord, trained: Layout | None) -> Origin:
    settings = record.settings.model_copy(update={"prompt": continuing(record.settings.prompt, trained)})
    binding = settings.model_dump(exclude=_FREE_TO_CHANGE) | {"tinker.model": settings.tinker.model}
    if not settings.edits.learn:  # the rest of that section has no part in the run
        binding["edits"] = EditSettings().model_dump()
    return Origin({said: record.fingerprints.get(key, "") for key, said in _INPUTS.items()}, binding)
