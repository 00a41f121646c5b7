"""`pretrain`: train a new model on token shards, and keep the best one so far in a Hugging Face folder."""

import math
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import torch
from pydantic import BaseModel

from repotune.core import storage
from repotune.core.migrations import formats
from repotune.core.model.device import choose_dtype, dtype_name, tune_cpu_memory
from repotune.core.progress import log
from repotune.core.resuming import Origin, check_resumable
from repotune.core.train.budget import steps_in_minutes, time_steps
from repotune.core.train.checkpoints import Checkpoints, TrainingProgress
from repotune.core.train.devices import Devices, check_devices, launched_count
from repotune.core.train.launching import joined, run_on_devices
from repotune.core.train.loop import Schedule, Step, train
from repotune.core.train.trainer import OptimizerOptions, TorchTrainer
from repotune.errors import ExportError, StorageError
from repotune.export.gguf_tokenizer import pre_tokenizer_name
from repotune.features.pretrain.bpe import open_tokenizer
from repotune.features.pretrain.model import new_model, save_model, shape_warnings
from repotune.features.pretrain.params import Params, TrainingParams
from repotune.features.pretrain.rows import Rows
from repotune.features.pretrain.shards import Shards
from repotune.features.pretrain.task import PretrainingTask, RowBatch, RowBatches
from repotune.features.pretrain.tracking import ProgressReporter, check_trackers

_RECORD = "pretraining.json"
_WEIGHTS_FILE = "model.safetensors"
_MODEL_FILES = (_WEIGHTS_FILE, "config.json", "generation_config.json", "tokenizer.json", "tokenizer_config.json")
_MAX_TIMED_STEPS = 50
# A resumed run must keep these settings, and may change all others. It may also cut its batch up anew, so long as the
# batch's size stays the same.
_FIXED_SETTINGS: dict[str, Any] = {
    "model": True,
    "data": {"split_ratio", "seq_length", "max_tokens", "max_validation_tokens", "fim_rate", "edit_rate"},
    "training": {
        "prefix",
        "epochs",
        "max_steps",
        "minutes",
        "optimizer",
        "lr",
        "weight_decay",
        "grad_clip",
        "seed",
        "warmup_steps",
        "scheduler_t_max_steps",
    },
}


class PretrainingResult(BaseModel):
    best_step: int
    validation_loss: float
    bits_per_byte: float
    parameters: int
    tokens: int
    epochs: float
    seconds: float
    losses: list[float]
    validations: list[tuple[int, float]]


class PretrainingRecord(BaseModel):
    """The contents of `pretraining.json`."""

    settings: dict[str, Any]
    fingerprints: dict[str, str]
    steps: int | None = None
    result: PretrainingResult | None = None

    @property
    def origin(self) -> Origin:
        inputs = {"the tokenizer": self.fingerprints["tokenizer"], "the corpus": self.fingerprints["shards"]}
        return Origin(inputs, self.settings)

    @classmethod
    def read(cls, folder: Path) -> "PretrainingRecord":
        return formats.PRETRAINING.read_as(cls, folder / _RECORD, "Restore it, or add --fresh to start again.")

    def write(self, folder: Path) -> None:
        formats.PRETRAINING.write(folder / _RECORD, self.model_dump(mode="json"))


def pretrain(params: Params, fresh: bool = False) -> PretrainingResult | None:
    """Train a model, or resume the run in `save_dir`. Under torchrun, only the main process gets the result."""
    training = params.training
    check_devices(training.device, training.devices, training.strategy)
    check_trackers(training.trackers)
    if launched_count() > 1:
        with joined(training.device, training.strategy) as devices:
            return _pretrain_under_torchrun(params, fresh, devices)
    record = _new_record(params, training.devices)
    with storage.locked(training.save_dir, "save_dir"):
        _prepare_folder(training.save_dir, record, fresh)
        run_on_devices(partial(_train, params), training.device, training.devices, training.strategy)
        return PretrainingRecord.read(training.save_dir).result


def open_rows(params: Params) -> Rows:
    tokenizer = open_tokenizer(params)
    return Rows(Shards.open(params.shards, tokenizer), tokenizer, params.data, params.training.seed)


def _pretrain_under_torchrun(params: Params, fresh: bool, devices: Devices) -> PretrainingResult | None:
    if not devices.is_main:
        _train(params, devices)
        return None
    folder = params.training.save_dir
    record = _new_record(params, devices.count)
    with storage.locked(folder, "save_dir"):
        _prepare_folder(folder, record, fresh)
        _train(params, devices)
        return PretrainingRecord.read(folder).result


def _new_record(params: Params, num_devices: int) -> PretrainingRecord:
    """Return the record of a run that has yet to start, and warn of what its model will not be able to do."""
    for warning in shape_warnings(params.model, params.data.seq_length):
        log.warning("%s", warning)
    tokenizer = open_tokenizer(params)
    try:
        pre_tokenizer_name(tokenizer)
    except ExportError as error:
        log.warning("This model cannot be written as GGUF: %s. All else will work.", error)
    settings = params.model_dump(mode="json", include=_FIXED_SETTINGS)
    rows_per_step = params.training.batch_size * params.training.gradient_accumulation_steps * num_devices
    settings["batch_size × gradient_accumulation_steps × devices"] = rows_per_step
    fingerprints = {"tokenizer": tokenizer.fingerprint, "shards": open_rows(params).shards.fingerprint}
    return PretrainingRecord(settings=settings, fingerprints=fingerprints)


def _prepare_folder(folder: Path, record: PretrainingRecord, fresh: bool) -> None:
    """Check that the run in the folder can be resumed as `record`, or else clear the folder for a new run."""
    if not (folder / _RECORD).is_file():
        for name in (*_MODEL_FILES, "run.json"):
            if (folder / name).exists():
                raise StorageError(f"{folder} holds a {name} that `pretrain` did not write. Choose another `save_dir`.")
    elif not fresh:
        stored = PretrainingRecord.read(folder)
        if stored.steps is not None:
            fix_hint = "Choose another `save_dir`, or add --fresh to replace it."
            check_resumable(folder, "a run", stored.origin, record.origin, fix_hint)
            return
    record.write(folder)
    for name in _MODEL_FILES:
        storage.remove(folder / name)
    for checkpoint_record in list(folder.glob("*/checkpoint.json")):
        storage.remove(checkpoint_record.parent)


def _train(params: Params, devices: Devices) -> None:
    """Do one process's part of the training. Only the main process writes to the folder."""
    training = params.training
    folder = training.save_dir
    record = devices.from_main(PretrainingRecord.read(folder) if devices.is_main else None)
    assert record is not None
    if record.result and (folder / _WEIGHTS_FILE).is_file():
        log.info("%s is finished already.", folder)
        return

    tune_cpu_memory()
    tokenizer = open_tokenizer(params)
    model = new_model(params.model, tokenizer, params.data.seq_length, training.seed, devices.device.type == "cpu")
    num_parameters = model.num_parameters()
    dtype = choose_dtype(devices.device) if training.use_amp else torch.float32
    optimizing = OptimizerOptions(training.optimizer, training.weight_decay, training.grad_clip)
    trainer = TorchTrainer[RowBatch](PretrainingTask(model, dtype, training.compile_mode), optimizing, devices)
    batches = RowBatches(partial(open_rows, params), training, params.data.num_workers, devices)

    if record.steps is None:
        record.steps = _count_steps(training, trainer, batches)
        if devices.is_main:
            record.write(folder)
    step_tokens = batches.rows_per_step * params.data.seq_length
    log.info(
        "Training %.1fM parameters for %d steps of %d tokens on %s.",
        num_parameters / 1e6,
        record.steps,
        step_tokens,
        f"{devices.count} × {devices.device.type} in {dtype_name(dtype)}",
    )
    schedule = _schedule(training, record.steps, batches)
    checkpoints = Checkpoints(folder, f"{training.prefix}-step")
    reporter = ProgressReporter(params, schedule, step_tokens, batches.bits_per_byte_per_nat)

    def publish(step: int) -> None:
        save_model(model.config, checkpoints.load(step)["weights"], tokenizer, params.data.fim_rate > 0, folder)

    def after_step(progress: TrainingProgress, step: Step) -> None:
        if devices.is_main:
            reporter.report(progress, step)
            if progress.best_step == progress.step:
                publish(progress.step)

    with closing(reporter):
        progress = train(trainer, batches, schedule, checkpoints, after_step)
    if devices.is_main:
        publish(progress.best_step)
        record.result = _result(progress, batches, num_parameters, step_tokens)
        record.write(folder)


def _steps_between_validations(training: TrainingParams, batches: RowBatches) -> int:
    return training.val_every_n_steps or math.ceil(batches.steps_per_epoch)


def _count_steps(training: TrainingParams, trainer: TorchTrainer[RowBatch], batches: RowBatches) -> int:
    """Return the steps of the smallest budget that is set: epochs, steps or minutes."""
    budgets = [training.epochs * batches.steps_per_epoch, training.max_steps or math.inf]
    if training.minutes:
        trials = (batches.batch(number * batches.rows_per_step)[0] for number in range(_MAX_TIMED_STEPS))
        step_seconds = time_steps(trainer, trials, training.minutes)
        batches_per_validation = len(batches.validation) / training.gradient_accumulation_steps
        validated_per_step = batches_per_validation / _steps_between_validations(training, batches)
        budgets.append(steps_in_minutes(training.minutes, step_seconds, lambda steps: steps * validated_per_step))
    return max(1, math.ceil(min(budgets)))


def _schedule(training: TrainingParams, steps: int, batches: RowBatches) -> Schedule:
    if training.warmup_steps >= steps:
        log.warning("`training.warmup_steps` is %d, so the rate will never reach `lr`.", training.warmup_steps)
    return Schedule(
        steps=steps,
        warmup_steps=training.warmup_steps,
        validate_every=_steps_between_validations(training, batches),
        learning_rate=training.lr,
        seed=training.seed,
        decay_steps=training.scheduler_t_max_steps,
    )


def _result(
    progress: TrainingProgress, batches: RowBatches, num_parameters: int, step_tokens: int
) -> PretrainingResult:
    best_loss = dict(progress.validations)[progress.best_step]
    return PretrainingResult(
        best_step=progress.best_step,
        validation_loss=best_loss,
        bits_per_byte=best_loss * batches.bits_per_byte_per_nat,
        parameters=num_parameters,
        tokens=progress.step * step_tokens,
        epochs=progress.step / batches.steps_per_epoch,
        seconds=progress.seconds,
        losses=progress.losses,
        validations=progress.validations,
    )
