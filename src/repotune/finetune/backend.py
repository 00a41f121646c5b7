"""The `Backend` protocol: who computes the steps of `fit`, and where the tuned model can then be asked."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from repotune.core.config.sections import Runtime, TrainSettings
from repotune.core.extras import require
from repotune.core.model.pretrained import PreparedBase
from repotune.core.prompt.families import MarkerKind
from repotune.core.runs.run import Plan, Run, RunRecord
from repotune.core.train.devices import Devices, launched_count
from repotune.core.train.loop import Trainer
from repotune.errors import ConfigError
from repotune.evaluate.systems import Systems
from repotune.finetune.packing import Pack
from repotune.finetune.stream import Stream

Consent = Callable[[str], None]
"""Is told what will be sent and billed. It raises unless the user agrees."""


def refuse(notice: str) -> None:
    raise ConfigError(f"{notice} Nothing more is sent without your yes: add --yes, or from Python yes=True.")


@dataclass(frozen=True)
class TrainingJob:
    run: Run
    markers: MarkerKind
    """Those that the base must have."""
    taught: Sequence[int] | None
    """The markers whose rows are trained, if a plan has settled that already."""
    longest: int
    """The most tokens in an example."""
    devices: Devices


class TrainingSession(Protocol):
    """A backend with the base loaded, for one job."""

    base: PreparedBase
    longest: int
    """The job's, or less."""
    dtype: str
    where: str
    bills_by_token: bool
    """The user then agrees to a number of steps, which the clock must not change."""

    @property
    def trainer(self) -> Trainer[Pack]: ...

    def time_steps(self, batches: Iterable[Sequence[Pack]], minutes: float) -> list[float]: ...

    def make_room(self, stream: Stream, plan: Plan) -> None:
        """Before any step: see to it that the stream's batches fit in memory."""
        return None

    def approve(self, stream: Stream, plan: Plan, validation: Sequence[Pack]) -> None:
        """Before training: get the user's yes, if one is needed."""
        return None

    def save_adapter(self, state: dict[str, Any]) -> None:
        """Write the run's PEFT adapter from a checkpoint's state."""

    def close(self) -> None:
        """Also after a failure."""
        return None


class Backend(Protocol):
    needs_own_process: bool

    def check(self, base: str, adds_tokens: bool) -> None:
        """Before any work: the packages, the device, and settings that it could not honour."""

    def locate_base(self, name: str) -> tuple[Path, str]:
        """A folder with as much of the base as it needs here, and a fingerprint of that."""

    def why_remote(self, base: Path, resumed: RunRecord | None) -> str | None:
        """Why the tuned model will not be merged on this machine, if it will not."""

    def start(self, job: TrainingJob) -> TrainingSession: ...

    def open_systems(self, run: Run, holes: int | None) -> AbstractContextManager[Systems]:
        """The tuned model and its base, to be scored on so many holes, or else on conversations."""


def check_third_party(name: str, train: TrainSettings, lacks: Iterable[str], runtime: Runtime) -> None:
    """For a backend that comes as the extra `name`, runs in one process and `lacks` some keys of `train`."""
    require(name, name, f"The {name} backend")
    if runtime.devices > 1 or launched_count() > 1:
        raise ConfigError(f"The {name} backend runs in one process. Leave --devices out, or choose local.")
    for key in lacks:
        if getattr(train, key) != getattr(TrainSettings(), key):
            raise ConfigError(f"The {name} backend has no `train.{key}`. Leave it out, or choose --backend local.")
