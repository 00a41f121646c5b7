"""A model's tensors under their Hugging Face names, checked against its shape."""

import re
from collections.abc import Iterator, Mapping
from importlib import import_module
from pathlib import Path
from typing import TypeVar

import numpy as np
from safetensors import safe_open

from repotune.core.model.config import ModelConfig
from repotune.core.model.folders import weight_files
from repotune.errors import ModelError

Value = TypeVar("Value")

EMBEDDINGS = "model.embed_tokens.weight"
HEAD = "lm_head.weight"
FINAL_NORM = "model.norm.weight"

_FLOAT_TYPES = ("BF16", "F16", "F32", "F64")
_MAX_NAMES_SHOWN = 3
# DDP, torch.compile, FSDP and activation checkpointing each add one of these to a tensor's name.
_WRAPPER = re.compile(r"(?:^|(?<=\.))(?:module|_orig_mod|_fsdp_wrapped_module|_checkpoint_wrapped_module)\.")


class StoredWeights(Mapping[str, np.ndarray]):
    """The tensors of a model's folder. Each is read when it is asked for, and is not kept."""

    def __init__(self, folder: Path) -> None:
        import_module("ml_dtypes")  # it teaches numpy bfloat16, but slowly, and packed weights have no need of that
        self._places: dict[str, tuple[Path, str]] = {}
        for file in weight_files(folder):
            with safe_open(file, "np") as stored:
                names = stored.keys()
            self._places |= unwrapped({name: (file, name) for name in names})

    def __getitem__(self, name: str) -> np.ndarray:
        file, stored_name = self._places[name]
        with safe_open(file, "np") as stored:
            dtype = stored.get_slice(stored_name).get_dtype()
            if dtype not in _FLOAT_TYPES:
                raise ModelError(f"{name} in {file} is stored as {dtype}. Use weights in floating point.")
            array: np.ndarray = stored.get_tensor(stored_name)
        return array

    def __contains__(self, name: object) -> bool:
        return name in self._places

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)


def unwrapped(by_name: Mapping[str, Value]) -> dict[str, Value]:
    """Return the same values under the names that Hugging Face has for them."""
    renamed = {_WRAPPER.sub("", name): value for name, value in by_name.items()}
    if "model." + EMBEDDINGS in renamed:  # saved from a trainer that holds the model as `self.model`
        return {name.removeprefix("model."): value for name, value in renamed.items()}
    return renamed


def check_shapes(shapes: Mapping[str, tuple[int, ...]], config: ModelConfig, source: Path) -> None:
    rows = next(iter(shapes.get(EMBEDDINGS, ())), 0)
    expected = tensor_sizes(config, rows)
    optional = {HEAD} if config.tied else set()
    missing = sorted(expected.keys() - shapes.keys() - optional)
    unexpected = sorted(name for name in shapes.keys() - expected.keys() if not name.endswith("inv_freq"))
    misshapen = [
        f"{name} is {list(shapes[name])}, not {list(size)}"
        for name, size in expected.items()
        if name in shapes and shapes[name] != size
    ]
    problems = []
    for kind, names in {"missing": missing, "unexpected": unexpected, "of another size": misshapen}.items():
        if names:
            problems.append(f"{len(names)} {kind} ({', '.join(names[:_MAX_NAMES_SHOWN])})")
    if problems:
        raise ModelError(f"The weights in {source} do not fit the config: {'; '.join(problems)}. Use their own config.")


def layer_weights(weights: Mapping[str, Value], number: int) -> dict[str, Value]:
    """Return one layer's tensors by short names, such as `q_proj.weight`."""
    prefix = f"model.layers.{number}."
    return {".".join(name.split(".")[-2:]): weights[name] for name in weights if name.startswith(prefix)}


def tensor_sizes(config: ModelConfig, rows: int) -> dict[str, tuple[int, ...]]:
    """Return the shape of every tensor that the model may have, for a vocabulary of `rows` tokens."""
    sizes: dict[str, tuple[int, ...]] = {
        EMBEDDINGS: (rows, config.hidden),
        HEAD: (rows, config.hidden),
        FINAL_NORM: (config.hidden,),
    }
    layer_sizes = _layer_sizes(config)
    for number in range(config.layers):
        for name, size in layer_sizes.items():
            sizes[f"model.layers.{number}.{name}"] = size
    return sizes


def _layer_sizes(config: ModelConfig) -> dict[str, tuple[int, ...]]:
    hidden = config.hidden
    layer: dict[str, tuple[int, ...]] = {
        "input_layernorm.weight": (hidden,),
        "post_attention_layernorm.weight": (hidden,),
        "self_attn.o_proj.weight": (hidden, config.heads * config.head_size),
        "mlp.gate_proj.weight": (config.intermediate, hidden),
        "mlp.up_proj.weight": (config.intermediate, hidden),
        "mlp.down_proj.weight": (hidden, config.intermediate),
    }
    for name, heads in {"q": config.heads, "k": config.kv_heads, "v": config.kv_heads}.items():
        layer[f"self_attn.{name}_proj.weight"] = (heads * config.head_size, hidden)
        if config.architecture == "qwen2":
            layer[f"self_attn.{name}_proj.bias"] = (heads * config.head_size,)
        if config.architecture == "qwen3" and name != "v":
            layer[f"self_attn.{name}_norm.weight"] = (config.head_size,)
    return layer
