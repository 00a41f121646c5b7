"""`draft train`: a head from triples, and both stages as a part of `fit`."""

import math
from pathlib import Path

import torch

from repotune.core import storage
from repotune.core.config.sections import DraftSettings, Runtime
from repotune.core.model.device import choose_device, choose_dtype, tune_cpu_memory
from repotune.core.model.folders import model_fingerprint
from repotune.core.model.loading import load_model
from repotune.core.progress import log
from repotune.core.resuming import Origin, check_resumable
from repotune.core.runs.opening import home_of, model_folder
from repotune.core.runs.run import DRAFT, TRIPLES, Run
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

_PLAN = ("repotune-draft-plan", 1)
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
_VALIDATIONS, _WARMUP_SHARE, _WEIGHT_DECAY = 4, 0.04, 0.1
_MOST_PASSES = 24  # beyond this a head only learns its triples by heart


def distil(
    name: str, triples: Path | None, out: Path | None, draft: DraftSettings, runtime: Runtime, fresh: bool = False
) -> tuple[Path, HeadRecord]:
    """The same call again resumes."""
    target_model = model_folder(name)[0]
    triples, folder = triples or home_of(name, "--triples") / TRIPLES, out or home_of(name, "--out") / DRAFT
    dumped = Dump.read(triples)
    if dumped.trunk != model_fingerprint(target_model):
        raise ModelError(f"The triples in {triples} come from another model. Dump them again from {name}.")
    if not dumped.complete:
        raise StorageError(f"The dump in {triples} is unfinished. Run `repotune draft dump --resume` first.")
    key = storage.fingerprint([dumped.model_dump(), draft.model_dump(include=_BINDING), runtime.seed])
    with storage.locked(folder, "--out"):
        steps = _planned_steps(folder, key, fresh)
        if steps and (folder / RECORD).is_file() and not (folder / "checkpoints").exists():
            log.info("%s is finished already.", folder)
            return folder, Head.load(folder, dumped.trunk).record
        shards = [Shard.open(shard_path(triples, number)) for number in range(dumped.shards)]
        batches = TripleBatches(shards, max(1, draft.batch_positions // CONTEXT), draft.depth, runtime.seed)
        task = _new_task(target_model, batches, draft, runtime)
        trainer = TorchTrainer[Batch](
            task, OptimizerOptions("muon", _WEIGHT_DECAY), Devices(choose_device(runtime.device))
        )
        if steps is None:
            steps = _count_steps(trainer, batches, draft)
            storage.remove(folder / "checkpoints")
            storage.remove(folder / RECORD)
            storage.write_record(folder / "plan.json", *_PLAN, {"key": key, "steps": steps})
        log.info("Training a head over %d tokens for %d steps.", len(task.module.vocabulary), steps)
        every, checkpoints = math.ceil(steps / _VALIDATIONS), Checkpoints(folder / "checkpoints")
        schedule = Schedule(steps, int(steps * _WARMUP_SHARE), every, draft.learning_rate, runtime.seed)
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
        storage.remove(folder / "checkpoints")
    return folder, record


def add_head(run: Run, draft: DraftSettings, runtime: Runtime) -> HeadRecord:
    """For `fit --draft`. A run whose verdict has turned serves other weights, and so starts again."""
    name, triples = str(run.folder), run.folder / TRIPLES
    if any(triples.glob("triples*")) and Dump.read(triples).trunk != model_fingerprint(model_folder(name)[0]):
        storage.remove(triples)
        storage.remove(run.folder / DRAFT)
    dump(name, DumpInputs(), None, draft, runtime, resume=True)
    return distil(name, None, None, draft, runtime)[1]


def _planned_steps(folder: Path, key: str, fresh: bool) -> int | None:
    if not (folder / "plan.json").is_file():
        if {entry.name for entry in folder.iterdir()} - {storage.LOCK}:
            raise StorageError(f"{folder} holds other files. Give --out a new or empty folder.")
        return None
    plan = storage.read_record(folder / "plan.json", *_PLAN)
    if fresh:
        return None
    stored, asked = (Origin({"the dump or a setting": fingerprint}) for fingerprint in (plan["key"], key))
    mend = "Give --out another folder, or replace it with `repotune draft train --fresh`."
    check_resumable(folder, "a head", stored, asked, mend)
    return int(plan["steps"])


def _new_task(target_model: Path, batches: TripleBatches, draft: DraftSettings, runtime: Runtime) -> HeadTask:
    tune_cpu_memory()
    device = choose_device(runtime.device)
    model = load_model(target_model, device, runtime.dtype)
    vocabulary = batches.draft_vocabulary(model.tokenizer.size, draft.vocabulary_size)
    sample = batches.batch(0)[0][0].states.flatten(0, 1).float()
    torch.manual_seed(runtime.seed)
    network = HeadNetwork(model.embeddings.cpu(), model.output_rows.cpu(), vocabulary, sample)
    return HeadTask(network, choose_dtype(device, runtime.dtype), draft.kl_weight, draft.state_weight)


def _count_steps(trainer: TorchTrainer[Batch], batches: TripleBatches, draft: DraftSettings) -> int:
    if draft.steps:
        return draft.steps
    trials = (batches.batch(0)[0] for _ in range(30))
    validated = (_VALIDATIONS + 1) * len(batches.validation)
    steps = steps_in_minutes(draft.minutes, time_steps(trainer, trials, draft.minutes), lambda _: validated)
    return max(1, round(min(steps, _MOST_PASSES * batches.rows_per_pass / batches.batch(0)[1])))
