"""Noticing that a run's files have been cut short, as by a full disk or an interrupted copy."""

import gzip
import json
import zlib
from pathlib import Path
from zipfile import is_zipfile

from safetensors import SafetensorError, safe_open

from repotune.core.model.folders import weight_files
from repotune.core.progress import log
from repotune.core.runs.layouts import LAYOUT_FILE

_IN_SOME_MODELS = ("tokenizer_config.json", "generation_config.json", "model.safetensors.index.json", LAYOUT_FILE)


def is_whole(file: Path) -> bool:
    """Whether it is there, and is complete by its own format. Weights are not read."""
    try:
        if file.suffix == ".safetensors":
            with safe_open(file, "np"):
                pass
        elif file.suffix == ".gguf":
            from gguf import GGUFReader

            GGUFReader(file)
        elif file.suffix == ".gz":
            return bool(gzip.decompress(file.read_bytes()))
        elif file.suffix == ".json":
            json.loads(file.read_bytes())
        elif file.suffix == ".npz":
            return is_zipfile(file)
        elif file.suffix == ".html":
            return b"</html>" in file.read_bytes()
        return file.stat().st_size > 0
    except (OSError, ValueError, LookupError, EOFError, zlib.error, SafetensorError):
        return False


def damage_in_model(folder: Path) -> Path | None:
    """The first file that is missing or not whole."""
    described = [folder / "config.json", folder / "tokenizer.json"]
    described += [folder / name for name in _IN_SOME_MODELS if (folder / name).exists()]
    return _first_damaged(described) or _first_damaged(weight_files(folder) or [folder / "model.safetensors"])


def damage_in_adapter(folder: Path) -> Path | None:
    return _first_damaged([folder / "adapter_config.json", folder / "adapter_model.safetensors"])


def needs_making(file: Path) -> bool:
    """Whether it is missing or damaged. The user is told of the second."""
    if is_whole(file):
        return False
    if file.exists():
        say_remade(file)
    return True


def say_remade(file: Path) -> None:
    log.warning("%s is %s, so it is made again.", file, "damaged" if file.exists() else "missing")


def _first_damaged(files: list[Path]) -> Path | None:
    return next((file for file in files if not is_whole(file)), None)
