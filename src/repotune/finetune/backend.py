"""The `Backend` protocol says who computes the steps of `fit`, and where the tuned model can then be asked."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from repotune.core.config.sections import Runtime, TrainSettings
from repotune.core.extras import require
from repotune.core.model.pretrained import PreparedBase
from repotune.core.prompt.families import MarkerKind
from repotune.core.runs.generation import GenerationRecord, Plan, RunGeneration
from repotune.core.train.devices import Devices, launched_count
from repotune.core.train.loop import Trainer
from repotune.errors import ConfigError
from repotune.evaluate.systems import Systems
from repotune.finetune.packing import Pack
from repotune.finetune.stream import Stream

Consent = Callable[[str], None]
"""A function that receives a notice of what will be sent and billed, and raises unless the user agrees."""


def refuse(notice: str) -> None:
    raise ConfigError(f"{notice} Nothing more is sent without your yes: add --yes, or from Python yes=True.")


@dataclass(frozen=True)
class TrainingJob:
    generation: RunGeneration
    markers: MarkerKind
    """The kinds of marker tokens that the base must have."""
    taught: Sequence[int] | None
    """The marker tokens whose embedding rows are trained, or None if no plan has settled that yet."""
    longest: int
    """The most tokens that an example may have."""
    devices: Devices


class TrainingSession(Protocol):
    """A session is a backend that has loaded the base for one job."""

    base: PreparedBase
    longest: int
    """The most tokens that an example may have here. A backend may allow fewer than the job asked for."""
    dtype: str
    where: str
    """The place and the precision of training, in words for the log."""
    bills_by_token: bool
    """True if tokens cost money. The user then agrees to a number of steps, which the clock must not change."""
    can_boost: bool
    """True if the adapter can be trained stronger than it is served, without which passages would make it forget."""

    @property
    def trainer(self) -> Trainer[Pack]: ...

    def time_steps(self, batches: Iterable[Sequence[Pack]], minutes: float) -> list[float]: ...

    def make_room(self, stream: Stream, plan: Plan) -> None:
        """Make sure, before any step, that the stream's batches fit in memory."""
        return None

    def approve(self, stream: Stream, plan: Plan, validation: Sequence[Pack]) -> None:
        """Get the user's consent before training, if this backend needs it."""
        return None

    def save_adapter(self, state: dict[str, Any]) -> None:
        """Write the run's PEFT adapter from a checkpoint's state."""

    def close(self) -> None:
        """Release what the session holds. This is called after a failure too."""
        return None


class Backend(Protocol):
    needs_own_process: bool

    def check(self, base: str, adds_tokens: bool) -> None:
        """Raise, before any work, if a package or the device is missing, or a setting cannot be honoured."""

    def locate_base(self, name: str) -> tuple[Path, str]:
        """Return a folder with those of the base's files that this backend needs, and their fingerprint."""

    def why_remote(self, base: Path, resumed: GenerationRecord | None) -> str | None:
        """Return why the tuned model will not be merged on this machine, or None if it will be."""

    def start(self, job: TrainingJob) -> TrainingSession: ...

    def open_systems(self, generation: RunGeneration, holes: int | None) -> AbstractContextManager[Systems]:
        """Open the tuned model and its base, to be scored on this many holes, or on conversations if None."""


def check_third_party(name: str, train: TrainSettings, lacks: Iterable[str], runtime: Runtime) -> None:
    """Check that the extra `name` is installed, that one process runs, and that no key in `lacks` has been set."""
    require(name, name, f"The {name} backend")
    if runtime.devices > 1 or launched_count() > 1:
        raise ConfigError(f"The {name} backend runs in one process. Leave --devices out, or choose local.")
    defaults = TrainSettings()
    for key in lacks:
        if getattr(train, key) != getattr(defaults, key):
            raise ConfigError(f"The {name} backend has no `train.{key}`. Leave it out, or choose --backend local.")
