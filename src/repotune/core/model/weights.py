"""A model's tensors under their Hugging Face names, checked against its shape."""

import pickle
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from repotune.core.model.config import ModelConfig
from repotune.core.model.folders import weight_files
from repotune.errors import ModelError

Weights = dict[str, torch.Tensor]
Value = TypeVar("Value")

EMBEDDINGS = "model.embed_tokens.weight"
HEAD = "lm_head.weight"
FINAL_NORM = "model.norm.weight"

_MAX_CAUSE_CHARACTERS = 160
_MAX_NAMES_SHOWN = 3
# DDP, torch.compile, FSDP and activation checkpointing each add one of these to a tensor's name.
_WRAPPER = re.compile(r"(?:^|(?<=\.))(?:module|_orig_mod|_fsdp_wrapped_module|_checkpoint_wrapped_module)\.")


def read_weights(folder: Path) -> Weights:
    weights: Weights = {}
    for file in weight_files(folder):
        weights |= read_checkpoint(file)
    return weights


def read_checkpoint(file: Path) -> Weights:
    """Return the tensors in a `.safetensors` file or a pickle. No code in a pickle is ever run."""
    state = _load_state(file)
    for key in ("model", "state_dict", "model_state_dict"):
        if isinstance(state, Mapping) and isinstance(state.get(key), Mapping):
            state = state[key]
    if not isinstance(state, Mapping):
        raise ModelError(f"{file} holds a {type(state).__name__}, not named tensors. Save the model's state_dict.")
    return unwrapped({str(name): value for name, value in state.items() if isinstance(value, torch.Tensor)})


def unwrapped(by_name: Mapping[str, Value]) -> dict[str, Value]:
    """Return the same values under the names that Hugging Face has for them."""
    renamed = {_WRAPPER.sub("", name): value for name, value in by_name.items()}
    if "model." + EMBEDDINGS in renamed:  # saved from a trainer that holds the model as `self.model`
        return {name.removeprefix("model."): value for name, value in renamed.items()}
    return renamed


def _load_state(file: Path) -> Any:
    try:
        if file.suffix == ".safetensors":
            return load_file(file)
        return torch.load(file, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise ModelError(
            f"{file} is not a checkpoint of plain tensors, and loading anything else could run code. "
            "Save the model's state_dict alone, or as .safetensors."
        ) from error
    except (OSError, SafetensorError, RuntimeError, EOFError, KeyError, IndexError, ValueError) as error:
        cause = " ".join(str(error).split())[:_MAX_CAUSE_CHARACTERS]
        raise ModelError(f"{file} cannot be read as weights ({cause}). Check the path, or save it again.") from error


def check_weights(weights: Weights, config: ModelConfig, source: Path) -> None:
    check_shapes({name: tuple(tensor.shape) for name, tensor in weights.items()}, config, source)
    for name, tensor in weights.items():
        if not tensor.is_floating_point():
            raise ModelError(f"{name} in {source} is stored as {tensor.dtype}. Use weights in floating point.")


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


def layer_weights(weights: Mapping[str, torch.Tensor], number: int) -> Weights:
    """Return one layer's tensors by short names, such as `q_proj.weight`."""
    prefix = f"model.layers.{number}."
    return {".".join(name.split(".")[-2:]): weights[name] for name in weights if name.startswith(prefix)}


def fused(layer: Weights, names: str, part: str = "weight") -> torch.Tensor:
    """Return several of a layer's projections as one tensor. `names` lists them with spaces between, as in "q k v"."""
    return torch.cat([layer[f"{name}_proj.{part}"] for name in names.split()])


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
