"""The base model that a run starts from: the default one, and finding a run's own again."""

from pathlib import Path

from repotune.core.model.device import choose_device
from repotune.core.model.folders import locate, locate_tokenizer, model_fingerprint
from repotune.core.runs.generations import current
from repotune.core.runs.run import Run
from repotune.errors import ModelError

CPU_BASE, GPU_BASE = "Qwen/Qwen2.5-Coder-0.5B", "Qwen/Qwen2.5-Coder-1.5B"


def default_base(device_type: str) -> str:
    return GPU_BASE if device_type == "cuda" else CPU_BASE


def base_name(asked: str | None, device: str) -> str:
    """The name to record. A run stands for its merged model."""
    name = asked or default_base(choose_device(device).type)
    if Run.exists(Path(name)):
        name = str(Run.open(current(name)).model)
    return str(Path(name).resolve()) if Path(name).is_dir() else name


def base_of(run: Run) -> Path:
    name, mend = run.record.base, f"The run in {run.folder} was made from it. Put it back, or fit again."
    folder = locate_tokenizer(name) if run.record.left_remote else locate(name, mend)
    # A backend that never needs the weights here records a fingerprint without them.
    fingerprints = (model_fingerprint(folder, weights) for weights in (False, True))
    if run.record.fingerprints["base"] not in fingerprints:
        raise ModelError(f"{name} has changed since {run.folder} was made. Put it back, or fit again.")
    return folder
