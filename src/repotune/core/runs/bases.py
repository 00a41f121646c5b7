"""The base model that a run starts from: its name, and finding a generation's own again."""

from pathlib import Path

from repotune.core.model.digests import digest_of
from repotune.core.model.folders import locate, locate_tokenizer, model_fingerprint
from repotune.core.model.placement import serving_device
from repotune.core.runs.damage import Digest, damage_in_model
from repotune.core.runs.default_base import default_base
from repotune.core.runs.generation import GENERATIONS, RunGeneration
from repotune.core.runs.naming import parse_run_name
from repotune.core.runs.run import Run
from repotune.core.shell import command_line
from repotune.errors import ModelError, StorageError

CHOOSE_A_BASE = "Choose a base with --base: a model folder, or a hub name like HuggingFaceTB/SmolLM2-135M."


def base_name(asked: str | None, device: str) -> str:
    """Return the name to record for a base. A run, or its `model/`, stands for the weights that it serves now."""
    name = asked or default_base(serving_device(device)).base
    run_name = parse_run_name(name)
    if run_name is None and Path(name).name == "model" and Run.is_ours(Path(name).parent):
        run_name = parse_run_name(Path(name).parent)
    if run_name:
        run = Run.open(run_name.folder)
        generation = run_name.generation_in(run)
        is_tuned = run_name.generation is not None or run.choice.system == "tuned"
        name = str(generation.model) if is_tuned else generation.record.base
        damaged = damage_in_model(generation.model) if is_tuned and not generation.record.left_remote else None
        if damaged:
            export = command_line("repotune", "export", generation.folder)
            raise StorageError(f"{damaged} is damaged or missing. `{export}` makes it again.")
    return str(Path(name).resolve()) if Path(name).is_dir() else name


def base_of(generation: RunGeneration, digest: Digest = digest_of) -> Path:
    """Return a folder that holds the very base which the generation was made from."""
    name = generation.record.base
    # The run may have a copy. And if the base was another run's `model/`, that run may serve other weights by now.
    copies = [generation.base_files / "model", *Path(name).parent.glob(f"{GENERATIONS}/*/model")]
    for copy in copies:
        if copy.is_dir() and not damage_in_model(copy, digest) and _is_base_of(generation, copy):
            return copy
    fix_hint = f"The run in {generation.run_folder} was made from it. Put it back, or fit again."
    folder = locate_tokenizer(name) if generation.record.left_remote else locate(name, fix_hint)
    if not _is_base_of(generation, folder):
        raise ModelError(f"{name} has changed since {generation.run_folder} was made. Put it back, or fit again.")
    return folder


def _is_base_of(generation: RunGeneration, folder: Path) -> bool:
    """A backend that never needs the weights on this machine records a fingerprint without them."""
    recorded = generation.record.fingerprints["base"]
    return recorded == model_fingerprint(folder, weights=False) or recorded == model_fingerprint(folder)
