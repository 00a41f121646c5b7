"""`fit`: the stages in order. Each is skipped if the run folder shows that it is done."""

from collections.abc import Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from repotune.app import wiring
from repotune.app.final import check_final, train_final
from repotune.app.scoring import open_eval_set, publish, score_run, scoring_key
from repotune.app.start import open_run
from repotune.app.training import run_stage, tune
from repotune.core import storage
from repotune.core.config.settings import Settings
from repotune.core.corpus.document import Corpus
from repotune.core.model.device import release_memory
from repotune.core.progress import log
from repotune.core.runs.bases import base_name
from repotune.core.runs.run import Run, check_usable
from repotune.core.train.devices import check_devices, launched_count
from repotune.core.train.launching import joined
from repotune.errors import ConfigError
from repotune.evaluate.eval_set import EvalSet
from repotune.evaluate.report import FORMAT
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
            sources, scored = wiring.read_sources(paths, settings)
            check_usable(folder)
            _check_needs_of_repository(sources[0].corpus, settings)
            log.info("%s", " ".join(source.describe() for source in sources))
            # The holes are fixed before any tuning.
            eval_set = open_eval_set(sources[0].corpus, settings) if sources[0].corpus.documents else None
            run = open_run(folder, sources, scored, settings, backend, fresh, held)
            untrained = run.record.training is None or not run.adapter.is_dir()
            if devices and devices.from_main(untrained):
                tune(folder, devices)
            elif untrained:
                run_stage(tune, run, consent)
        release_memory()
        return _finish(Run.open(folder), eval_set, backend, consent)


def _check_needs_of_repository(corpus: Corpus, settings: Settings) -> None:
    if settings.final:
        check_final(corpus)
    if settings.draft.in_fit and not corpus.part("train"):
        raise ConfigError(
            "--draft learns from a repository. Name one too, or use `repotune draft dump` afterwards, with --repo or "
            "--corpus-glob."
        )


def _finish(run: Run, eval_set: EvalSet | None, backend: Backend, consent: Consent) -> Fitted:
    settings, local = run.record.settings, not run.record.left_remote
    if local:
        merge_run(run)
        export_run(run)
    if run.record.evaluated == scoring_key(run, settings) and (run.folder / "report.json").is_file():
        log.info("%s is finished already.", run.folder)
    else:
        _score(run, eval_set, backend)
    report = storage.read_record(run.folder / "report.json", *FORMAT)
    final = train_final(run, report["verdict"], consent) if settings.final else None
    if final and local:
        merge_run(final)
        export_run(final)
    acceptance = wiring.add_draft_head(final or run) if local else ()
    return Fitted(run.folder, report["verdict"], report["summary"], report, acceptance, final.folder if final else None)


def _score(run: Run, eval_set: EvalSet | None, backend: Backend) -> None:
    settings = run.record.settings
    with backend.open_systems(run, sum(map(len, eval_set.clusters)) if eval_set else None) as systems:
        publish(run, score_run(run, systems, eval_set, settings), settings)
