"""Before any training: open a new run, or the one to resume."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from repotune.core.config.sections import EditSettings
from repotune.core.config.settings import Settings
from repotune.core.corpus.document import Corpus
from repotune.core.corpus.git import Git
from repotune.core.progress import log
from repotune.core.prompt.layout import Layout
from repotune.core.resuming import Origin, check_resumable
from repotune.core.runs.bases import base_name
from repotune.core.runs.changes import changed_files, listed
from repotune.core.runs.damage import damage_in_adapter, damage_in_model, is_whole, needs_making, say_remade
from repotune.core.runs.layouts import continuing, trained_layout
from repotune.core.runs.run import FINAL, READING_RULES, Run, RunRecord, claimed
from repotune.core.runs.snapshot import load_corpus
from repotune.core.train.checkpoints import Checkpoints
from repotune.errors import StorageError
from repotune.finetune.backend import Backend
from repotune.finetune.source import TrainingSource

# A resumed run may change these. The base is compared by its fingerprint, not by its name.
_FREE_TO_CHANGE = {
    *("out", "base", "device", "devices", "strategy", "dtype", "cache_megabytes", "final"),
    *("eval", "export", "draft", "tinker", "sample", "serve"),
}
_INPUTS = {"corpus": "the source code", "dataset": "the dataset", "history": "the git history", "base": "the base"}
_MEND = "Give --out another folder, or add --fresh to replace it."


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
    asked = RunRecord(
        settings=settings.model_copy(update={"prompt": continuing(settings.prompt, trained)}),
        sources=[str(path.resolve()) if path.exists() else path.as_posix() for path in paths],
        base=name,
        fingerprints=fingerprints | {"base": base_fingerprint},
        reading_rules=READING_RULES,
        under_way=True,
        commit=commit_of(paths, settings.corpus.until),
    )
    run = Run.open(folder) if Run.exists(folder) and not fresh else None
    if run and run.record.plan:
        _check_resumable(run, asked, sources[0].corpus, paths, trained)
        _restore_inputs(run, sources)
        run.update(
            settings=settings.model_copy(update={"prompt": run.record.settings.prompt}),
            sources=asked.sources,
            base=name,
            left_remote=backend.why_remote(base, run.record),
            exported=_export_to_keep(run, settings),
            under_way=True,
        )
        return run
    left_remote = backend.why_remote(base, None)
    if Run.exists(folder):
        _keep_until_replaced(folder)
    run = Run(folder, asked)
    run.update(left_remote=left_remote)
    run.clear()
    for source in sources:
        source.save(run)
    return run


def _keep_until_replaced(folder: Path) -> None:
    try:
        old = Run.open(folder)
    except StorageError:  # no one could serve it
        return
    old.set_aside()


def needs_training(run: Run) -> bool:
    """Whether it is unfinished, or has lost its adapter, which training's last act makes from a checkpoint."""
    if run.record.training is None:
        return True
    damaged = damage_in_adapter(run.adapter)
    if damaged is None:
        return False
    if Checkpoints(run.checkpoints).resume():
        say_remade(damaged)
        return True
    lost = f"{damaged} is damaged or missing, and no checkpoint is left to make it from."
    if damage_in_model(run.model):
        raise StorageError(f"{lost} Restore it, or add --fresh to train again.")
    log.warning("%s The merged model is whole, and stays.", lost)
    return False


def _check_resumable(run: Run, asked: RunRecord, today: Corpus, paths: Sequence[Path], trained: Layout | None) -> None:
    """The code and its history are in the run's snapshot, so they may differ. A dataset is read as training goes."""
    stored = run.record
    in_snapshot = {key: stored.fingerprints.get(key, "") for key in ("corpus", "history")}
    as_if_same = asked.model_copy(update={"fingerprints": asked.fingerprints | in_snapshot})
    check_resumable(run.folder, "a run", _origin(stored, trained), _origin(as_if_same, trained), _MEND)
    differing = [key for key, known in in_snapshot.items() if asked.fingerprints.get(key, "") != known]
    if not differing:
        return
    changed, same_rules = [], stored.reading_rules == READING_RULES
    is_other_code = False
    if "corpus" in differing:
        snapshot = _snapshot(run)
        # A dataset's held-out rows stand as its corpus, and its own fingerprint has vouched for those.
        changed = changed_files(run, snapshot, today, paths) if snapshot.part("train") or today.part("train") else []
        is_other_code = stored.sources != asked.sources and len(changed) > len(snapshot.documents) / 2
    note = f"Changed since the run began: {listed(changed)}. " if changed else ""
    new_commits = differing == ["history"] and same_rules
    adds_final = asked.settings.final and not Run.exists(run.folder / FINAL)
    if is_other_code or (run.finished and not adds_final and (changed or new_commits)):
        refresh = (
            f"`repotune refresh {run.folder}` learns the changes. To start anew: "
            if changed and not is_other_code
            else ""
        )
        check_resumable(run.folder, "a run", _origin(stored, trained), _origin(asked, trained), note + refresh + _MEND)
    if not changed:
        note = (
            "The git history has changed. " if new_commits else "The files are the same, but are read otherwise now. "
        )
    log.warning("%s%s goes on from its own snapshot of the code.", note, run.folder)


def _snapshot(run: Run) -> Corpus:
    if not is_whole(run.corpus):
        raise StorageError(
            f"{run.corpus} is damaged or missing, and today's files do not give it again. Restore it, or the files as "
            "they were, or give --out another folder."
        )
    return load_corpus(run.corpus)


def _restore_inputs(run: Run, sources: Sequence[TrainingSource]) -> None:
    """A source that is as it was makes up for its lost files. One that is not leaves the snapshot alone."""
    files = {"corpus": run.corpus, "history": run.history, "dataset": run.tables}
    for source in sources:
        own = source.fingerprints
        if all(run.record.fingerprints.get(key) == fingerprint for key, fingerprint in own.items()):
            lost = [key for key in own if key in files and needs_making(files[key])]
            if lost or "dataset" in own:  # a dataset's files may have moved
                source.save(run)


def _export_to_keep(run: Run, settings: Settings) -> str | None:
    """A file that `repotune export` has made since stays, unless this command asks for another."""
    wanted = settings.export.quantization
    insists = "quantization" in settings.export.model_fields_set or wanted != run.quantization
    return None if insists and wanted != run.record.exported else run.record.exported


def _origin(record: RunRecord, trained: Layout | None) -> Origin:
    settings = record.settings.model_copy(update={"prompt": continuing(record.settings.prompt, trained)})
    binding = settings.model_dump(exclude=_FREE_TO_CHANGE) | {"tinker.model": settings.tinker.model}
    if not settings.edits.learn:  # the rest of that section has no part in the run
        binding["edits"] = EditSettings().model_dump()
    return Origin({said: record.fingerprints.get(key, "") for key, said in _INPUTS.items()}, binding)


def commit_of(paths: Sequence[Path], until: str | None) -> str | None:
    """None unless the run is of one git repository."""
    if len(paths) != 1 or not paths[0].is_dir() or Git(paths[0]).lack():
        return None
    return Git(paths[0]).commit(until or "HEAD")
