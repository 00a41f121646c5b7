"""`fit`: the stages in order. Each is skipped if the run folder shows that it is done."""

from collections.abc import Sequence
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from repotune.app import wiring
from repotune.app.final import check_final, train_final
from repotune.app.preflight import check_room
from repotune.app.scoring import open_eval_set, publish, score_run, scoring_key
from repotune.app.start import needs_training, open_run
from repotune.app.timetable import Timetable
from repotune.app.training import run_stage, tune
from repotune.core import storage
from repotune.core.config.settings import Settings
from repotune.core.corpus.document import Corpus
from repotune.core.model.device import release_memory
from repotune.core.progress import log
from repotune.core.runs.bases import base_name
from repotune.core.runs.damage import needs_making
from repotune.core.runs.registry import register
from repotune.core.runs.run import REPLACED, Run, check_usable
from repotune.core.runs.snapshot import load_corpus
from repotune.core.runs.usage import UsageLog
from repotune.core.train.devices import check_devices, launched_count
from repotune.core.train.launching import joined
from repotune.errors import ConfigError, StorageError
from repotune.evaluate.eval_set import EvalSet, holes_for
from repotune.evaluate.page import render_page
from repotune.evaluate.report import FORMAT, RunReport
from repotune.export.exporting import export_run, merge_run
from repotune.export.gguf_file import check_quantization
from repotune.finetune.backend import Backend, Consent, refuse


@dataclass(frozen=True)
class Fitted:
    folder: Path
    verdict: str
    """`better`, `inconclusive` or `worse`."""
    summary: str
    report: dict[str, Any]
    """What `report.json` holds."""
    draft_acceptance: tuple[float, ...] = ()
    """By depth, if a draft head was asked for."""
    final: Path | None = None
    """The run that has learned the held-out files too, if one was asked for. The verdict is not on it."""


def fit(paths: Sequence[Path], settings: Settings, fresh: bool = False, consent: Consent = refuse) -> Fitted | None:
    """Under torchrun the other processes only train, and get no result."""
    timetable = Timetable(settings)
    check_devices(settings.device, settings.devices, settings.strategy)
    check_quantization(settings.export.quantization)
    backend = wiring.open_backend(settings, consent)
    backend.check(base_name(settings.base, settings.device), adds_tokens=settings.edits.learn)
    names = (path.resolve().name if path.is_dir() else path.name.partition(".")[0] or path.name for path in paths)
    folder = settings.out or Path("runs", "+".join(names))
    with ExitStack() as held:
        with joined(settings.device, settings.strategy) if launched_count() > 1 else nullcontext() as devices:
            if devices and not devices.is_main:
                if devices.from_main(False):
                    tune(folder, devices)
                return None
            resumed = Run.open(folder) if Run.is_ours(folder) and not fresh else None
            sources, scored = wiring.read_sources(paths, settings, resumed)
            check_usable(folder)
            _check_needs_of_repository(sources[0].corpus, settings)
            log.info("%s", " ".join(source.describe() for source in sources))
            # The holes are fixed before any tuning.
            eval_set = open_eval_set(sources[0].corpus, settings) if sources[0].corpus.documents else None
            run = open_run(folder, sources, scored, settings, backend, fresh, held)
            if eval_set and run.record.fingerprints["corpus"] != sources[0].fingerprints["corpus"]:
                eval_set = open_eval_set(load_corpus(run.corpus), settings)
            if untrained := needs_training(run):
                check_room(run)
                timetable.announce()
            if devices and devices.from_main(untrained):
                tune(folder, devices)
            elif untrained:
                run_stage(tune, run, consent)
        release_memory()
        return _finish(Run.open(folder), eval_set, backend, consent, timetable)


def _check_needs_of_repository(corpus: Corpus, settings: Settings) -> None:
    if settings.final:
        check_final(corpus)
    if settings.draft.in_fit and not corpus.part("train"):
        raise ConfigError(
            "--draft learns from a repository. Name one too, or use `repotune draft dump` afterwards, with --repo or "
            "--corpus-glob."
        )


def _finish(run: Run, eval_set: EvalSet | None, backend: Backend, consent: Consent, timetable: Timetable) -> Fitted:
    settings, local = run.record.settings, not run.record.left_remote
    if local:
        merge_run(run)
        export_run(run)
    if (run.folder / REPLACED).exists():
        with suppress(StorageError):  # `stats` says what is wrong with that file
            UsageLog.of(run).start_afresh()
        storage.remove(run.folder / REPLACED)
    if eval_set and local:
        eval_set.hurry(timetable.seconds_to_score(run.training.seconds))
    _update_report(run, eval_set, backend)
    report = storage.read_record(run.folder / "report.json", *FORMAT)
    if needs_making(run.folder / "report.html"):
        storage.write_text(run.folder / "report.html", render_page(RunReport.from_json(report)))
    final = train_final(run, report["verdict"], consent) if settings.final else None
    if final and local:
        merge_run(final)
        export_run(final)
    acceptance = wiring.add_draft_head(final or run) if local else ()
    Run.open(run.folder).update(under_way=False)
    register(run)
    return Fitted(run.folder, report["verdict"], report["summary"], report, acceptance, final.folder if final else None)


def _update_report(run: Run, eval_set: EvalSet | None, backend: Backend) -> None:
    """A report that rests on more holes, as after `eval --holes`, is never replaced by a smaller one."""
    record, settings, file = run.record, run.record.settings, run.folder / "report.json"
    reported = record.evaluated is not None and not needs_making(file)
    if reported and record.evaluated == scoring_key(run, settings):
        log.info("%s is finished already.", run.folder)
        return
    covers_export = reported and _measured_export(file) == record.exported
    is_larger = record.holes > (settings.eval.holes or holes_for(settings.train.minutes))
    kept = f"{run.folder} is finished already. Its report rests on {record.holes} holes, so it stays as it is."
    if covers_export and is_larger:
        log.info("%s", kept)
        return
    if eval_set and is_larger:
        as_large = settings.model_copy(update={"eval": settings.eval.model_copy(update={"holes": record.holes})})
        eval_set = open_eval_set(eval_set.corpus, as_large)
    with backend.open_systems(run, sum(map(len, eval_set.clusters)) if eval_set else None) as systems:
        report = score_run(run, systems, eval_set, settings)
    if covers_export and report.systems["tuned"].n < record.holes:  # the time for scoring ran out sooner
        log.info("%s", kept)
    else:
        publish(run, report, settings)


def _measured_export(report: Path) -> str | None:
    return RunReport.from_json(storage.read_record(report, *FORMAT)).export.quantization
