"""Reporting a run's figures to the user, and through Accelerate to TensorBoard, MLflow or Weights & Biases."""

import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from repotune.core import storage
from repotune.core.extras import require
from repotune.core.progress import log
from repotune.core.train.checkpoints import TrainingProgress
from repotune.core.train.loop import Schedule, Step
from repotune.errors import ConfigError
from repotune.features.pretrain.params import Params


def check_trackers(names: Sequence[str]) -> None:
    for name in names:
        require(name, "tracking", "`training.trackers`")


class ProgressReporter:
    """Tells the trackers and the user how training goes."""

    def __init__(self, params: Params, schedule: Schedule, step_tokens: int, bits_per_byte_per_nat: float) -> None:
        self._params = params
        self._schedule = schedule
        self._step_tokens = step_tokens
        self._bits_per_byte_per_nat = bits_per_byte_per_nat
        self._trackers: Trackers | None = None  # opened at the first step, whose number they must know

    def report(self, progress: TrainingProgress, step: Step) -> None:
        if self._trackers is None:
            self._trackers = self._open_trackers(progress.step)
            if progress.step == 1:
                self._report_validation(self._trackers, *progress.validations[0])
        interval = self._params.training.log_every_n_steps
        if interval and progress.step % interval == 0:
            self._trackers.log(self._training_figures(progress, step, interval), progress.step)
        validated_step, loss = progress.validations[-1]
        if validated_step == progress.step:
            self._report_validation(self._trackers, validated_step, loss)

    def close(self) -> None:
        if self._trackers:
            self._trackers.finish()

    def _open_trackers(self, first_step: int) -> "Trackers":
        settings = {}
        for section, values in self._params.model_dump(mode="json").items():
            for key, value in values.items():
                settings[f"{section}.{key}"] = value
        training = self._params.training
        return Trackers(training.trackers, training.log_dir, training.prefix, settings, first_step)

    def _training_figures(self, progress: TrainingProgress, step: Step, interval: int) -> dict[str, float]:
        figures = {
            "train/loss": statistics.mean(progress.losses[-interval:]),
            "train/learning_rate": self._schedule.rate(progress.step),
            "train/tokens_per_second": progress.step * self._step_tokens / progress.seconds,
        }
        if step.gradient_norm is not None:
            figures["train/gradient_norm"] = step.gradient_norm
        return figures

    def _report_validation(self, trackers: "Trackers", step: int, loss: float) -> None:
        bits_per_byte = loss * self._bits_per_byte_per_nat
        log.info("Step %d: validation loss %.3f, %.3f bits per byte.", step, loss, bits_per_byte)
        trackers.log({"validation/loss": loss, "validation/bits_per_byte": bits_per_byte}, step)


class Trackers:
    """TensorBoard, and the other trackers that are named. `first_step` is where this process takes up the run."""

    def __init__(self, names: Sequence[str], folder: Path, run: str, settings: dict[str, Any], first_step: int) -> None:
        from accelerate import PartialState, tracking

        PartialState()  # the trackers ask this singleton which process they are in
        # With `purge_step`, TensorBoard hides what a stopped run logged after its last checkpoint.
        tensorboard = tracking.TensorBoardTracker(run, folder, purge_step=first_step)
        with storage.writing(folder):
            tensorboard.start()
        self._trackers = [tensorboard]
        constructors = {
            "mlflow": lambda: tracking.MLflowTracker(run, str(folder.resolve())),
            "wandb": lambda: tracking.WandBTracker(run, dir=str(folder)),
        }
        for name in names:
            try:
                tracker = constructors[name]()
                tracker.start()
                tracker.store_init_configuration(settings)
            except Exception as error:  # each client raises its own
                raise ConfigError(f"The {name} tracker did not start: {error}. Set it up, or leave it out.") from error
            self._trackers.append(tracker)

    def log(self, values: dict[str, float], step: int) -> None:
        for tracker in self._trackers:
            tracker.log(values, step=step)

    def finish(self) -> None:
        for tracker in self._trackers:
            tracker.finish()
