"""Before the first step: whether what training makes can be merged, stored and exported on this machine."""

import math
import shutil
from dataclasses import dataclass

import psutil

from repotune.core.model.config import parse_config
from repotune.core.model.folders import read_hf_config, stored_shapes
from repotune.core.model.weights import check_shapes, unwrapped
from repotune.core.progress import log
from repotune.core.runs.bases import base_of
from repotune.core.runs.generation import RunGeneration
from repotune.errors import ModelError, StorageError
from repotune.export.gguf_file import why_no_gguf
from repotune.export.merge import FLOAT32_UP_TO

# These three are bytes for each weight.
_GGUF_BYTES = {"F16": 2.0, "Q8_0": 1.07, "Q4_0": 0.7}
_THROUGH_F16_BYTES = 2.8  # llama-quantize reads an F16 file beside the one that it writes
_CHECKPOINT_BYTES = 1.0  # at most, for the adapter and three checkpoints with the optimiser's moments
_MOST_CHECKPOINT_BYTES = 2e9


@dataclass(frozen=True)
class Needs:
    memory_bytes: float
    disk_bytes: float


def needs_after_training(parameters: int, quantization: str | None) -> Needs:
    merged = parameters * (4 if parameters <= FLOAT32_UP_TO else 2)
    exported = parameters * _GGUF_BYTES.get(quantization, _THROUGH_F16_BYTES) if quantization else 0
    checkpoints = min(parameters * _CHECKPOINT_BYTES, _MOST_CHECKPOINT_BYTES)
    return Needs(memory_bytes=merged + exported, disk_bytes=merged + exported + checkpoints)


def check_room(generation: RunGeneration) -> None:
    if generation.record.left_remote or generation.record.plan:  # a resumed run has been through this
        return
    base = base_of(generation)
    shapes = stored_shapes(base)
    if config := parse_config(read_hf_config(base)):
        check_shapes(unwrapped(shapes), config, base)
    no_gguf = why_no_gguf(base)
    if no_gguf:
        log.warning("There will be no file for llama-server or Ollama, since %s. repotune can serve it.", no_gguf)
    needs = needs_after_training(sum(map(math.prod, shapes.values())), None if no_gguf else generation.quantization)

    free_bytes = shutil.disk_usage(generation.folder).free
    if needs.disk_bytes > free_bytes:
        raise StorageError(
            f"The run will take about {needs.disk_bytes / 1e9:.1f} GB, and the disk of {generation.run_folder} has "
            f"{free_bytes / 1e9:.1f} GB free. Free some space, or give --out a folder on another disk."
        )
    memory_bytes = psutil.virtual_memory().total + psutil.swap_memory().total
    if needs.memory_bytes > memory_bytes:
        raise ModelError(
            f"Merging and exporting {generation.record.base} will take about {needs.memory_bytes / 1e9:.1f} GB of main "
            f"memory, and this machine has {memory_bytes / 1e9:.1f} GB. Choose a smaller --base; `repotune doctor` "
            "lists some."
        )
