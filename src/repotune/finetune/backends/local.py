"""The default backend: torch and PEFT on this machine's devices."""

import math
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from repotune.core.config.sections import Runtime, TrainSettings
from repotune.core.extras import require
from repotune.core.model.config import parse_config
from repotune.core.model.device import choose_dtype, dtype_name, free_memory, tune_cpu_memory
from repotune.core.model.folders import locate, model_fingerprint, read_hf_config
from repotune.core.model.pretrained import PreparedBase, load_pretrained, prepare_base
from repotune.core.progress import log
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.core.runs.bases import base_of
from repotune.core.runs.run import Plan, Run, RunRecord
from repotune.core.train.budget import time_steps
from repotune.core.train.devices import launched_count
from repotune.core.train.int8 import trains_in_int8
from repotune.core.train.loop import Trainer
from repotune.core.train.trainer import OptimizerOptions, TorchTrainer
from repotune.errors import ConfigError, ModelError
from repotune.evaluate.systems import LocalSystems, Systems
from repotune.finetune.backend import TrainingJob, TrainingSession
from repotune.finetune.batches import share_of
from repotune.finetune.budget import sampled_batches
from repotune.finetune.lora.adapter import Adapter
from repotune.finetune.lora.memory import Size, activation_bytes
from repotune.finetune.packing import Pack, cut_down, joined
from repotune.finetune.stream import Stream

_MEMORY_SHARE = 0.7


class LocalBackend:
    needs_own_process = False

    def __init__(self, train: TrainSettings, runtime: Runtime) -> None:
        self.train, self.runtime = train, runtime

    def check(self, base: str, adds_tokens: bool) -> None:
        if self.train.quantize:
            require("bitsandbytes", "qlora", "--quantize")
            several = self.runtime.devices > 1 or launched_count() > 1
            if several and self.runtime.strategy in ("fsdp", "deepspeed"):
                raise ConfigError("4-bit weights cannot be sharded. Choose --strategy ddp.")

    def locate_base(self, name: str) -> tuple[Path, str]:
        mend = "Choose a base with --base: a model folder, or a hub name like HuggingFaceTB/SmolLM2-135M."
        folder = locate(name, mend)
        Tokenizer.load(folder)
        if read_hf_config(folder).get("quantization_config"):
            raise ModelError(
                f"{name} is quantised already, and an adapter can only be merged into float weights. Name the float "
                "model that it was made from, and add --quantize 4bit."
            )
        return folder, model_fingerprint(folder)

    def why_remote(self, base: Path, resumed: RunRecord | None) -> str | None:
        return None

    def start(self, job: TrainingJob) -> "LocalSession":
        train, device, folder = self.train, job.devices.device, base_of(job.run)
        tune_cpu_memory()
        # Stages take gradients behind FSDP's back. They also change the order in which gradients arrive, and DeepSpeed
        # adds them up by that order, so a process with stages and one without would mix up their parameters.
        staged = job.devices.strategy not in ("fsdp", "deepspeed")
        config, dtype = parse_config(read_hf_config(folder)), choose_dtype(device, self.runtime.dtype)
        int8 = staged and not train.quantize and trains_in_int8(config, device, self.runtime.dtype)
        loaded_as = "auto" if int8 else dtype  # as stored, since most of it is about to be quantised
        load = partial(load_pretrained, four_bit_on=device if train.quantize else None)
        base = prepare_base(folder, loaded_as, job.run.record.base, job.taught, job.markers, load)
        adapter = Adapter(base, train, self.runtime.seed, staged, int8)
        if job.devices.strategy == "fsdp" and adapter.config is None:
            raise ConfigError("The fsdp strategy needs a Llama, Qwen2 or Qwen3. Choose ddp.")
        return LocalSession(job, base, adapter, train, "int8" if int8 else dtype_name(dtype))

    def open_systems(self, run: Run, holes: int | None) -> AbstractContextManager[Systems]:
        return nullcontext(LocalSystems.of(run, self.runtime))


class LocalSession(TrainingSession):
    bills_by_token = False

    def __init__(
        self, job: TrainingJob, base: PreparedBase, adapter: Adapter, train: TrainSettings, dtype: str
    ) -> None:
        self._job, self._adapter, self._checkpointing = job, adapter, train.gradient_checkpointing
        self.base, self.longest, self.dtype, devices = base, job.longest, dtype, job.devices
        # Several processes must take equally many pieces, and only the tree computes a pack as a whole.
        self._joined_tokens = job.longest if devices.count == 1 and adapter.config else 0
        self._most_tokens, self._latest = math.inf, list[Pack]()
        options = OptimizerOptions(train.optimizer, train.weight_decay, train.clip)
        self._trainer = TorchTrainer[Pack](adapter, options, devices, self._regroup, self._shrink)
        place = f"{devices.count} × {devices.device.type}" if devices.count > 1 else devices.device
        self.where = f"{place} in {dtype} over 4-bit weights" if train.quantize else f"{place} in {dtype}"

    @property
    def trainer(self) -> Trainer[Pack]:
        return self._trainer

    def time_steps(self, batches: Iterable[Sequence[Pack]], minutes: float) -> list[float]:
        return time_steps(self._trainer, (share_of(batch, self._job.devices) for batch in batches), minutes)

    def make_room(self, stream: Stream, plan: Plan) -> None:
        wanted = self._short_of_memory(stream, plan) if self._checkpointing is None else self._checkpointing
        if any(self._job.devices.total(wanted)):
            self._use_checkpointing()

    def save_adapter(self, state: dict[str, Any]) -> None:
        self._adapter.save(state["weights"], self._job.run.adapter, self._job.run.record.base)

    def _regroup(self, packs: Sequence[Pack]) -> list[Pack]:
        self._latest = joined(cut_down(packs, self._most_tokens), int(min(self._joined_tokens, self._most_tokens)))
        return self._latest

    def _shrink(self) -> bool:
        """The step stays the same, and is computed in smaller parts."""
        largest = max(self._latest, key=lambda piece: len(piece.ids))
        if len(largest.examples) > 1:
            self._most_tokens = len(largest.ids) // 2
            log.warning("Memory ran out, so steps now go in parts of up to %d tokens.", self._most_tokens)
        elif self._checkpointing is None and not self._adapter.checkpointing:
            self._use_checkpointing()
        else:
            return False
        return True

    def _use_checkpointing(self) -> None:
        log.info("Gradient checkpointing is on: steps take longer and need less memory.")
        self._adapter.use_checkpointing()

    def _short_of_memory(self, stream: Stream, plan: Plan) -> bool:
        adapter, batches = self._adapter, sampled_batches(stream, plan.batch_tokens)[0]
        hf_config = adapter.model.config.get_text_config()
        intermediate = getattr(hf_config, "intermediate_size", None) or 4 * hf_config.hidden_size
        size = Size(0, hf_config.num_hidden_layers, hf_config.hidden_size, intermediate)
        tokens = max(adapter.tokens_held(pack) for batch in batches for pack in self._trainer.regroup(batch))
        if stream.tally():  # a dataset's longest row may come at any time
            tokens = max(tokens, self.longest)
        needed = activation_bytes(size, tokens, adapter.dtype.itemsize, False)
        return needed > _MEMORY_SHARE * free_memory(self._job.devices.device)
