"""Finding a Hugging Face model folder, on disk or on the hub, and reading it without transformers."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from repotune.core.config.paths import expand_home
from repotune.core.progress import log
from repotune.errors import ModelError

TRAINED_LENGTH = "trained_context_length"
"""A key of our own in config.json. A model does poorly at positions that it allows but never trained on."""


def locate(name: str | Path, mend: str = "Check the name, or give the path of a model folder.") -> Path:
    """A folder with the model's files. A hub model is downloaded once, and needs no network after that."""
    folder = expand_home(Path(name))
    if not folder.is_dir():
        if isinstance(name, Path):
            raise ModelError(f"{name} is not a folder. {mend}")
        folder = _download(name, mend)
    if not (folder / "config.json").is_file() or not weight_files(folder):
        raise ModelError(f"{name} holds no model: it needs config.json and safetensors weights. {mend}")
    return folder


def locate_tokenizer(name: str) -> Path:
    """A tokenizer's file or folder. From the hub, no weights are downloaded."""
    mend = "Give a tokenizer.json, its folder or a hub name."
    return path if (path := expand_home(Path(name))).exists() else _download(name, mend, weights=False)


def cached_tokenizer(name: str) -> Path | None:
    """A hub model's folder, if its tokenizer has been downloaded before."""
    from huggingface_hub import try_to_load_from_cache

    file = try_to_load_from_cache(name, "tokenizer.json")
    return Path(file).parent if isinstance(file, str) else None


def _download(name: str, mend: str, weights: bool = True) -> Path:
    if Path(name).exists() or name.startswith((".", "/", "~")) or name.count("/") != 1:
        raise ModelError(f"{name} is neither a folder nor a hub name like owner/model. {mend}")
    from huggingface_hub import snapshot_download

    wanted = ["*.json", "*.jinja", *["model*.safetensors"] * weights]
    with suppress(Exception):
        cached = Path(snapshot_download(name, allow_patterns=wanted, local_files_only=True))
        files = (weight_files(cached) or [cached / "model.safetensors"]) if weights else []
        if all(file.exists() for file in (*files, cached / "tokenizer.json")):
            return cached
    log.info("Downloading %s", name)
    try:
        return Path(snapshot_download(name, allow_patterns=wanted))
    except Exception as error:  # the hub client passes on whatever its HTTP library raises
        cause = next(iter(str(error).strip().splitlines()), type(error).__name__)[:160]
        raise ModelError(f"{name} is not a folder here, and could not be downloaded ({cause}). {mend}") from error


def weight_files(folder: Path) -> list[Path]:
    if (index := folder / "model.safetensors.index.json").is_file():
        return sorted({folder / name for name in json.loads(index.read_bytes())["weight_map"].values()})
    return [file] if (file := folder / "model.safetensors").is_file() else []


def weight_bytes(folder: Path) -> int:
    """From the index where there is one, so that the weights need not have been downloaded."""
    if (index := folder / "model.safetensors.index.json").is_file():
        return int(json.loads(index.read_bytes()).get("metadata", {}).get("total_size", 0))
    return sum(file.stat().st_size for file in weight_files(folder))


def read_hf_config(folder: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / "config.json").read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise ModelError(f"{folder / 'config.json'} cannot be read ({error}). Download it again.") from error


def context_limit(hf_config: dict[str, Any]) -> int:
    """The most tokens that a prompt and its answer should take."""
    hf_config = hf_config.get("text_config", hf_config)
    return int(
        hf_config.get(TRAINED_LENGTH)
        or hf_config.get("max_position_embeddings")
        or hf_config.get("n_positions")
        or 2048
    )


def model_fingerprint(folder: Path, weights: bool = True) -> str:
    """A digest of the config, the tokenizer and samples of the weights. Reading all of them would take too long."""
    digest = hashlib.sha256()
    for file in (folder / "config.json", folder / "tokenizer.json", *weight_files(folder) * weights):
        size = file.stat().st_size
        with file.open("rb") as handle:
            for offset in range(0, size, max(1 << 16, size // 256)):
                handle.seek(offset)
                digest.update(handle.read(1 << 16))
    return digest.hexdigest()
