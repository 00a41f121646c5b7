"""Following a plan: train, and keep the best checkpoint as the run's adapter."""

import math
from collections.abc import Sequence

from repotune.core.config.sections import TrainSettings
from repotune.core.progress import log
from repotune.core.runs.run import Plan, Run, TrainingSummary
from repotune.core.train.checkpoints import Checkpoints
from repotune.core.train.loop import Clock, Schedule, train
from repotune.finetune.backend import TrainingSession
from repotune.finetune.batches import PackBatches
from repotune.finetune.packing import Pack
from repotune.finetune.stream import Stream


def follow_plan(
    run: Run,
    plan: Plan,
    session: TrainingSession,
    stream: Stream,
    validation: Sequence[Pack],
    settings: TrainSettings,
    seed: int,
) -> None:
    devices = session.trainer.devices
    batches = PackBatches(stream, plan.batch_tokens, validation, devices)
    session.approve(stream, plan, batches.validation)
    if devices.is_main:
        run.update(plan=plan)
    clock = Clock(settings.minutes * 60, plan.most_steps) if settings.minutes and plan.most_steps else None
    steps = "1 step" if plan.steps == 1 else f"{plan.steps} steps"
    if clock and plan.steps < clock.most_steps:
        steps = f"about {steps}"
    log.info("Training for %s of about %d tokens on %s.", steps, plan.batch_tokens, session.where)

    warmup_steps, every = int(plan.steps * settings.warmup_share), math.ceil(plan.steps / settings.validations)
    schedule = Schedule(plan.steps, warmup_steps, every, plan.learning_rate, seed, clock=clock)
    checkpoints = Checkpoints(run.checkpoints)
    progress = train(session.trainer, batches, schedule, checkpoints)
    if not devices.is_main:
        return
    # Validation says nothing about files that were held out, or that have changed.
    kept = progress.step if run.record.unmeasured or run.record.generation > 1 else progress.best_step
    session.save_adapter(checkpoints.load(kept))
    if tally := stream.tally():
        said = "Of %d rows read, %d were overlong and cut, and %d were left out. `dataset.max_tokens` is %d."
        log.info(said, tally["read"], tally["cut"], tally["left_out"], session.longest)
    summary = TrainingSummary(
        best_step=kept,
        seconds=progress.seconds,
        passes=progress.position / (stream.windows_per_pass or math.inf),
        device=session.where,
        losses=progress.losses,
        validations=progress.validations,
        rows=dict(tally),
    )
    run.update(training=summary)
