"""`fit`: the stages in order. Each is skipped if the run folder shows that it is done."""

from collections.abc import Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from pathlib import Path

from repotune.app.final import check_final, train_final
from repotune.app.scoring import judge, judge_conversations, publish, scoring_key
from repotune.app.sources import read_sources
from repotune.app.start import base_name, find_base, open_run
from repotune.app.training import run_on_backend, tune
from repotune.core import storage
from repotune.core.config.settings import Settings
from repotune.core.model.device import release_memory
from repotune.core.progress import log
from repotune.core.runs.run import Run, check_usable, claimed
from repotune.core.train.devices import check_devices, launched_count
from repotune.core.train.launching import joined
from repotune.errors import ConfigError, StorageError
from repotune.evaluate.eval_set import EvalSet
from repotune.evaluate.report import FORMAT, Report
from repotune.export.exporting import export_run, merge_run
from repotune.export.gguf_file import check_quantization
from repotune.features.draft.distilling import add_head
from repotune.features.tinker.sampler import judge_remotely
from repotune.features.tinker.service import TinkerService
from repotune.finetune.backends.local import Consent, check_backend, refuse, service_name


@dataclass(frozen=True)
class Fitted:
    folder: Path
    verdict: str
    """`better`, `inconclusive` or `worse`."""
    summary: str
    report: Report
    """What `report.json` holds."""
    draft_acceptance: tuple[float, ...] = ()
    """By depth, if a draft head was asked for."""
    final: Path | None = None
    """The run that has learned the held-out files too, if one was asked for. The verdict is not on it."""


def fit(paths: Sequence[Path], settings: Settings, fresh: bool = False, consent: Consent = refuse) -> Fitted | None:
    """Under torchrun the other processes only train, and get no result."""
    check_devices(settings.device, settings.devices, settings.strategy)
    check_quantization(settings.export.quantization)
    check_backend(settings)
    names = (path.resolve().name if path.is_dir() else path.name.partition(".")[0] or path.name for path in paths)
    folder = settings.out or Path("runs", "+".join(names))
    with ExitStack() as held:
        with joined(settings.device, settings.strategy) if launched_count() > 1 else nullcontext() as devices:
            if devices and not devices.is_main:
                if devices.from_main(False):
                    tune(folder, devices)
                return None
            run, eval_set = _open(paths, folder, settings, fresh, held)
            untrained = run.record.training is None or not run.adapter.is_dir()
            if devices and devices.from_main(untrained):
                tune(folder, devices)
            elif untrained:
                run_on_backend(tune, folder, settings, consent)
        release_memory()
        return _finish(Run.open(folder), eval_set, consent)


def _open(
    paths: Sequence[Path], folder: Path, settings: Settings, fresh: bool, held: ExitStack
) -> tuple[Run, EvalSet | None]:
    if settings.backend == "tinker":
        TinkerService(settings.tinker).context_of(service_name(settings, base_name(settings)))
    sources = read_sources(paths, settings)
    check_usable(folder)
    if settings.final:
        check_final(sources)
    log.info("%s", sources.describe())
    eval_set = (
        EvalSet(sources.corpus, settings) if sources.corpus.documents else None
    )  # the holes are fixed before any tuning
    if settings.draft.in_fit and not sources.corpus.part("train"):
        raise ConfigError(
            "--draft learns from a repository. Name one too, or use `repotune draft dump` afterwards, with --repo or "
            "--corpus-glob."
        )
    base = find_base(settings)
    if base.resolve().is_relative_to(folder.resolve()):
        raise StorageError(f"The base lies in {folder}, which this run would replace. Give --out another folder.")
    held.enter_context(claimed(folder))
    return open_run(folder, sources, settings, base, fresh), eval_set


def _finish(run: Run, eval_set: EvalSet | None, consent: Consent) -> Fitted:
    settings, remote = run.record.settings, run.record.left_remote
    if not remote:
        merge_run(run)
        export_run(run)
    if run.record.evaluated == scoring_key(run, settings) and (run.folder / "report.json").is_file():
        log.info("%s is finished already.", run.folder)
    elif remote:
        publish(run, judge_remotely(run, eval_set, consent), settings)
    else:
        publish(run, judge(run, eval_set) if eval_set else judge_conversations(run, settings), settings)
    report = storage.read_record(run.folder / "report.json", *FORMAT)
    final = train_final(run, report["verdict"], consent) if settings.final else None
    if final and not remote:
        merge_run(final)
        export_run(final)
    acceptance = add_head(final or run).acceptance if settings.draft.in_fit and not remote else ()
    return Fitted(
        run.folder, report["verdict"], report["summary"], report, tuple(acceptance), final.folder if final else None
    )
