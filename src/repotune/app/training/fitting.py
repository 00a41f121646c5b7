"""`fit`: the stages in order. Each is skipped if the run folder shows that it is done."""

import math
from collections.abc import Sequence
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from repotune.app.training import wiring
from repotune.app.training.driver import build_trained, launch_training, needs_training, train_generation
from repotune.app.training.final import check_final, make_final
from repotune.app.training.preflight import check_room
from repotune.app.training.scoring import (
    assessment_from,
    conclude,
    conditions_of,
    draw_eval_set,
    lines_wanted,
    score,
    store_scores,
)
from repotune.app.training.start import asked_record, begin_fit, resume_fit
from repotune.app.training.timetable import Timetable
from repotune.core.config.settings import Settings
from repotune.core.corpus.document import Corpus
from repotune.core.migrations import formats
from repotune.core.model.shapes import SHAPES
from repotune.core.progress import log
from repotune.core.runs.activity import announced
from repotune.core.runs.assessment import Assessment
from repotune.core.runs.bases import base_name
from repotune.core.runs.damage import needs_making
from repotune.core.runs.generation import RunGeneration
from repotune.core.runs.registry import register
from repotune.core.runs.run import Run, check_usable, claimed
from repotune.core.runs.snapshot import load_corpus
from repotune.core.train.devices import Devices, check_devices, is_first_launched, launched_count
from repotune.core.train.launching import joined
from repotune.errors import ConfigError, StorageError
from repotune.evaluate.pacing import TIMED_HOLES
from repotune.export.building import repair
from repotune.export.gguf_file import check_quantization
from repotune.finetune.backend import Backend, Consent, refuse


@dataclass(frozen=True)
class Fitted:
    folder: Path
    verdict: str
    """One of `better`, `inconclusive` and `worse`."""
    summary: str
    report: dict[str, Any]
    """What `report.json` holds."""
    draft_acceptance: tuple[float, ...] = ()
    """The draft head's acceptance by depth, if a head was asked for."""
    final: Path | None = None
    """The run that has learned the held-out files too, if one was asked for. The verdict is not on it."""


def fit(paths: Sequence[Path], settings: Settings, fresh: bool = False, consent: Consent = refuse) -> Fitted | None:
    """Under torchrun the other processes only train, and get no result."""
    timetable = Timetable(settings)
    check_devices(settings.device, settings.devices, settings.strategy)
    check_quantization(settings.export.quantization)
    backend = wiring.open_backend(settings, consent)
    folder = settings.out or Path("runs", "+".join(map(_short_name, paths)))
    base = settings.base or _default_base_of(folder, fresh)
    if base or is_first_launched():  # processes that time the machine together would all find it slow
        backend.check(base_name(base, settings.device), adds_tokens=settings.edits.learn)
    settings = settings.model_copy(update={"base": base})

    with ExitStack() as held:
        with joined(settings.device, settings.strategy) if launched_count() > 1 else nullcontext() as devices:
            if devices and not devices.is_main:
                _train_under_torchrun(devices, None)
                return None
            held.enter_context(announced(paths))
            run, generation = _open_fit(folder, paths, settings, backend, fresh, held)
            untrained = needs_training(generation)
            if untrained:
                check_room(generation)
                timetable.announce()
            if devices:
                _train_under_torchrun(devices, generation.folder if untrained else None)
            elif untrained:
                launch_training(generation, consent)

        generation = build_trained(generation)
        _score_unless_scored(generation, backend, timetable)
        if not generation.is_pending:
            for refreshed in run.lineage[1:]:
                if not refreshed.rolled_back:
                    repair(refreshed)
        generation = conclude(run, generation)
        final = make_final(run, generation, consent) if settings.final else None
        acceptance: tuple[float, ...] = ()
        if not generation.record.left_remote:
            acceptance = wiring.add_draft_head(final or run.folder, generation.record.settings)
        register(run)
        report = formats.REPORT.read(generation.report)
        return Fitted(run.folder, report["verdict"], report["summary"], report, acceptance, final)


def _short_name(path: Path) -> str:
    if path.is_dir():
        return path.resolve().name
    return path.name.partition(".")[0] or path.name


def _default_base_of(folder: Path, fresh: bool) -> str | None:
    """A run that began on a default base goes on with it, even if this machine's default is another."""
    with suppress(StorageError):  # opening the run for writing says what is wrong
        resumed = _resumable(Run.open(folder), fresh) if Run.is_ours(folder) else None
        if resumed and resumed.record.base in SHAPES:
            return resumed.record.base
    return None


def _open_fit(
    folder: Path, paths: Sequence[Path], settings: Settings, backend: Backend, fresh: bool, held: ExitStack
) -> tuple[Run, RunGeneration]:
    """Read and check the inputs, and begin or resume a generation. The run is claimed for as long as `held` lasts.

    A new folder is made last, so that a mistake leaves nothing behind.
    """
    run = held.enter_context(claimed(folder)) if Run.is_ours(folder) else None
    sources, scored_paths = wiring.read_sources(paths, settings, _resumable(run, fresh))
    check_usable(folder)
    _check_corpus(sources[0].corpus, settings)
    log.info("%s", " ".join(source.describe() for source in sources))

    name = base_name(settings.base, settings.device)
    base, base_fingerprint = backend.locate_base(name)
    if base.resolve().is_relative_to(folder.resolve()):
        raise StorageError(f"The base lies in {folder}, which this run would replace. Give --out another folder.")
    asked = asked_record(sources, scored_paths, settings, name, base_fingerprint)
    run = run or held.enter_context(claimed(folder))
    resumed = _resumable(run, fresh)
    asked.left_remote = backend.why_remote(base, resumed.record if resumed else None)
    if resumed is None:
        return run, begin_fit(run, asked, sources, base)
    resume_fit(run, resumed, asked, sources)
    return run, resumed


def _resumable(run: Run | None, fresh: bool) -> RunGeneration | None:
    """A generation without a plan has not taken a step, so it is begun again."""
    generation = run.fit if run and not fresh else None
    return generation if generation and generation.record.plan else None


def _check_corpus(corpus: Corpus, settings: Settings) -> None:
    if settings.final:
        check_final(corpus)
    if settings.draft.in_fit and not corpus.part("train"):
        raise ConfigError(
            "--draft learns from a repository. Name one too, or use `repotune draft dump` afterwards, with --repo or "
            "--corpus-glob."
        )
    if corpus.documents:  # a corpus that could give no verdict is refused before any training
        draw_eval_set(corpus, settings, count=1)


def _train_under_torchrun(devices: Devices, folder: Path | None) -> None:
    """The first process tells the others which generation to train, if any."""
    folder = devices.from_main(folder)
    if folder:
        train_generation(folder, devices)


def _score_unless_scored(generation: RunGeneration, backend: Backend, timetable: Timetable) -> None:
    """A report that rests on more lines, as after `eval --holes`, is never replaced by a smaller one."""
    settings = generation.record.settings
    earlier = _reported_assessment(generation)
    if earlier and _answers_this_fit(earlier, generation):
        log.info("%s is finished already. Its report rests on %d lines.", generation.run_folder, earlier.lines)
        return

    lines = lines_wanted(settings)
    seconds = math.inf if generation.record.left_remote else timetable.seconds_to_score(generation.training.seconds)
    if earlier and earlier.lines > lines:
        lines = earlier.lines
        seconds = math.inf
    corpus = load_corpus(generation.corpus)
    eval_set = draw_eval_set(corpus, settings, lines) if corpus.documents else None
    with backend.open_systems(generation, eval_set.holes + TIMED_HOLES if eval_set else None) as systems:
        report = score(generation, systems, eval_set, settings, seconds)
    if earlier and _covers_export(earlier, generation) and report.systems["tuned"].n < earlier.lines:
        log.info("There was time for fewer lines than the run's report rests on, so that stays as it is.")
    else:
        store_scores(generation, report, assessment_from(report, generation, settings))


def _reported_assessment(generation: RunGeneration) -> Assessment | None:
    assessment = generation.assessment
    if assessment is None or assessment.scored_with is None or needs_making(generation.report):
        return None
    return assessment


def _answers_this_fit(assessment: Assessment, generation: RunGeneration) -> bool:
    settings = generation.record.settings
    if assessment.scored_with == conditions_of(generation, settings):
        return True
    return _covers_export(assessment, generation) and assessment.lines > lines_wanted(settings)


def _covers_export(assessment: Assessment, generation: RunGeneration) -> bool:
    return assessment.scored_with is not None and assessment.scored_with.quantization == generation.record.exported
