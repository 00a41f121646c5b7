"""Noticing that a run's files have been cut short or garbled, as by a full disk, a bad one or an interrupted copy."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from zipfile import is_zipfile

from safetensors import SafetensorError, safe_open

from repotune.core import storage
from repotune.core.model.digests import digest_of
from repotune.core.model.folders import weight_files
from repotune.core.progress import log
from repotune.core.runs.digests import WEIGHT_SUFFIXES, recorded_digests
from repotune.core.runs.layouts import LAYOUT_FILE
from repotune.errors import ModelError

ADAPTER_WEIGHTS = "adapter_model.safetensors"

Digest = Callable[[Path], str]
"""A server goes by noted digests, so that it need not read its weights at each start."""

_IN_SOME_MODELS = ("tokenizer_config.json", "generation_config.json", "model.safetensors.index.json", LAYOUT_FILE)


def is_whole(file: Path, digest: Digest = digest_of) -> bool:
    """Return whether the file is there, and has its recorded digest or, without one, is complete by its format."""
    try:
        recorded = recorded_digests(file.parent) if file.suffix in WEIGHT_SUFFIXES else {}
        if file.name in recorded:
            return digest(file) == recorded[file.name]
        if file.suffix == ".safetensors":
            with safe_open(file, "np"):
                pass
        elif file.suffix == ".gguf":
            from gguf import GGUFReader

            GGUFReader(file)
        elif not file.is_file():  # a device or a pipe may never end
            return False
        elif file.suffix in (".json", ".gz"):
            _parse_once(file, digest_of(file))
        elif file.suffix == ".npz":
            return is_zipfile(file)
        elif file.suffix == ".html":
            return b"</html>" in file.read_bytes()
        return file.stat().st_size > 0
    except (OSError, ValueError, LookupError, SafetensorError):
        return False


def damage_in_model(folder: Path, digest: Digest = digest_of) -> Path | None:
    """Return the first file of a model folder that is missing or not whole."""
    described = [folder / "config.json", folder / "tokenizer.json"]
    described += [folder / name for name in _IN_SOME_MODELS if (folder / name).exists()]
    try:
        weights = weight_files(folder) or [folder / "model.safetensors"]
        return _first_damaged([*described, *weights], digest)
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


@lru_cache
def _parse_once(file: Path, _digest: str) -> None:
    storage.read_json(file)


def _first_damaged(files: list[Path], digest: Digest = digest_of) -> Path | None:
    return next((file for file in files if not is_whole(file, digest)), None)
