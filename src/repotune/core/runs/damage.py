"""Noticing that a run's files have been cut short or garbled, as by a full disk, a bad one or an interrupted copy."""

from pathlib import Path
from zipfile import is_zipfile

from safetensors import SafetensorError, safe_open

from repotune.core import storage
from repotune.core.model.folders import weight_files
from repotune.core.progress import log
from repotune.core.runs.digests import WEIGHT_SUFFIXES, digest_of, recorded_digests
from repotune.core.runs.layouts import LAYOUT_FILE
from repotune.errors import ModelError

ADAPTER_WEIGHTS = "adapter_model.safetensors"

_IN_SOME_MODELS = ("tokenizer_config.json", "generation_config.json", "model.safetensors.index.json", LAYOUT_FILE)


def is_whole(file: Path) -> bool:
    """Return whether the file is there, and has its recorded digest or, without one, is complete by its format."""
    try:
        recorded = recorded_digests(file.parent) if file.suffix in WEIGHT_SUFFIXES else {}
        if file.name in recorded:
            return digest_of(file) == recorded[file.name]
        if file.suffix == ".safetensors":
            with safe_open(file, "np"):
                pass
        elif file.suffix == ".gguf":
            from gguf import GGUFReader

            GGUFReader(file)
        elif file.suffix in (".json", ".gz"):
            storage.read_json(file)
        elif file.suffix == ".npz":
            return is_zipfile(file)
        elif file.suffix == ".html":
            return b"</html>" in file.read_bytes()
        return file.stat().st_size > 0
    except (OSError, ValueError, LookupError, SafetensorError):
        return False


def damage_in_model(folder: Path) -> Path | None:
    """Return the first file of a model folder that is missing or not whole."""
    described = [folder / "config.json", folder / "tokenizer.json"]
    described += [folder / name for name in _IN_SOME_MODELS if (folder / name).exists()]
    try:
        return _first_damaged(described) or _first_damaged(weight_files(folder) or [folder / "model.safetensors"])
    except ModelError:
        return folder / "model.safetensors.index.json"


def damage_in_adapter(folder: Path) -> Path | None:
    return _first_damaged([folder / "adapter_config.json", folder / ADAPTER_WEIGHTS])


def needs_making(file: Path) -> bool:
    """Return whether the file is missing or damaged, and tell the user if it is damaged."""
    if is_whole(file):
        return False
    if file.exists():
        say_remade(file)
    return True


def say_remade(file: Path) -> None:
    log.warning("%s is %s, so it is made again.", file, "damaged" if file.exists() else "missing")


def _first_damaged(files: list[Path]) -> Path | None:
    return next((file for file in files if not is_whole(file)), None)
