"""This module trains a head from triples for `draft train`, and runs both stages for `fit --draft`."""

import math
from pathlib import Path

import torch

from repotune.core import storage
from repotune.core.config.sections import DraftSettings, Runtime
from repotune.core.migrations import formats
from repotune.core.model.decoders.states import with_states
from repotune.core.model.device import choose_device, choose_dtype, tune_cpu_memory
from repotune.core.model.folders import model_fingerprint
from repotune.core.model.loading import load_model
from repotune.core.model.tensors import as_tensor
from repotune.core.progress import log
from repotune.core.resuming import Origin, check_resumable
from repotune.core.runs.opening import home_of, model_folder
from repotune.core.runs.run import DRAFT, TRIPLES
from repotune.core.train.budget import steps_in_minutes, time_steps
from repotune.core.train.checkpoints import Checkpoints
from repotune.core.train.devices import Devices
from repotune.core.train.loop import Schedule, train
from repotune.core.train.trainer import OptimizerOptions, TorchTrainer
from repotune.errors import ModelError, StorageError
from repotune.features.draft.batches import Batch, TripleBatches
from repotune.features.draft.dumping import DumpInputs, dump
from repotune.features.draft.head import CONTEXT, RECORD, Head, HeadRecord
from repotune.features.draft.network import HeadNetwork
from repotune.features.draft.task import HeadTask
from repotune.features.draft.triples import Dump, Shard, shard_path

# A stopped training resumes only while these settings stay the same.
_BINDING = {
    "minutes",
    "steps",
    "depth",
    "kl_weight",
    "state_weight",
    "vocabulary_size",
    "learning_rate",
    "batch_positions",
}
_PLAN = "plan.json"
_CHECKPOINTS = "checkpoints"
_VALIDATIONS = 4
_WARMUP_SHARE = 0.04
_WEIGHT_DECAY = 0.1
_MOST_TIMED_STEPS = 30
_MOST_PASSES = 24  # beyond this a head only learns its triples by heart


def distil(
    name: str, triples: Path | None, out: Path | None, draft: DraftSettings, runtime: Runtime, fresh: bool = False
) -> tuple[Path, HeadRecord]:
    """Train a head for the model `name`, and return its folder and its record. The same call again resumes."""
    target_model = model_folder(name)
    triples = triples or home_of(name, "--triples") / TRIPLES
    folder = out or home_of(name, "--out") / DRAFT
    dumped = _finished_dump(triples, name, target_model)
    key = storage.fingerprint([dumped.model_dump(), draft.model_dump(include=_BINDING), runtime.seed])
    with storage.locked(folder, "--out"):
        steps = _planned_steps(folder, key, fresh)
        if steps and (folder / RECORD).is_file() and not (folder / _CHECKPOINTS).exists():
            log.info("%s is finished already.", folder)
            return folder, Head.load(folder, dumped.trunk).record

        shards = [Shard.open(shard_path(triples, number)) for number in range(dumped.shards)]
        rows_per_batch = max(1, draft.batch_positions // CONTEXT)
        batches = TripleBatches(shards, rows_per_batch, draft.depth, runtime.seed)
        task = _new_task(target_model, batches, draft, runtime)
        devices = Devices(choose_device(runtime.device))
        trainer = TorchTrainer[Batch](task, OptimizerOptions("muon", _WEIGHT_DECAY), devices)
        if steps is None:
            steps = _count_steps(trainer, batches, draft)
            storage.remove(folder / _CHECKPOINTS)
            storage.remove(folder / RECORD)
            formats.DRAFT_PLAN.write(folder / _PLAN, {"key": key, "steps": steps})

        log.info("Training a head over %d tokens for %d steps.", len(task.module.vocabulary), steps)
        warmup_steps = int(steps * _WARMUP_SHARE)
        steps_between_validations = math.ceil(steps / _VALIDATIONS)
        schedule = Schedule(steps, warmup_steps, steps_between_validations, draft.learning_rate, runtime.seed)
        checkpoints = Checkpoints(folder / _CHECKPOINTS)
        progress = train(trainer, batches, schedule, checkpoints)
        trainer.restore(checkpoints.load(progress.best_step))

        record = HeadRecord(
            trunk=dumped.trunk,
            trunk_name=name,
            shape=task.module.config,
            acceptance=task.acceptance(batches.validation),
            positions=dumped.positions,
            steps=steps,
            seconds=progress.seconds,
        )
        Head(record, task.module.stored()).save(folder)
        storage.remove(folder / _CHECKPOINTS)
    return folder, record


def add_head(run: Path, draft: DraftSettings, runtime: Runtime) -> HeadRecord:
    """Dump and train for `fit --draft`. If the run has come to serve other weights, both stages start again."""
    name = str(run)
    triples = run / TRIPLES
    if any(triples.glob("triples*")) and Dump.read(triples).trunk != model_fingerprint(model_folder(name)):
        storage.remove(triples)
        storage.remove(run / DRAFT)
    dump(name, DumpInputs(), None, draft, runtime, resume=True)
    _, record = distil(name, None, None, draft, runtime)
    return record


def _finished_dump(triples: Path, name: str, target_model: Path) -> Dump:
    dumped = Dump.read(triples)
    if dumped.trunk != model_fingerprint(target_model):
        raise ModelError(f"The triples in {triples} come from another model. Dump them again from {name}.")
    if not dumped.complete:
        raise StorageError(f"The dump in {triples} is unfinished. Run `repotune draft dump --resume` first.")
    return dumped


def _planned_steps(folder: Path, key: str, fresh: bool) -> int | None:
    """Return the steps of the training that the folder holds, or None if a new one is to start there."""
    if not (folder / _PLAN).is_file():
        if {entry.name for entry in folder.iterdir()} - {storage.LOCK}:
            raise StorageError(f"{folder} holds other files. Give --out a new or empty folder.")
        return None
    plan = formats.DRAFT_PLAN.read(folder / _PLAN)
    if fresh:
        return None
    stored = Origin({"the dump or a setting": plan["key"]})
    asked = Origin({"the dump or a setting": key})
    fix_hint = "Give --out another folder, or replace it with `repotune draft train --fresh`."
    check_resumable(folder, "a head", stored, asked, fix_hint)
    return int(plan["steps"])


def _new_task(target_model: Path, batches: TripleBatches, draft: DraftSettings, runtime: Runtime) -> HeadTask:
    tune_cpu_memory()
    device = choose_device(runtime.device)
    model = load_model(target_model, device, runtime.dtype)
    vocabulary = batches.draft_vocabulary(model.tokenizer.size, draft.vocabulary_size)
    pieces, _ = batches.batch(0)
    sample_states = pieces[0].states.flatten(0, 1).float()  # (positions, hidden)
    torch.manual_seed(runtime.seed)
    output_rows = with_states(model.decoder).output_rows
    network = HeadNetwork(as_tensor(model.embeddings), as_tensor(output_rows), vocabulary, sample_states)
    return HeadTask(network, choose_dtype(device, runtime.dtype), draft.kl_weight, draft.state_weight)


def _count_steps(trainer: TorchTrainer[Batch], batches: TripleBatches, draft: DraftSettings) -> int:
    if draft.steps:
        return draft.steps
    trials = (batches.batch(0)[0] for _ in range(_MOST_TIMED_STEPS))
    step_seconds = time_steps(trainer, trials, draft.minutes)
    num_validation_batches = (_VALIDATIONS + 1) * len(batches.validation)
    steps_in_time = steps_in_minutes(draft.minutes, step_seconds, lambda _: num_validation_batches)
    _, rows_per_step = batches.batch(0)
    most_steps = _MOST_PASSES * batches.rows_per_pass / rows_per_step
    return max(1, round(min(steps_in_time, most_steps)))
