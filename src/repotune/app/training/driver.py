"""The one driver that trains a generation, whether for `fit`, `--fresh`, `--final` or `refresh`."""

import operator
from contextlib import closing
from functools import partial, reduce
from pathlib import Path

from repotune.app.training import wiring
from repotune.app.training.lessons import Lesson, lesson_for
from repotune.core.model.device import release_memory
from repotune.core.model.folders import context_limit, read_hf_config
from repotune.core.progress import log
from repotune.core.runs.adapters import keep_adapter_whole
from repotune.core.runs.bases import base_of
from repotune.core.runs.damage import damage_in_model, say_remade
from repotune.core.runs.generation import Plan, RunGeneration
from repotune.core.train.checkpoints import Checkpoints
from repotune.core.train.devices import Devices, open_devices
from repotune.core.train.launching import run_on_devices
from repotune.errors import StorageError
from repotune.export.building import build_export, build_model_folder
from repotune.finetune.backend import Consent, TrainingJob, TrainingSession, refuse
from repotune.finetune.budget import count_steps
from repotune.finetune.planning import first_plan, longest_example, validation_packs, with_anchors, with_rate_for_length
from repotune.finetune.stream import Stream
from repotune.finetune.tuning import follow_plan


def needs_training(generation: RunGeneration) -> bool:
    """Return whether the training is unfinished, or its adapter is lost. Its last act makes that from a checkpoint."""
    if generation.record.training is None:
        return True
    damaged = keep_adapter_whole(generation)
    if damaged is None:
        return False
    if Checkpoints(generation.checkpoints).resume():
        say_remade(damaged)
        return True
    loss = f"{damaged} is damaged or missing, and no checkpoint is left to make it from."
    if damage_in_model(generation.model):
        raise StorageError(f"{loss} Restore it, or add --fresh to train again.")
    log.warning("%s The merged model is whole, and stays.", loss)
    return False


def launch_training(generation: RunGeneration, consent: Consent) -> None:
    """Train in as many processes as the generation needs. Only this one can ask the user anything."""
    settings = generation.record.settings
    release_memory()
    if settings.devices == 1 and not wiring.open_backend(settings, consent).needs_own_process:
        train_generation(generation.folder, open_devices(settings.device, settings.strategy), consent)
    else:
        train = partial(train_generation, generation.folder)
        run_on_devices(train, settings.device, settings.devices, settings.strategy, apart=True)


def train_generation(folder: Path, devices: Devices, consent: Consent = refuse) -> None:
    """Train, or resume. Each process opens the generation for itself, and only the first writes to it."""
    generation = RunGeneration.open(folder)
    settings = generation.record.settings
    lesson = lesson_for(generation)
    resumed = generation.record.plan

    known_plan = resumed or lesson.plan
    job = _job(generation, lesson, known_plan, devices)
    with closing(wiring.open_backend(settings, consent).start(job)) as session:
        plan = known_plan or _first_plan(generation, lesson, session)
        streams = lesson.streams(session, plan)
        session.make_room(streams.train, plan)
        if resumed is None:
            plan = _with_steps(plan, lesson, session, streams.train)
        if known_plan is None:  # a refresh or a final fit goes on with the anchors and the rate of its fit
            plan = with_anchors(plan, settings.train)
            plan = with_rate_for_length(plan, settings.train)
        if lesson.start and not (resumed and _has_checkpoint(generation, devices)):
            lesson.start(session)
        validation = validation_packs(streams, plan) if lesson.validates else None
        follow_plan(generation, plan, session, streams.train, validation, settings.train, lesson.seed)


def build_trained(generation: RunGeneration) -> RunGeneration:
    """Read back what training has written, and merge and export it unless the model stays on a service."""
    release_memory()
    generation = RunGeneration.open(generation.folder)
    if generation.record.left_remote:
        keep_adapter_whole(generation)
    else:
        build_model_folder(generation)
        build_export(generation)
    return generation


def _job(generation: RunGeneration, lesson: Lesson, plan: Plan | None, devices: Devices) -> TrainingJob:
    markers = reduce(operator.or_, (source.markers for source in lesson.sources))
    if plan:
        return TrainingJob(generation, markers, plan.taught, plan.longest, devices)
    settings = generation.record.settings
    longest = longest_example(settings.prompt, settings.dataset.max_tokens, _context(generation), devices.device)
    return TrainingJob(generation, markers, None, longest, devices)


def _first_plan(generation: RunGeneration, lesson: Lesson, session: TrainingSession) -> Plan:
    record = generation.record
    corpus_tokens = sum(source.tokens for source in lesson.sources)
    has_dataset = bool(record.fingerprints.get("dataset"))
    plan = first_plan(
        session, record.settings.prompt, record.settings.train, base_of(generation), corpus_tokens, has_dataset
    )
    if session.base.family and not session.base.native:
        purpose = " for its export, and suggests from the code above the cursor" if plan.layout.taught else ""
        log.info("%s has no FIM training, so it is taught the markers%s.", record.base, purpose)
    return session.trainer.devices.from_main(plan)


def _with_steps(plan: Plan, lesson: Lesson, session: TrainingSession, stream: Stream) -> Plan:
    steps = count_steps(stream, plan.batch_tokens, lesson.budget, session.time_steps)
    by_the_clock = lesson.budget.minutes and not session.bills_by_token
    most_steps = steps.most if by_the_clock else None
    patience = steps.patience if lesson.validates else None
    return plan.model_copy(update={"steps": steps.planned, "most_steps": most_steps, "patience": patience})


def _has_checkpoint(generation: RunGeneration, devices: Devices) -> bool:
    return devices.from_main(devices.is_main and Checkpoints(generation.checkpoints).resume() is not None)


def _context(generation: RunGeneration) -> int:
    return context_limit(read_hf_config(base_of(generation)))
