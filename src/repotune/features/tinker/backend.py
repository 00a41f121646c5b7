"""This backend trains on Tinker. No code leaves this machine until the user has agreed to what will be billed."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from repotune.core.config.sections import Runtime, TinkerSettings, TrainSettings
from repotune.core.model.config import why_unsupported
from repotune.core.model.folders import locate_tokenizer, model_fingerprint, read_hf_config, weight_bytes
from repotune.core.model.pretrained import PreparedBase
from repotune.core.model.untrained import stored_family
from repotune.core.progress import log
from repotune.core.prompt.families import MarkerKind, find_family
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.core.runs.bases import base_of
from repotune.core.runs.generation import UNMEASURED, GenerationRecord, Plan, RunGeneration
from repotune.core.train.budget import time_steps
from repotune.core.train.checkpoints import Checkpoints
from repotune.core.train.loop import Trainer
from repotune.errors import ConfigError, ModelError
from repotune.evaluate.scoring import MAX_TOKENS
from repotune.evaluate.systems import LocalSystems, Systems
from repotune.features.tinker.sampler import HostedSystems
from repotune.features.tinker.service import TinkerService
from repotune.features.tinker.trainer import TinkerTrainer, billed_tokens
from repotune.finetune.backend import Backend, Consent, TrainingJob, TrainingSession, check_third_party
from repotune.finetune.budget import sampled_batches
from repotune.finetune.packing import Pack
from repotune.finetune.stream import Stream

_UNSUPPORTED_SETTINGS = ("alpha", "dropout", "optimizer", "quantize", "gradient_checkpointing", "anchors_per_window")
_TIMED_BATCHES = 3
_LOW_LEARNING_RATE = 1e-4
_SCORED_SYSTEMS = 3
_REQUESTS_PER_HOLE = 3  # for an answer, perhaps again to heal it, and for the true middle's likelihood
_MERGING_COPIES = 2  # the export is written from the merged weights, and held beside them


@dataclass(frozen=True)
class TinkerBackend(Backend):
    settings: TinkerSettings
    train: TrainSettings
    runtime: Runtime
    consent: Consent
    needs_own_process: bool = False

    def check(self, base: str, adds_tokens: bool) -> None:
        check_third_party("tinker", self.train, _UNSUPPORTED_SETTINGS, self.runtime)
        if adds_tokens:
            raise ConfigError(
                "Edits need three new tokens, which Tinker cannot add. Leave --edits out, or choose local."
            )
        TinkerService(self.settings).context_of(self.service_name(base))  # a wrong key or model raises here

    def service_name(self, base: str) -> str:
        return self.settings.model or base

    def locate_base(self, name: str) -> tuple[Path, str]:
        """Locate only the tokenizer. The weights may never be needed here, so they are not downloaded yet."""
        folder = locate_tokenizer(name)
        Tokenizer.load(folder)  # so that a bad tokenizer is named before any work
        return folder, model_fingerprint(folder, weights=False)

    def why_remote(self, base: Path, resumed: GenerationRecord | None) -> str | None:
        if self.settings.merge is not None:
            return None if self.settings.merge else "`tinker.merge` is off"
        if resumed:
            return resumed.left_remote
        model_bytes = weight_bytes(base)
        memory_bytes = psutil.virtual_memory().total
        if model_bytes * _MERGING_COPIES > memory_bytes:
            return (
                f"its {model_bytes / 1e9:.0f} GB of weights are too much for this machine's "
                f"{memory_bytes / 1e9:.0f} GB of memory"
            )
        return why_unsupported(read_hf_config(base))

    def start(self, job: TrainingJob) -> "TinkerSession":
        return TinkerSession(self, job)

    @contextmanager
    def open_systems(self, generation: RunGeneration, holes: int | None) -> Iterator[Systems]:
        if not generation.record.left_remote:
            yield LocalSystems.of(generation, self.runtime)
            return
        with closing(TinkerService(self.settings)) as service:
            if holes:
                request_tokens = generation.plan.layout.context_tokens + MAX_TOKENS
                bill = f"at most {_SCORED_SYSTEMS * _REQUESTS_PER_HOLE * holes * request_tokens:,} tokens"
            else:
                bill = "its held-out conversations"
            self.consent(
                f"The verdict sends held-out code to Tinker's sampler ({service.address}), which bills {bill}."
            )
            yield HostedSystems(service, generation, self.service_name(generation.record.base))


class TinkerSession(TrainingSession):
    dtype = "the service's"
    where = "Tinker"
    bills_by_token = True
    can_boost = False

    def __init__(self, backend: TinkerBackend, job: TrainingJob) -> None:
        self._backend = backend
        self._generation = job.generation
        self._service = TinkerService(backend.settings)
        name = backend.service_name(job.generation.record.base)
        self.longest = min(job.longest, self._service.context_of(name) or job.longest)
        self.base = _hosted_base(job.generation, MarkerKind.FIM in job.markers)
        self._trainer = TinkerTrainer(self._service, name, backend.train, backend.runtime.seed, job.devices)

    @property
    def trainer(self) -> Trainer[Pack]:
        return self._trainer

    def time_steps(self, batches: Iterable[Sequence[Pack]], minutes: float) -> list[float]:
        timed = list(batches)[:_TIMED_BATCHES]
        tokens = sum(billed_tokens(batch) for batch in timed)
        self._ask(f"Timing a few steps for --minutes will be billed as {tokens:,} tokens.")
        return time_steps(self._trainer, timed, minutes)

    def approve(self, stream: Stream, plan: Plan, validation: Sequence[Pack]) -> None:
        progress = Checkpoints(self._generation.checkpoints).resume() if self._generation.record.plan else None
        remaining_steps = plan.steps - progress.step if progress else plan.steps
        batches, _ = sampled_batches(stream, plan.batch_tokens)
        step_tokens = [billed_tokens(batch) for batch in batches[: plan.steps]]
        training_tokens = round(sum(step_tokens) / len(step_tokens) * remaining_steps)

        steps_between_validations = math.ceil(plan.steps / self._backend.train.validations)
        num_validations = math.ceil(remaining_steps / steps_between_validations)
        if not progress:  # a new run validates before its first step too
            num_validations += 1

        if plan.learning_rate < _LOW_LEARNING_RATE:
            log.info(
                "--learning-rate stays at %g, as given, though Tinker's cookbook uses about 5e-4 for LoRA.",
                plan.learning_rate,
            )
        if remaining_steps:
            self._ask(
                f"{remaining_steps:,} steps will be billed as about {training_tokens:,} training tokens, and "
                f"validation as {num_validations * billed_tokens(validation):,} more."
            )

    def save_adapter(self, state: dict[str, Any]) -> None:
        generation = self._generation
        settings = self._backend.settings
        name = self._sampler_name()
        self._trainer.restore(state)
        # Otherwise the model lives on here, and the service's copy may expire.
        is_lasting = bool(settings.name or generation.record.left_remote)
        generation.update(sampler_path=self._trainer.save_for_sampler(name, is_lasting))
        expiry = "" if is_lasting else f" for {settings.keep_states_days:g} days; `tinker.name` keeps them"
        log.info("The sampler weights are at %s%s.", generation.record.sampler_path, expiry)
        self._trainer.download(name, generation.adapter, self.base.tokenizer, generation.record.base)

    def close(self) -> None:
        self._service.close()

    def _sampler_name(self) -> str:
        name = self._backend.settings.name
        if name is None:
            return re.sub(r"(?a)[^\w.-]", "-", self._generation.model_name)
        return name + UNMEASURED if self._generation.is_unmeasured else name

    def _ask(self, bill: str) -> None:
        notice = f"Your code will leave this machine for Tinker ({self._service.address}). {bill}"
        reason = self._generation.record.left_remote
        if reason:
            notice += f" The model will stay there, since {reason}: repotune cannot serve or export it."
        self._backend.consent(notice)


def _hosted_base(generation: RunGeneration, needs_fim: bool) -> PreparedBase:
    """Describe the base without loading it. Tinker trains no embeddings, so the base's own markers have to do."""
    folder = base_of(generation)
    name = generation.record.base
    tokenizer = Tokenizer.load(folder)
    family = find_family(tokenizer, name)
    if family is None:
        if needs_fim:
            raise ModelError(
                f"{name} has no FIM markers, and Tinker cannot add tokens. Choose a base that has, like Qwen3."
            )
        return PreparedBase(None, tokenizer, None, (), False)
    # The weights of a base that stays remote cannot be looked at, so its markers count as trained.
    native = bool(generation.record.left_remote) or stored_family(folder, name) is not None
    if needs_fim and not native:
        log.warning("The markers of %s were never trained, and Tinker cannot train their rows. Expect little.", name)
    return PreparedBase(None, tokenizer, family if needs_fim or native else None, (), native)
