"""Who computes the steps of `fit`: torch or Unsloth on this machine, or Tinker's service."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, Protocol

from repotune.app.start import base_of
from repotune.core.config.settings import Settings, TrainSettings
from repotune.core.extras import require
from repotune.core.model.config import parse_config
from repotune.core.model.device import choose_device, choose_dtype, dtype_name, free_memory, tune_cpu_memory
from repotune.core.model.folders import read_hf_config
from repotune.core.model.pretrained import PreparedBase, load_pretrained, prepare_base, stored_family
from repotune.core.progress import log
from repotune.core.prompt.families import find_family
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.core.runs.run import UNMEASURED, Plan, Run
from repotune.core.train.budget import sampled_batches, time_steps
from repotune.core.train.checkpoints import Checkpoints
from repotune.core.train.devices import Devices, launched_count
from repotune.core.train.loop import Trainer
from repotune.core.train.trainer import OptimizerOptions, TorchTrainer
from repotune.errors import ConfigError, ModelError
from repotune.features.tinker import service as tinker_service
from repotune.features.tinker.trainer import TinkerTrainer, billed_tokens
from repotune.finetune.backends import unsloth as unsloth_adapter
from repotune.finetune.batches import share_of
from repotune.finetune.lora.adapter import Adapter
from repotune.finetune.lora.frozen import trains_in_int8
from repotune.finetune.lora.memory import Size, activation_bytes
from repotune.finetune.packing import Pack, joined
from repotune.finetune.stream import Stream

Consent = Callable[[str], None]
"""Is told what will be sent and billed. It raises unless the user agrees."""

_MEMORY_SHARE = 0.7
_TIMED_BATCHES = 3


def refuse(notice: str) -> None:
    raise ConfigError(f"{notice} Nothing more is sent without your yes: add --yes, or from Python yes=True.")


def check_backend(settings: Settings) -> None:
    """Before any work: the packages, the device, and settings that the backend could not honour."""
    backend, train, usual = settings.backend, settings.train, TrainSettings()
    several = settings.devices > 1 or launched_count() > 1
    if backend != "local":
        require(backend, backend, f"The {backend} backend")
        if several:
            raise ConfigError(f"The {backend} backend runs in one process. Leave --devices out, or choose local.")
    if backend == "unsloth" and settings.device != "cpu" and choose_device(settings.device).type != "cuda":
        raise ConfigError("Unsloth needs a CUDA GPU. Choose --backend local, or --device cpu for its slow fallback.")
    fixed = {
        "tinker": ("alpha", "dropout", "optimizer", "quantize", "gradient_checkpointing"),
        "unsloth": ("train_head",),
    }
    for name in fixed.get(backend, ()):
        if getattr(train, name) != getattr(usual, name):
            raise ConfigError(f"The {backend} backend has no `train.{name}`. Leave it out, or choose --backend local.")
    if backend == "tinker" and settings.edits.learn:
        raise ConfigError("Edits need three new tokens, which Tinker cannot add. Leave --edits out, or choose local.")
    if train.quantize:
        require("bitsandbytes", "qlora", "--quantize")
        if several and settings.strategy in ("fsdp", "deepspeed"):
            raise ConfigError("4-bit weights cannot be sharded. Choose --strategy ddp.")


class Backend(Protocol):
    base: PreparedBase
    longest: int
    """The most tokens in an example."""
    dtype: str
    where: str

    @property
    def trainer(self) -> Trainer[Pack]: ...

    def make_room(self, stream: Stream, plan: Plan) -> None: ...

    def time_steps(self, batches: Iterable[Sequence[Pack]], budget_seconds: float) -> list[float]: ...

    def approve(self, stream: Stream, plan: Plan, validation: Sequence[Pack]) -> None: ...

    def save(self, state: dict[str, Any]) -> None:
        """Write the run's PEFT adapter from a checkpoint's state."""

    def close(self) -> None: ...


def open_backend(
    run: Run, fills: bool, longest: int, devices: Devices, consent: Consent, taught: Sequence[int] | None
) -> Backend:
    """`fills` says that there are holes to learn, and so that the base needs markers. `taught` is from a plan."""
    if run.record.settings.backend == "tinker":
        return TinkerBackend(run, fills, longest, devices, consent)
    return TorchBackend(run, fills, longest, devices, taught)


class TorchBackend:
    def __init__(self, run: Run, fills: bool, longest: int, devices: Devices, taught: Sequence[int] | None) -> None:
        settings, train, device = run.record.settings, run.record.settings.train, devices.device
        self._run, self._devices, self.longest = run, devices, longest
        tune_cpu_memory()
        dtype, unsloth = choose_dtype(device, settings.dtype), settings.backend == "unsloth"
        load = partial(load_pretrained, four_bit_on=device if train.quantize else None)
        if unsloth:
            load = partial(unsloth_adapter.load, longest=longest, four_bit=bool(train.quantize), device=device)
        # Stages take gradients behind FSDP's back. They also change the order in which gradients arrive, and DeepSpeed
        # adds them up by that order, so a process with stages and one without would mix up their parameters.
        staged, folder = devices.strategy not in ("fsdp", "deepspeed"), base_of(run)
        plain = staged and not unsloth and not train.quantize
        int8 = plain and trains_in_int8(parse_config(read_hf_config(folder)), device, settings.dtype)
        loaded_as = "auto" if int8 else dtype  # as stored, since most of it is about to be quantised
        self.base = prepare_base(folder, loaded_as, run.record.base, taught, fills, load, settings.edits.learn)
        adapter = unsloth_adapter.UnslothAdapter if unsloth else Adapter
        self._adapter = adapter(self.base, train, settings.seed, staged, int8)
        if devices.strategy == "fsdp" and self._adapter.config is None:
            raise ConfigError("The fsdp strategy needs a Llama, Qwen2 or Qwen3. Choose ddp.")
        optimizing = OptimizerOptions(train.optimizer, train.weight_decay, train.clip)
        # Several processes must take equally many pieces, and only the tree computes a pack as a whole.
        most = longest if devices.count == 1 and self._adapter.config else 0
        self.trainer = TorchTrainer[Pack](self._adapter, optimizing, devices, partial(joined, most=most))
        self.dtype = "int8" if int8 else dtype_name(dtype)
        place = f"{devices.count} × {device.type}" if devices.count > 1 else device
        self.where = (
            f"{place} in {self.dtype}" + " over 4-bit weights" * bool(train.quantize) + ", by Unsloth" * unsloth
        )

    def make_room(self, stream: Stream, plan: Plan) -> None:
        if self._run.record.settings.backend == "unsloth":  # it has checkpointing of its own
            return
        wanted = self._run.record.settings.train.gradient_checkpointing
        if any(self._devices.total(self._short_of_memory(stream, plan) if wanted is None else wanted)):
            log.info("Gradient checkpointing is on: steps take longer and need less memory.")
            self._adapter.use_checkpointing()

    def time_steps(self, batches: Iterable[Sequence[Pack]], budget_seconds: float) -> list[float]:
        return time_steps(self.trainer, (share_of(batch, self._devices) for batch in batches), budget_seconds)

    def approve(self, stream: Stream, plan: Plan, validation: Sequence[Pack]) -> None:
        pass

    def save(self, state: dict[str, Any]) -> None:
        self._adapter.save(state["weights"], self._run.adapter, self._run.record.base)

    def close(self) -> None:
        pass

    def _short_of_memory(self, stream: Stream, plan: Plan) -> bool:
        adapter, device = self._adapter, self._devices.device
        hf_config = adapter.model.config.get_text_config()
        packs = [
            pack for batch in sampled_batches(stream, plan.batch_tokens)[0] for pack in self.trainer.regroup(batch)
        ]
        intermediate = getattr(hf_config, "intermediate_size", None) or 4 * hf_config.hidden_size
        size = Size(0, hf_config.num_hidden_layers, hf_config.hidden_size, intermediate)
        tokens = max(map(adapter.tokens_held, packs))
        if stream.tally:  # a dataset's longest row may come at any time
            tokens = max(tokens, self.longest)
        return activation_bytes(size, tokens, adapter.dtype.itemsize, False) > _MEMORY_SHARE * free_memory(device)


class TinkerBackend:
    dtype, where = "the service's", "Tinker"

    def __init__(self, run: Run, fills: bool, longest: int, devices: Devices, consent: Consent) -> None:
        settings, name = run.record.settings, service_name(run.record.settings, run.record.base)
        self._run, self._consent, self._service = run, consent, tinker_service.TinkerService(settings.tinker)
        self.longest = min(longest, self._service.context_of(name) or longest)
        self.base = _tinker_base(run, fills)
        self.trainer = TinkerTrainer(self._service, name, settings, devices)

    def make_room(self, stream: Stream, plan: Plan) -> None:
        pass

    def time_steps(self, batches: Iterable[Sequence[Pack]], budget_seconds: float) -> list[float]:
        timed = list(batches)[:_TIMED_BATCHES]
        self._ask(f"Timing a few steps for --minutes will be billed as {sum(map(billed_tokens, timed)):,} tokens.")
        return time_steps(self.trainer, timed, budget_seconds)

    def approve(self, stream: Stream, plan: Plan, validation: Sequence[Pack]) -> None:
        history, settings = Checkpoints(self._run.checkpoints).resume(), self._run.record.settings
        steps = plan.steps - (history.step if history else 0)
        sampled = sampled_batches(stream, plan.batch_tokens)[0][: plan.steps]
        training = round(sum(map(billed_tokens, sampled)) / len(sampled) * steps)
        rounds = math.ceil(steps / math.ceil(plan.steps / settings.train.validations)) + (history is None)
        if steps:
            self._ask(
                f"{steps:,} steps will be billed as about {training:,} training tokens, and validation as "
                f"{rounds * billed_tokens(validation):,} more."
            )

    def save(self, state: dict[str, Any]) -> None:
        run = self._run
        chosen = run.record.settings.tinker.name
        name = chosen + UNMEASURED * run.record.unmeasured if chosen else re.sub(r"(?a)[^\w.-]", "-", run.name)
        self.trainer.restore(state)
        run.update(sampler_path=self.trainer.save_for_sampler(name))
        log.info("The sampler weights are at %s.", run.record.sampler_path)
        self.trainer.download(name, run.adapter, self.base.tokenizer, run.record.base)

    def close(self) -> None:
        self._service.close()

    def _ask(self, bill: str) -> None:
        self._consent(f"Your code will leave this machine for Tinker ({self._service.address}). {bill}")


def service_name(settings: Settings, base: str) -> str:
    return settings.tinker.model or base


def _tinker_base(run: Run, fills: bool) -> PreparedBase:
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
