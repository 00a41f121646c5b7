"""Before the first step: whether what training makes can be merged, stored and exported on this machine."""

import math
import shutil
from dataclasses import dataclass

import psutil
from safetensors import safe_open

from repotune.core.model.folders import weight_files
from repotune.core.progress import log
from repotune.core.runs.bases import base_of
from repotune.core.runs.run import Run
from repotune.errors import ModelError, StorageError
from repotune.export.gguf_file import why_no_gguf
from repotune.export.merge import FLOAT32_UP_TO

_GGUF_BYTES = {"F16": 2.0, "Q8_0": 1.07, "Q4_0": 0.7}  # of a weight
_THROUGH_F16_BYTES = 2.8  # llama-quantize reads an F16 file beside the one that it writes
_CHECKPOINT_BYTES = 1.0  # at most, for the adapter and three checkpoints with the optimiser's moments
_MOST_CHECKPOINTS = 2e9


@dataclass(frozen=True)
class Needs:
    """In bytes."""

    memory: float
    disk: float


def needs_after_training(parameters: int, quantization: str | None) -> Needs:
    merged = parameters * (4 if parameters <= FLOAT32_UP_TO else 2)
    exported = parameters * _GGUF_BYTES.get(quantization, _THROUGH_F16_BYTES) if quantization else 0
    return Needs(merged + exported, merged + exported + min(parameters * _CHECKPOINT_BYTES, _MOST_CHECKPOINTS))


def check_room(run: Run) -> None:
    if run.record.left_remote or run.record.plan:  # a resumed run has been through this
        return
    base, parameters = base_of(run), 0
    for file in weight_files(base):
        with safe_open(file, "pt") as stored:
            parameters += sum(math.prod(stored.get_slice(name).get_shape()) for name in stored.keys())  # noqa: SIM118
    if no_gguf := why_no_gguf(base):
        log.warning("There will be no file for llama-server or Ollama, since %s. repotune can serve it.", no_gguf)
    needs = needs_after_training(parameters, None if no_gguf else run.quantization)
    if needs.disk > (free := shutil.disk_usage(run.folder).free):
        raise StorageError(
            f"The run will take about {needs.disk / 1e9:.1f} GB, and the disk of {run.folder} has {free / 1e9:.1f} GB "
            "free. Free some space, or give --out a folder on another disk."
        )
    if needs.memory > (memory := psutil.virtual_memory().total + psutil.swap_memory().total):
        raise ModelError(
            f"Merging and exporting {run.record.base} will take about {needs.memory / 1e9:.1f} GB of main memory, and "
            f"this machine has {memory / 1e9:.1f} GB. Choose a smaller --base; `repotune doctor` lists some."
        )
