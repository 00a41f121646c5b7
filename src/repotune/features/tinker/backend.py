"""Tinker as a `Backend`. No code leaves this machine until the user has agreed to what will be billed."""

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
from repotune.core.model.pretrained import PreparedBase, stored_family
from repotune.core.progress import log
from repotune.core.prompt.families import MarkerKind, find_family
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.core.runs.bases import base_of
from repotune.core.runs.run import UNMEASURED, Plan, Run, RunRecord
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

_LACKS = ("alpha", "dropout", "optimizer", "quantize", "gradient_checkpointing")
_TIMED_BATCHES = 3
_LOW_RATE = 1e-4
_MERGING_COPIES = 2  # the export is written from the merged weights, and held beside them


@dataclass(frozen=True)
class TinkerBackend(Backend):
    settings: TinkerSettings
    train: TrainSettings
    runtime: Runtime
    consent: Consent
    needs_own_process: bool = False

    def check(self, base: str, adds_tokens: bool) -> None:
        check_third_party("tinker", self.train, _LACKS, self.runtime)
        if adds_tokens:
            raise ConfigError(
                "Edits need three new tokens, which Tinker cannot add. Leave --edits out, or choose local."
            )
        TinkerService(self.settings).context_of(self.service_name(base))

    def service_name(self, base: str) -> str:
        return self.settings.model or base

    def locate_base(self, name: str) -> tuple[Path, str]:
        """The weights may never be needed here, so they are not downloaded yet."""
        folder = locate_tokenizer(name)
        Tokenizer.load(folder)
        return folder, model_fingerprint(folder, weights=False)

    def why_remote(self, base: Path, resumed: RunRecord | None) -> str | None:
        if self.settings.merge is not None:
            return None if self.settings.merge else "`tinker.merge` is off"
        if resumed:
            return resumed.left_remote
        size, memory = weight_bytes(base), psutil.virtual_memory().total
        if size * _MERGING_COPIES > memory:
            return f"its {size / 1e9:.0f} GB of weights are too much for this machine's {memory / 1e9:.0f} GB of memory"
        return why_unsupported(read_hf_config(base))

    def start(self, job: TrainingJob) -> "TinkerSession":
        return TinkerSession(self, job)

    @contextmanager
    def open_systems(self, run: Run, holes: int | None) -> Iterator[Systems]:
        if not run.record.left_remote:
            yield LocalSystems.of(run, self.runtime)
            return
        with closing(TinkerService(self.settings)) as service:
            # Three systems, each asked for an answer, perhaps again to heal it, and for the true middle's likelihood.
            most = 3 * 3 * (holes or 0) * (run.plan.layout.context_tokens + MAX_TOKENS)
            bill = f"at most {most:,} tokens" if holes else "its held-out conversations"
            self.consent(
                f"The verdict sends held-out code to Tinker's sampler ({service.address}), which bills {bill}."
            )
            yield HostedSystems(service, run, self.service_name(run.record.base))


class TinkerSession(TrainingSession):
    dtype, where, bills_by_token = "the service's", "Tinker", True

    def __init__(self, backend: TinkerBackend, job: TrainingJob) -> None:
        self._backend, self._run, self._service = backend, job.run, TinkerService(backend.settings)
        name = backend.service_name(job.run.record.base)
        self.longest = min(job.longest, self._service.context_of(name) or job.longest)
        self.base = _hosted_base(job.run, MarkerKind.FIM in job.markers)
        self._trainer = TinkerTrainer(self._service, name, backend.train, backend.runtime.seed, job.devices)

    @property
    def trainer(self) -> Trainer[Pack]:
        return self._trainer

    def time_steps(self, batches: Iterable[Sequence[Pack]], minutes: float) -> list[float]:
        timed = list(batches)[:_TIMED_BATCHES]
        self._ask(f"Timing a few steps for --minutes will be billed as {sum(map(billed_tokens, timed)):,} tokens.")
        return time_steps(self._trainer, timed, minutes)

    def approve(self, stream: Stream, plan: Plan, validation: Sequence[Pack]) -> None:
        progress = Checkpoints(self._run.checkpoints).resume()
        steps = plan.steps - (progress.step if progress else 0)
        sampled = sampled_batches(stream, plan.batch_tokens)[0][: plan.steps]
        training = round(sum(map(billed_tokens, sampled)) / len(sampled) * steps)
        rounds = math.ceil(steps / math.ceil(plan.steps / self._backend.train.validations)) + (0 if progress else 1)
        if plan.learning_rate < _LOW_RATE:
            said = "--learning-rate stays at %g, as given, though Tinker's cookbook uses about 5e-4 for LoRA."
            log.info(said, plan.learning_rate)
        if steps:
            self._ask(
                f"{steps:,} steps will be billed as about {training:,} training tokens, and validation as "
                f"{rounds * billed_tokens(validation):,} more."
            )

    def save_adapter(self, state: dict[str, Any]) -> None:
        run, name = self._run, self._backend.settings.name
        if name is None:
            name = re.sub(r"(?a)[^\w.-]", "-", run.name)
        elif run.record.unmeasured:
            name += UNMEASURED
        self._trainer.restore(state)
        lasting = bool(self._backend.settings.name or run.record.left_remote)  # or else the model lives on here
        run.update(sampler_path=self._trainer.save_for_sampler(name, lasting))
        kept = "" if lasting else f" for {self._backend.settings.keep_states_days:g} days; `tinker.name` keeps them"
        log.info("The sampler weights are at %s%s.", run.record.sampler_path, kept)
        self._trainer.download(name, run.adapter, self.base.tokenizer, run.record.base)

    def close(self) -> None:
        self._service.close()

    def _ask(self, bill: str) -> None:
        notice = f"Your code will leave this machine for Tinker ({self._service.address}). {bill}"
        if reason := self._run.record.left_remote:
            notice += f" The model will stay there, since {reason}: repotune cannot serve or export it."
        self._backend.consent(notice)


def _hosted_base(run: Run, fills: bool) -> PreparedBase:
    """Tinker trains no embeddings, so the base's own markers have to do."""
    folder, name = base_of(run), run.record.base
    tokenizer = Tokenizer.load(folder)
    family = find_family(tokenizer, name)
    native = family is not None and (bool(run.record.left_remote) or stored_family(folder, name) is not None)
    if fills and family is None:
        raise ModelError(
            f"{name} has no FIM markers, and Tinker cannot add tokens. Choose a base that has, like Qwen3."
        )
    if fills and not native:
        log.warning("The markers of %s were never trained, and Tinker cannot train their rows. Expect little.", name)
    return PreparedBase(None, tokenizer, family if fills or native else None, (), native)
