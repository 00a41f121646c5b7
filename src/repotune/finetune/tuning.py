"""Following a plan: train, and keep one checkpoint as the generation's adapter."""

import math
from collections.abc import Sequence

from repotune.core import storage
from repotune.core.config.sections import TrainSettings
from repotune.core.progress import log
from repotune.core.runs.generation import Ending, Plan, RunGeneration, TrainingSummary
from repotune.core.train.checkpoints import Checkpoints, TrainingProgress
from repotune.core.train.loop import Clock, Schedule, train
from repotune.finetune.anchors import Anchors
from repotune.finetune.backend import TrainingSession
from repotune.finetune.batches import PackBatches
from repotune.finetune.packing import Pack
from repotune.finetune.stream import Stream

_VALIDATIONS_IN_PATIENCE = 2


def follow_plan(
    generation: RunGeneration,
    plan: Plan,
    session: TrainingSession,
    stream: Stream,
    validation: Sequence[Pack] | None,
    settings: TrainSettings,
    seed: int,
) -> None:
    """Keep the checkpoint that does best on `validation`. Without any, keep the last."""
    devices = session.trainer.devices
    watched = stream.batch(0, plan.batch_tokens)[0] if validation is None else validation
    batches = PackBatches(stream, plan.batch_tokens, watched, devices, _anchors(plan, session, seed))
    session.approve(stream, plan, batches.validation)
    if devices.is_main:
        if generation.record.plan is None:  # any checkpoints are those of the fit that this one replaces
            storage.remove(generation.checkpoints)
        generation.update(plan=plan)
    schedule = _schedule(plan, settings, seed)
    _announce(plan, schedule, session.where)

    checkpoints = Checkpoints(generation.checkpoints)
    progress = train(session.trainer, batches, schedule, checkpoints)
    if not devices.is_main:
        return
    kept_step = progress.step if validation is None else progress.best_step
    session.save_adapter(checkpoints.load(kept_step))
    rows = stream.tally()
    if rows:
        message = "Of %d rows read, %d were overlong and cut, and %d were left out. `dataset.max_tokens` is %d."
        log.info(message, rows["read"], rows["cut"], rows["left_out"], session.longest)
    summary = TrainingSummary(
        best_step=kept_step,
        seconds=progress.seconds,
        passes=progress.position / (stream.windows_per_pass or math.inf),
        device=session.where,
        losses=progress.losses,
        validations=progress.validations,
        rows=dict(rows),
        tokens=progress.step * plan.batch_tokens,
        ended_by=_ending(plan, progress),
        is_validated=validation is not None,
    )
    if summary.ended_by == "no_gain":
        log.info("Training stops here, since validation had stopped improving. Step %d is kept.", kept_step)
    generation.update(training=summary)


def _anchors(plan: Plan, session: TrainingSession, seed: int) -> Anchors | None:
    if not plan.anchors_per_window:
        return None
    if session.trainer.devices.strategy == "fsdp":  # its processes go through the layers together, and so only once
        log.warning("The fsdp strategy takes no anchors, so the model will forget more of other code. ddp takes them.")
        return None
    log.info("So that it forgets less, the model is also held to its base on unrelated code.")
    return Anchors(session.base.tokenizer, plan.anchors_per_window, session.longest, seed)


def _ending(plan: Plan, progress: TrainingProgress) -> Ending:
    if progress.has_stalled:
        return "no_gain"
    return "passes" if plan.patience and progress.step == plan.most_steps else "budget"


def _schedule(plan: Plan, settings: TrainSettings, seed: int) -> Schedule:
    clock = Clock(settings.minutes * 60, plan.most_steps) if settings.minutes and plan.most_steps else None
    warmup_steps = int(plan.steps * settings.warmup_share)
    validate_every = math.ceil(plan.steps / settings.validations)
    if plan.patience:
        validate_every = min(validate_every, math.ceil(plan.patience / _VALIDATIONS_IN_PATIENCE))
    return Schedule(
        plan.steps, warmup_steps, validate_every, plan.learning_rate, seed, clock=clock, patience=plan.patience
    )


def _announce(plan: Plan, schedule: Schedule, where: str) -> None:
    steps = "1 step" if plan.steps == 1 else f"{plan.steps} steps"
    if schedule.clock and plan.steps < schedule.clock.most_steps:
        steps = f"about {steps}"
    log.info("Training for %s of about %d tokens on %s.", steps, plan.batch_tokens, where)
