"""Finding a Hugging Face model folder, on disk or on the hub, and reading it without transformers."""

import hashlib
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from repotune.core import storage
from repotune.core.config.paths import expand_home
from repotune.core.model.config import check_config
from repotune.core.progress import log
from repotune.errors import ModelError

TRAINED_LENGTH = "trained_context_length"
"""Our own key in config.json, since a model does poorly at positions that it allows but was never trained on."""

MAX_WEIGHT_FILES = 10_000
MAX_CONFIG_BYTES = 16 << 20

_DEFAULT_CONTEXT_TOKENS = 2048
_MAX_CAUSE_CHARACTERS = 160
_MAX_NAMED_MODELS = 5
_WRITES_TEXT = re.compile("ForCausalLM|LMHeadModel")
_FINGERPRINT_SAMPLES = 256  # of each file
_FINGERPRINT_SAMPLE_BYTES = 1 << 16


def locate(name: str | Path, fix_hint: str = "Check the name, or give the path of a model folder.") -> Path:
    """Return the folder with the model's files. A hub model is downloaded once, and needs no network after that."""
    folder = expand_home(Path(name))
    if not folder.is_dir():
        if isinstance(name, Path):
            raise ModelError(f"{name} is not a folder. {fix_hint}")
        folder = _download(name, fix_hint)
    if not (folder / "config.json").is_file() or not weight_files(folder):
        raise ModelError(f"{name} holds no model: it needs config.json and safetensors weights. {fix_hint}")
    stored_shapes(folder)  # so that a damaged file is named, whoever would have read it first
    return folder


def locate_tokenizer(name: str) -> Path:
    """Return a tokenizer's file or folder. For a hub name, no weights are downloaded."""
    path = expand_home(Path(name))
    if path.exists():
        return path
    return _download(name, "Give a tokenizer.json, its folder or a hub name.", weights=False)


def cached_tokenizer(name: str) -> Path | None:
    """Return a hub model's folder, if its tokenizer has been downloaded before."""
    from huggingface_hub.constants import HF_HUB_CACHE  # the hub's own functions take half a second to import

    repository = Path(HF_HUB_CACHE, "models--" + name.replace("/", "--"))
    with suppress(OSError, ValueError):
        folder = repository / "snapshots" / (repository / "refs/main").read_text("utf-8")
        if (folder / "tokenizer.json").is_file():
            return folder
    return None


def _download(name: str, fix_hint: str, weights: bool = True) -> Path:
    if Path(name).exists() or name.startswith((".", "/", "~")) or name.count("/") != 1:
        raise ModelError(f"{name} is neither a folder nor a hub name like owner/model. {fix_hint}")
    cached = cached_tokenizer(name)
    with suppress(ModelError):
        if cached and _is_complete(cached, weights):
            return cached
    from repotune.core.model.downloading import download

    patterns = ["*.json", "*.jinja"]
    if weights:
        patterns.append("model*.safetensors")
    log.info("Downloading %s", name)
    try:
        return download(name, patterns)
    except Exception as error:  # the hub client passes on whatever its HTTP library raises
        lines = str(error).strip().splitlines() or [type(error).__name__]
        cause = lines[0][:_MAX_CAUSE_CHARACTERS]
        on_disk = ", ".join(_downloaded_models()[:_MAX_NAMED_MODELS])
        if weights and on_disk:
            fix_hint += f" These are on this disk, and need no network: {on_disk}."
        raise ModelError(f"{name} is not a folder here, and could not be downloaded ({cause}). {fix_hint}") from error


def _downloaded_models() -> list[str]:
    """Return the hub names of the whole language models in the hub's cache, the largest first."""
    from huggingface_hub import CacheNotFound, scan_cache_dir

    sizes = {}
    with suppress(CacheNotFound, OSError):
        for repository in scan_cache_dir().repos:
            with suppress(ModelError, ValueError):
                folder = cached_tokenizer(repository.repo_id)
                architectures = str(_read_object(folder / "config.json").get("architectures")) if folder else ""
                if folder and _WRITES_TEXT.search(architectures) and _is_complete(folder, weights=True):
                    sizes[repository.repo_id] = repository.size_on_disk
    return sorted(sizes, key=sizes.__getitem__, reverse=True)


def _is_complete(folder: Path, weights: bool) -> bool:
    needed = [folder / "tokenizer.json"]
    if weights:
        needed += [folder / "config.json", *(weight_files(folder) or [folder / "model.safetensors"])]
    return all(file.exists() for file in needed)


def weight_files(folder: Path) -> list[Path]:
    index = _read_weight_index(folder)
    if index is not None:
        return sorted({folder / name for name in index["weight_map"].values()})
    file = folder / "model.safetensors"
    return [file] if file.is_file() else []


def stored_shapes(folder: Path) -> dict[str, tuple[int, ...]]:
    """Return the tensors' shapes. safetensors checks that each header accounts for exactly the bytes of its file."""
    shapes = {}
    for file in weight_files(folder):
        try:
            with safe_open(file, "np") as stored:
                names = stored.keys()
                shapes.update({name: tuple(stored.get_slice(name).get_shape()) for name in names})
        except (OSError, SafetensorError) as error:
            cause = str(error)[:_MAX_CAUSE_CHARACTERS]
            raise ModelError(f"{file} cannot be read as weights ({cause}). Download or save it again.") from error
    return shapes


def weight_bytes(folder: Path) -> int:
    """Return the size of the weights. Where they have an index, they need not have been downloaded."""
    index = _read_weight_index(folder)
    if index is not None:
        return int(index.get("metadata", {}).get("total_size", 0))
    return sum(file.stat().st_size for file in weight_files(folder))


def _read_weight_index(folder: Path) -> dict[str, Any] | None:
    file = folder / "model.safetensors.index.json"
    if not file.is_file():
        return None
    index = _read_object(file)
    names = index.get("weight_map")
    if not isinstance(names, dict) or not all(isinstance(name, str) and _is_inside(name) for name in names.values()):
        raise ModelError(f"{file} has no `weight_map` that names files of its own folder. Download it again.")
    if len(set(names.values())) > MAX_WEIGHT_FILES:
        raise ModelError(f"{file} names over {MAX_WEIGHT_FILES:,} files. Save the model in larger shards.")
    return index


def _is_inside(name: str) -> bool:
    return not Path(name).anchor and ".." not in Path(name).parts and "\0" not in name


def read_hf_config(folder: Path) -> dict[str, Any]:
    hf_config = _read_object(folder / "config.json", MAX_CONFIG_BYTES)
    check_config(hf_config, folder / "config.json")
    return hf_config


def _read_object(file: Path, max_bytes: int = storage.MAX_JSON_BYTES) -> dict[str, Any]:
    try:
        if file.stat().st_size > max_bytes:
            raise ValueError(f"it holds over {max_bytes >> 20} MiB, which is its limit")
        return dict(storage.read_json(file))
    except (OSError, ValueError, TypeError) as error:
        raise ModelError(f"{file} cannot be read ({error}). Download it again.") from error


def context_limit(hf_config: dict[str, Any]) -> int:
    """Return the most tokens that a prompt and its answer should take."""
    text_config = hf_config.get("text_config", hf_config)
    for key in (TRAINED_LENGTH, "max_position_embeddings", "n_positions"):
        if text_config.get(key):
            return int(text_config[key])
    return _DEFAULT_CONTEXT_TOKENS


def model_fingerprint(folder: Path, weights: bool = True) -> str:
    """Return a digest of the config, the tokenizer and the weights. Large files are only sampled, to save time."""
    files = [folder / "config.json", folder / "tokenizer.json"]
    if weights:
        files += weight_files(folder)
    digest = hashlib.sha256()
    for file in files:
        size = file.stat().st_size
        stride = max(_FINGERPRINT_SAMPLE_BYTES, size // _FINGERPRINT_SAMPLES)
        with file.open("rb") as handle:
            for offset in range(0, size, stride):
                handle.seek(offset)
                digest.update(handle.read(_FINGERPRINT_SAMPLE_BYTES))
    return digest.hexdigest()
