"""Logging a run's figures to TensorBoard, MLflow or Weights & Biases, through Accelerate's trackers."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from repotune.core import storage
from repotune.core.extras import require
from repotune.errors import ConfigError


def check_trackers(names: Sequence[str]) -> None:
    for name in names:
        require(name, "tracking", "`training.trackers`")


class Trackers:
    """TensorBoard, and those that are named. `first_step` is where this process takes up the run."""

    def __init__(self, names: Sequence[str], folder: Path, run: str, settings: dict[str, Any], first_step: int) -> None:
        from accelerate import PartialState, tracking

        PartialState()  # the trackers ask it which process they are in
        # TensorBoard hides what a stopped run logged after its last checkpoint.
        self._trackers = [tracking.TensorBoardTracker(run, folder, purge_step=first_step)]
        with storage.writing(folder):
            self._trackers[0].start()
        others = {
            "mlflow": lambda: tracking.MLflowTracker(run, str(folder.resolve())),
            "wandb": lambda: tracking.WandBTracker(run, dir=str(folder)),
        }
        for name in names:
            try:
                self._trackers.append(others[name]())
                self._trackers[-1].start()
                self._trackers[-1].store_init_configuration(settings)
            except Exception as error:  # each client raises its own
                raise ConfigError(f"The {name} tracker did not start: {error}. Set it up, or leave it out.") from error

    def log(self, values: dict[str, float], step: int) -> None:
        for tracker in self._trackers:
            tracker.log(values, step=step)

    def finish(self) -> None:
        for tracker in self._trackers:
            tracker.finish()
