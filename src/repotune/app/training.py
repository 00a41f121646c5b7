"""The training stage: plan the run, have a backend compute its steps, and keep the best checkpoint."""

import math
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

from repotune.app.start import base_of
from repotune.core.config.settings import Settings
from repotune.core.model.folders import context_limit, read_hf_config
from repotune.core.progress import log
from repotune.core.runs.run import Plan, Run, TrainingSummary
from repotune.core.runs.snapshot import load_corpus
from repotune.core.train.budget import count_steps
from repotune.core.train.checkpoints import Checkpoints
from repotune.core.train.devices import Devices
from repotune.core.train.launching import run_on_devices
from repotune.core.train.loop import Clock, Schedule, train
from repotune.evaluate.eval_set import EvalSet
from repotune.features.datasets.tables import Tables
from repotune.features.edits.history import EditHistory
from repotune.finetune import planning
from repotune.finetune.backends.local import Backend, Consent, open_backend, refuse
from repotune.finetune.batches import PackBatches
from repotune.finetune.stream import Stream


def run_on_backend(stage: Callable[..., None], folder: Path, settings: Settings, consent: Consent) -> None:
    """A stage such as `tune`, in the processes that its backend needs. Only Tinker asks, and it stays in this one."""
    bound = partial(stage, folder, consent=consent if settings.backend == "tinker" else refuse)
    run_on_devices(bound, settings.device, settings.devices, settings.strategy, settings.backend == "unsloth")


def tune(folder: Path, devices: Devices, consent: Consent = refuse) -> None:
    """Each process opens the run in `folder` for itself, and only the first writes to it."""
    run = Run.open(folder)
    tables, plan = tables_of(run), run.record.plan
    fills = tables is None or tables.has_holes or not tables.held_out
    context = context_limit(read_hf_config(base_of(run)))
    longest = (plan and plan.longest) or planning.longest_example(run.record.settings, context, devices.device)
    with closing(open_backend(run, fills, longest, devices, consent, plan.taught if plan else None)) as backend:
        _tune(run, backend, tables, context, devices)


def tables_of(run: Run) -> Tables | None:
    return Tables.load(run.tables) if run.record.fingerprints.get("dataset") else None


def _tune(run: Run, backend: Backend, tables: Tables | None, context: int, devices: Devices) -> None:
    settings, plan, base, corpus = run.record.settings, run.record.plan, backend.base, load_corpus(run.corpus)
    if plan is None:
        plan = planning.draft_plan(settings, base, context, backend.dtype, devices, None if tables else corpus)
        plan.longest = backend.longest
        tries_leads = base.native and settings.prompt.lead_lines is None and corpus.documents
        if tries_leads and devices.is_main and not run.record.left_remote:
            plan.layout = planning.better_lead(base_of(run), plan.layout, EvalSet(corpus, settings))
        plan = devices.from_main(plan)
    if base.family and not plan.native:
        log.info("%s has no FIM training, so it is taught the markers.", run.record.base)

    if tables and tables.has_chats and base.model is not None:
        planning.check_chat_tokens(base, settings)
    commits = EditHistory.load(run.history) if settings.edits.learn else None
    stream, held_out = planning.open_streams(settings, plan, base, corpus, tables, commits, backend.longest)
    backend.make_room(stream, plan)
    if run.record.plan is None:
        plan.steps, most = count_steps(stream, plan.batch_tokens, settings.train, backend.time_steps)
        if settings.train.minutes and settings.backend != "tinker":  # there the user agrees to a number of tokens
            plan.most_steps = most
    batches = PackBatches(stream, plan.batch_tokens, planning.validation_packs(held_out, stream, plan), devices)
    follow_plan(run, plan, backend, stream, batches)


def follow_plan(run: Run, plan: Plan, backend: Backend, stream: Stream, batches: PackBatches) -> None:
    """Train, and write the adapter."""
    settings, devices = run.record.settings, backend.trainer.devices
    backend.approve(stream, plan, batches.validation)
    if devices.is_main:
        run.update(plan=plan)
    steps = "1 step" if plan.steps == 1 else f"{plan.steps} steps"
    clock = Clock(settings.train.minutes * 60, plan.most_steps) if settings.train.minutes and plan.most_steps else None
    roughly = "about " * (clock is not None and plan.steps < clock.most_steps)
    log.info("Training for %s%s of about %d tokens on %s.", roughly, steps, plan.batch_tokens, backend.where)

    every, warmup_steps = (
        math.ceil(plan.steps / settings.train.validations),
        int(plan.steps * settings.train.warmup_share),
    )
    schedule = Schedule(plan.steps, warmup_steps, every, plan.learning_rate, settings.seed, clock=clock)
    checkpoints = Checkpoints(run.checkpoints)
    progress = train(backend.trainer, batches, schedule, checkpoints)
    if not devices.is_main:
        return
    kept = progress.step if run.record.unmeasured else progress.best_step
    backend.save(checkpoints.load(kept))
    if tally := stream.tally:
        said = "Of %d rows read, %d were overlong and cut, and %d were left out. `dataset.max_tokens` is %d."
        log.info(said, tally["read"], tally["cut"], tally["left_out"], backend.longest)
    training = TrainingSummary(
        best_step=kept,
        seconds=progress.seconds,
        passes=progress.position / (stream.windows_per_pass or math.inf),
        device=backend.where,
        losses=progress.losses,
        validations=progress.validations,
        rows=dict(tally),
    )
    run.update(training=training)
