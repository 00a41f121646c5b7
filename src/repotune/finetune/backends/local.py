"""The default backend trains with torch and PEFT on this machine's devices."""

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
from repotune.core.runs.bases import CHOOSE_A_BASE, base_of
from repotune.core.runs.generation import GenerationRecord, Plan, RunGeneration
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

_MEMORY_SHARE = 0.7  # of the free memory, which activations may take without gradient checkpointing
_SHARDING_STRATEGIES = ("fsdp", "deepspeed")


class LocalBackend:
    needs_own_process = False

    def __init__(self, train: TrainSettings, runtime: Runtime) -> None:
        self.train = train
        self.runtime = runtime

    def check(self, base: str, adds_tokens: bool) -> None:
        if self.train.quantize:
            require("bitsandbytes", "qlora", "--quantize")
            has_several_processes = self.runtime.devices > 1 or launched_count() > 1
            if has_several_processes and self.runtime.strategy in _SHARDING_STRATEGIES:
                raise ConfigError("4-bit weights cannot be sharded. Choose --strategy ddp.")

    def locate_base(self, name: str) -> tuple[Path, str]:
        folder = locate(name, CHOOSE_A_BASE)
        Tokenizer.load(folder)  # so that a bad tokenizer is named before any work
        if read_hf_config(folder).get("quantization_config"):
            raise ModelError(
                f"{name} is quantised already, and an adapter can only be merged into float weights. Name the float "
                "model that it was made from, and add --quantize 4bit."
            )
        return folder, model_fingerprint(folder)

    def why_remote(self, base: Path, resumed: GenerationRecord | None) -> str | None:
        return None

    def start(self, job: TrainingJob) -> "LocalSession":
        train = self.train
        device = job.devices.device
        folder = base_of(job.generation)
        tune_cpu_memory()
        # Stages take gradients behind FSDP's back. They also change the order in which gradients arrive, and DeepSpeed
        # adds them up by that order, so a process with stages and one without would mix up their parameters.
        staged = job.devices.strategy not in _SHARDING_STRATEGIES
        config = parse_config(read_hf_config(folder))
        dtype = choose_dtype(device, self.runtime.dtype)
        int8 = staged and not train.quantize and trains_in_int8(config, device, self.runtime.dtype)
        loaded_as = "auto" if int8 else dtype  # as stored, since most weights are about to be quantised
        load = partial(load_pretrained, four_bit_on=device if train.quantize else None)
        base = prepare_base(folder, loaded_as, job.generation.record.base, job.taught, job.markers, load)
        adapter = Adapter(base, train, self.runtime.seed, staged, int8)
        if job.devices.strategy == "fsdp" and adapter.config is None:
            raise ConfigError("The fsdp strategy needs a Llama, Qwen2 or Qwen3. Choose ddp.")
        return LocalSession(job, base, adapter, train, "int8" if int8 else dtype_name(dtype))

    def open_systems(self, generation: RunGeneration, holes: int | None) -> AbstractContextManager[Systems]:
        return nullcontext(LocalSystems.of(generation, self.runtime))


class LocalSession(TrainingSession):
    bills_by_token = False
    can_boost = True

    def __init__(
        self, job: TrainingJob, base: PreparedBase, adapter: Adapter, train: TrainSettings, dtype: str
    ) -> None:
        devices = job.devices
        self.base = base
        self.longest = job.longest
        self.dtype = dtype
        place = f"{devices.count} × {devices.device.type}" if devices.count > 1 else devices.device
        self.where = f"{place} in {dtype}"
        if train.quantize:
            self.where += " over 4-bit weights"

        self._job = job
        self._adapter = adapter
        self._asked_checkpointing = train.gradient_checkpointing  # None leaves the choice to this session
        # Several processes must take equally many pieces, and only the tree computes a pack as a whole.
        self._joined_tokens = job.longest if devices.count == 1 and adapter.config else 0
        self._most_piece_tokens = math.inf
        self._latest_pieces: list[Pack] = []
        options = OptimizerOptions(train.optimizer, train.weight_decay, train.clip)
        self._trainer = TorchTrainer[Pack](adapter, options, devices, self._regroup, self._shrink)

    @property
    def trainer(self) -> Trainer[Pack]:
        return self._trainer

    def time_steps(self, batches: Iterable[Sequence[Pack]], minutes: float) -> list[float]:
        own_shares = (share_of(batch, self._job.devices) for batch in batches)
        return time_steps(self._trainer, own_shares, minutes)

    def make_room(self, stream: Stream, plan: Plan) -> None:
        wants_checkpointing = self._asked_checkpointing
        if wants_checkpointing is None:
            wants_checkpointing = self._is_short_of_memory(stream, plan)
        if any(self._job.devices.total(wants_checkpointing)):  # if one process needs it, all use it
            self._use_checkpointing()

    def save_adapter(self, state: dict[str, Any]) -> None:
        generation = self._job.generation
        self._adapter.save(state["weights"], generation.adapter, generation.record.base)

    def _regroup(self, packs: Sequence[Pack]) -> list[Pack]:
        """Return a step's packs as the pieces that are computed one at a time."""
        small_enough = cut_down(packs, self._most_piece_tokens)
        joined_tokens = int(min(self._joined_tokens, self._most_piece_tokens))
        self._latest_pieces = joined(small_enough, joined_tokens)
        return self._latest_pieces

    def _shrink(self) -> bool:
        """Make the same step need less memory, after memory has run out. Return False if no way is left."""
        largest = max(self._latest_pieces, key=lambda piece: len(piece.ids))
        if len(largest.examples) > 1:
            self._most_piece_tokens = len(largest.ids) // 2
            log.warning("Memory ran out, so steps now go in parts of up to %d tokens.", self._most_piece_tokens)
            return True
        if self._asked_checkpointing is None and not self._adapter.checkpointing:
            self._use_checkpointing()
            return True
        return False

    def _use_checkpointing(self) -> None:
        log.info("Gradient checkpointing is on: steps take longer and need less memory.")
        self._adapter.use_checkpointing()

    def _is_short_of_memory(self, stream: Stream, plan: Plan) -> bool:
        adapter = self._adapter
        batches, _ = sampled_batches(stream, plan.batch_tokens)
        most_tokens = max(adapter.tokens_held(piece) for batch in batches for piece in self._trainer.regroup(batch))
        if stream.tally():  # a dataset's longest row may come at any time
            most_tokens = max(most_tokens, self.longest)

        hf_config = adapter.model.config.get_text_config()
        intermediate_size = getattr(hf_config, "intermediate_size", None) or 4 * hf_config.hidden_size
        size = Size(0, hf_config.num_hidden_layers, hf_config.hidden_size, intermediate_size)
        needed_bytes = activation_bytes(size, most_tokens, adapter.dtype.itemsize, False)
        return needed_bytes > _MEMORY_SHARE * free_memory(self._job.devices.device)
