"""Before any training in `fit`: begin a new generation, or check that the run's own can be resumed."""

from collections.abc import Sequence
from pathlib import Path

from repotune.core.config.sections import EditSettings, Quantization
from repotune.core.config.settings import Settings
from repotune.core.corpus.document import Corpus
from repotune.core.corpus.git import Git
from repotune.core.progress import log
from repotune.core.resuming import Origin, check_resumable
from repotune.core.runs.changes import changed_files, is_other_code, listed
from repotune.core.runs.damage import is_whole, needs_making
from repotune.core.runs.decision import objection
from repotune.core.runs.generation import GenerationRecord, RunGeneration
from repotune.core.runs.layouts import continuing, trained_layout
from repotune.core.runs.run import DRAFT, Run
from repotune.core.runs.snapshot import load_corpus
from repotune.core.shell import command_line
from repotune.errors import StorageError
from repotune.finetune.source import TrainingSource

# A resumed run may change these. The base is compared by its fingerprint, and not by its name.
_FREE_TO_CHANGE = {
    *("out", "base", "device", "devices", "strategy", "dtype", "attention", "cache_megabytes", "final"),
    *("eval", "export", "draft", "tinker", "sample", "serve"),
}
_INPUTS = {"corpus": "the source code", "dataset": "the dataset", "history": "the git history", "base": "the base"}
_IN_THE_SNAPSHOT = ("corpus", "history")  # a dataset is not, since it is read as training goes
_START_ANEW = "Give --out another folder, or add --fresh to replace it."


def asked_record(
    sources: Sequence[TrainingSource], paths: Sequence[Path], settings: Settings, base: str, base_fingerprint: str
) -> GenerationRecord:
    """Describe the fit that this command asks for. `paths` are what its verdict is on."""
    fingerprints = {key: value for source in sources for key, value in source.fingerprints.items()}
    return GenerationRecord(
        number=1,
        kind="fit",
        settings=settings,
        sources=[str(path.resolve()) if path.exists() else path.as_posix() for path in paths],
        base=base,
        fingerprints=fingerprints | {"base": base_fingerprint},
        commit=commit_of(paths, settings.corpus.until),
    )


def begin_fit(run: Run, asked: GenerationRecord, sources: Sequence[TrainingSource], base: Path) -> RunGeneration:
    settings = with_adamw(asked.settings)
    settings = settings.model_copy(update={"prompt": continuing(settings.prompt, trained_layout(base))})
    generation = run.begin(asked.model_copy(update={"number": run.next_number, "settings": settings}))
    for source in sources:
        source.save(generation)
    return generation


def resume_fit(run: Run, generation: RunGeneration, asked: GenerationRecord, sources: Sequence[TrainingSource]) -> None:
    asked = asked.model_copy(update={"settings": _as_settled(asked.settings, generation.record.settings)})
    _check_resumable(run, generation, asked, sources[0].corpus)
    _restore_inputs(generation, sources)
    generation.update(
        settings=asked.settings,
        sources=asked.sources,
        base=asked.base,
        left_remote=asked.left_remote,
        exported=_export_to_keep(generation, asked.settings),
    )
    if not generation.is_pending:
        for refreshed in run.lineage[1:]:
            refreshed.update(sources=asked.sources, base=asked.base)


def with_adamw(settings: Settings) -> Settings:
    if settings.train.optimizer == "adamw":
        return settings
    log.warning("Muon does not train an adapter any better, so AdamW is used. Leave `train.optimizer` out.")
    return settings.model_copy(update={"train": settings.train.model_copy(update={"optimizer": "adamw"})})


def commit_of(paths: Sequence[Path], until: str | None) -> str | None:
    """Return None unless the run is of one git repository."""
    if len(paths) != 1 or not paths[0].is_dir() or Git(paths[0]).lack():
        return None
    return Git(paths[0]).commit(until or "HEAD")


def _as_settled(asked: Settings, stored: Settings) -> Settings:
    """Fill in what the fit settled when it began: the prompt settings that are left open, and the optimiser."""
    left_open = {name: getattr(stored.prompt, name) for name, value in asked.prompt if value is None}
    prompt = asked.prompt.model_copy(update=left_open)
    train = asked.train.model_copy(update={"optimizer": stored.train.optimizer})
    return asked.model_copy(update={"prompt": prompt, "train": train})


def _check_resumable(run: Run, generation: RunGeneration, asked: GenerationRecord, today: Corpus) -> None:
    """Other code or history stops a finished run. An unfinished one goes on from its snapshot."""
    stored = generation.record
    as_in_snapshot = asked.fingerprints | {key: stored.fingerprints.get(key, "") for key in _IN_THE_SNAPSHOT}
    with_same_code = asked.model_copy(update={"fingerprints": as_in_snapshot})
    check_resumable(run.folder, "a run", _origin(stored), _origin(with_same_code), _START_ANEW)
    differing = [key for key in _IN_THE_SNAPSHOT if asked.fingerprints.get(key, "") != as_in_snapshot[key]]
    if not differing:
        return

    def stop(fix_hint: str) -> None:
        check_resumable(run.folder, "a run", _origin(stored), _origin(asked), fix_hint)

    snapshot = _snapshot(generation)
    # A dataset's held-out rows stand as its corpus, and its own fingerprint has vouched for those.
    is_repository = bool(snapshot.part("train") or today.part("train"))
    if is_repository and stored.sources != asked.sources and is_other_code(snapshot, today):
        stop(_START_ANEW)
    changed = changed_files(snapshot, today)
    is_finished = not _has_work_left(run, generation, asked.settings)
    refresh = command_line("repotune", "refresh", run.folder)
    if changed:
        note = f"Changed since the run began: {listed(changed)}."
        if is_finished:
            stop(f"{note} `{refresh}` learns the changes. To start anew: {_START_ANEW}")
    elif changed is None:
        note = f"The code has changed, or is read otherwise now. `{refresh}` learns any changes."
    elif differing == ["history"]:
        note = "The git history has changed."
        if is_finished:
            stop(_START_ANEW)
    else:
        note = "The files are the same, but are read otherwise now."
    log.warning("%s %s goes on from its own snapshot of the code.", note, run.folder)


def _has_work_left(run: Run, generation: RunGeneration, settings: Settings) -> bool:
    assessment = generation.assessment
    if generation.is_pending or assessment is None or assessment.scored_with is None:
        return True
    wants_final = settings.final and objection(assessment) is None
    if wants_final and not (Run.exists(run.final) and Run.open(run.final).numbers):
        return True
    head = (run.final if wants_final else run.folder) / DRAFT / "head.json"
    return settings.draft.in_fit and not head.exists()


def _snapshot(generation: RunGeneration) -> Corpus:
    if not is_whole(generation.corpus):
        raise StorageError(
            f"{generation.corpus} is damaged or missing, and today's files do not give it again. Restore it, or the "
            "files as they were, or give --out another folder."
        )
    return load_corpus(generation.corpus)


def _restore_inputs(generation: RunGeneration, sources: Sequence[TrainingSource]) -> None:
    """A source that is as it was makes up for its lost files. One that has changed leaves the snapshot alone."""
    files = {"corpus": generation.corpus, "history": generation.history, "dataset": generation.tables}
    for source in sources:
        if not source.fingerprints.items() <= generation.record.fingerprints.items():
            continue
        lost = [key for key in source.fingerprints if key in files and needs_making(files[key])]
        if lost or "dataset" in source.fingerprints:  # a dataset's files may have moved
            source.save(generation)


def _export_to_keep(generation: RunGeneration, settings: Settings) -> Quantization | None:
    """A file that `repotune export` has made since the fit stays, unless this command asks for another."""
    wanted = settings.export.quantization
    insists = "quantization" in settings.export.model_fields_set or wanted != generation.asked_quantization
    exported = generation.record.exported
    return None if insists and wanted != exported else exported


def _origin(record: GenerationRecord) -> Origin:
    settings = record.settings
    binding = settings.model_dump(exclude=_FREE_TO_CHANGE) | {"tinker.model": settings.tinker.model}
    if not settings.edits.learn:  # the rest of that section has no part in the run
        binding["edits"] = EditSettings().model_dump()
    return Origin({name: record.fingerprints.get(key, "") for key, name in _INPUTS.items()}, binding)
