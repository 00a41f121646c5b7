"""`pretrain`: shards in, and a Hugging Face folder out that holds the best model so far."""

import math
import statistics
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import torch
from pydantic import BaseModel

from repotune.core import storage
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
from repotune.features.pretrain.params import Params
from repotune.features.pretrain.rows import Rows
from repotune.features.pretrain.shards import Shards
from repotune.features.pretrain.task import PretrainingTask, RowBatch, RowBatches
from repotune.features.pretrain.tracking import Trackers, check_trackers

_FORMAT, _RECORD = ("repotune-pretraining", 1), "pretraining.json"
_MODEL_FILES = ("model.safetensors", "config.json", "generation_config.json", "tokenizer.json", "tokenizer_config.json")
# A resumed run may change all else. The batch may be cut up anew, so long as its size stays.
_BINDING: dict[str, Any] = {
    "model": True,
    "data": {"split_ratio", "seq_length", "max_tokens", "max_validation_tokens", "fim_rate", "edit_rate"},
    "training": {
        *("prefix", "epochs", "max_steps", "minutes", "optimizer", "lr", "weight_decay", "grad_clip", "seed"),
        *("warmup_steps", "scheduler_t_max_steps"),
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
    """What `pretraining.json` holds."""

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
        return storage.read_as(cls, folder / _RECORD, *_FORMAT, "Restore it, or add --fresh to start again.")

    def write(self, folder: Path) -> None:
        storage.write_record(folder / _RECORD, *_FORMAT, self.model_dump(mode="json"))


def pretrain(params: Params, fresh: bool = False) -> PretrainingResult | None:
    """The same call again resumes. Under torchrun, only the first process gets the result."""
    training, launched = params.training, launched_count() > 1
    check_devices(training.device, training.devices, training.strategy)
    check_trackers(training.trackers)
    with joined(training.device, training.strategy) if launched else nullcontext() as devices:
        if devices and not devices.is_main:
            _train(params, devices)
            return None
        record = _describe(params, devices.count if devices else training.devices)
        with storage.locked(training.save_dir, "save_dir"):
            _start(training.save_dir, record, fresh)
            if devices:
                _train(params, devices)
            else:
                run_on_devices(partial(_train, params), training.device, training.devices, training.strategy)
            return PretrainingRecord.read(training.save_dir).result


def open_rows(params: Params) -> Rows:
    tokenizer = open_tokenizer(params)
    return Rows(Shards.open(params.shards, tokenizer), tokenizer, params.data, params.training.seed)


def _describe(params: Params, count: int) -> PretrainingRecord:
    for warning in shape_warnings(params.model, params.data.seq_length):
        log.warning("%s", warning)
    tokenizer, training = open_tokenizer(params), params.training
    try:
        pre_tokenizer_name(tokenizer)
    except ExportError as error:
        log.warning("This model cannot be written as GGUF: %s. All else will work.", error)
    settings = params.model_dump(mode="json", include=_BINDING)
    settings["batch_size × gradient_accumulation_steps × devices"] = (
        training.batch_size * training.gradient_accumulation_steps * count
    )
    fingerprints = {"tokenizer": tokenizer.fingerprint, "shards": open_rows(params).shards.fingerprint}
    return PretrainingRecord(settings=settings, fingerprints=fingerprints)


def _start(folder: Path, record: PretrainingRecord, fresh: bool) -> None:
    if not (folder / _RECORD).is_file():
        if taken := [name for name in (*_MODEL_FILES, "run.json") if (folder / name).exists()]:
            raise StorageError(f"{folder} holds a {taken[0]} that `pretrain` did not write. Choose another `save_dir`.")
    elif not fresh and (old := PretrainingRecord.read(folder)).steps is not None:
        mend = "Choose another `save_dir`, or add --fresh to replace it."
        check_resumable(folder, "a run", old.origin, record.origin, mend)
        return
    record.write(folder)
    for path in [
        *(folder / name for name in _MODEL_FILES),
        *(file.parent for file in folder.glob("*/checkpoint.json")),
    ]:
        storage.remove(path)


def _train(params: Params, devices: Devices) -> None:
    training, folder = params.training, params.training.save_dir
    record = devices.from_main(PretrainingRecord.read(folder) if devices.is_main else None)
    assert record is not None
    if record.result and (folder / _MODEL_FILES[0]).is_file():
        log.info("%s is finished already.", folder)
        return
    tune_cpu_memory()
    tokenizer = open_tokenizer(params)
    model = new_model(params.model, tokenizer, params.data.seq_length, training.seed, devices.device.type == "cpu")
    dtype, size = choose_dtype(devices.device) if training.use_amp else torch.float32, model.num_parameters()
    optimizing = OptimizerOptions(training.optimizer, training.weight_decay, training.grad_clip)
    trainer = TorchTrainer[RowBatch](PretrainingTask(model, dtype, training.compile_mode), optimizing, devices)
    batches = RowBatches(partial(open_rows, params), training, params.data.num_workers, devices)
    epoch_steps = batches.rows.per_epoch / batches.rows_per_step
    validate_every = training.val_every_n_steps or math.ceil(epoch_steps)
    if record.steps is None:
        record.steps = _count_steps(params, trainer, batches, epoch_steps, validate_every)
        if devices.is_main:
            record.write(folder)
    step_tokens, steps = batches.rows_per_step * params.data.seq_length, record.steps
    where = f"{devices.count} × {devices.device.type} in {dtype_name(dtype)}"
    log.info("Training %.1fM parameters for %d steps of %d tokens on %s.", size / 1e6, steps, step_tokens, where)
    if training.warmup_steps >= steps:
        log.warning("`training.warmup_steps` is %d, so the rate will never reach `lr`.", training.warmup_steps)
    schedule = Schedule(
        steps, training.warmup_steps, validate_every, training.lr, training.seed, training.scheduler_t_max_steps
    )
    checkpoints = Checkpoints(folder, f"{training.prefix}-step")

    def publish(step: int) -> None:
        save_model(model.config, checkpoints.load(step)["weights"], tokenizer, params.data.fim_rate > 0, folder)

    journal = _Journal(params, schedule, step_tokens, batches.bits_per_byte_per_nat)

    def after_step(progress: TrainingProgress, step: Step) -> None:
        if devices.is_main:
            journal.note(progress, step)
            if progress.best_step == progress.step:
                publish(progress.step)

    try:
        progress = train(trainer, batches, schedule, checkpoints, after_step)
    finally:
        journal.close()
    if devices.is_main:
        publish(progress.best_step)
        best = dict(progress.validations)[progress.best_step]
        record.result = PretrainingResult(
            best_step=progress.best_step,
            validation_loss=best,
            bits_per_byte=best * batches.bits_per_byte_per_nat,
            parameters=size,
            tokens=steps * step_tokens,
            epochs=steps / epoch_steps,
            seconds=progress.seconds,
            losses=progress.losses,
            validations=progress.validations,
        )
        record.write(folder)


def _count_steps(
    params: Params, trainer: TorchTrainer[RowBatch], batches: RowBatches, epoch_steps: float, validate_every: int
) -> int:
    training = params.training
    bounds = [training.epochs * epoch_steps, training.max_steps or math.inf]
    if training.minutes:
        trials = (batches.batch(number * batches.rows_per_step)[0] for number in range(50))
        timed = time_steps(trainer, trials, training.minutes)
        per_step = len(batches.validation) / training.gradient_accumulation_steps / validate_every
        bounds.append(steps_in_minutes(training.minutes, timed, lambda steps: steps * per_step))
    return max(1, math.ceil(min(bounds)))


class _Journal:
    """Tells the trackers and the user how training goes."""

    def __init__(self, params: Params, schedule: Schedule, step_tokens: int, bits_per_byte_per_nat: float) -> None:
        self._params, self._schedule, self._step_tokens = params, schedule, step_tokens
        self._bits = bits_per_byte_per_nat
        self._trackers: Trackers | None = None

    def note(self, progress: TrainingProgress, step: Step) -> None:
        training, values = self._params.training, {}
        if self._trackers is None:
            sections = self._params.model_dump(mode="json")
            flat = {f"{name}.{key}": value for name, section in sections.items() for key, value in section.items()}
            self._trackers = Trackers(training.trackers, training.log_dir, training.prefix, flat, progress.step)
            if progress.step == 1:
                self._validated(*progress.validations[0])
        if (every := training.log_every_n_steps) and progress.step % every == 0:
            values["train/loss"] = statistics.mean(progress.losses[-every:])
            values["train/learning_rate"] = self._schedule.rate(progress.step)
            values["train/tokens_per_second"] = progress.step * self._step_tokens / progress.seconds
            if step.gradient_norm is not None:
                values["train/gradient_norm"] = step.gradient_norm
        if values:
            self._trackers.log(values, progress.step)
        if progress.validations[-1][0] == progress.step:
            self._validated(*progress.validations[-1])

    def _validated(self, step: int, loss: float) -> None:
        log.info("Step %d: validation loss %.3f, %.3f bits per byte.", step, loss, loss * self._bits)
        if self._trackers:
            self._trackers.log({"validation/loss": loss, "validation/bits_per_byte": loss * self._bits}, step)

    def close(self) -> None:
        if self._trackers:
            self._trackers.finish()
