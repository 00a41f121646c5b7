"""A model's tensors under their Hugging Face names, checked against its shape."""

import pickle
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from repotune.core.model.config import ModelConfig
from repotune.core.model.folders import weight_files
from repotune.errors import ModelError

Weights = dict[str, torch.Tensor]

EMBEDDINGS, HEAD, FINAL_NORM = "model.embed_tokens.weight", "lm_head.weight", "model.norm.weight"

_WRAPPER = re.compile(r"(?:^|(?<=\.))(?:module|_orig_mod|_fsdp_wrapped_module|_checkpoint_wrapped_module)\.")


def read_weights(folder: Path) -> Weights:
    return {name: tensor for file in weight_files(folder) for name, tensor in read_checkpoint(file).items()}


def read_checkpoint(file: Path) -> Weights:
    """A `.safetensors` file, or a pickle of which nothing but tensors and plain values is ever run."""
    try:
        if file.suffix == ".safetensors":
            state: Any = load_file(file)
        else:
            state = torch.load(file, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise ModelError(
            f"{file} is not a checkpoint of plain tensors, and loading anything else could run code. "
            "Save the model's state_dict alone, or as .safetensors."
        ) from error
    except (OSError, SafetensorError, RuntimeError, EOFError, KeyError, IndexError, ValueError) as error:
        cause = " ".join(str(error).split())[:160]
        raise ModelError(f"{file} cannot be read as weights ({cause}). Check the path, or save it again.") from error
    for key in ("model", "state_dict", "model_state_dict"):
        if isinstance(state, Mapping) and isinstance(state.get(key), Mapping):
            state = state[key]
    if not isinstance(state, Mapping):
        raise ModelError(f"{file} holds a {type(state).__name__}, not named tensors. Save the model's state_dict.")
    named = {_WRAPPER.sub("", str(name)): tensor for name, tensor in state.items() if isinstance(tensor, torch.Tensor)}
    if "model." + EMBEDDINGS in named:  # saved from a trainer that holds the model as `self.model`
        named = {name.removeprefix("model."): tensor for name, tensor in named.items()}
    return named


def check_weights(weights: Weights, config: ModelConfig, source: Path) -> None:
    rows = len(weights[EMBEDDINGS]) if EMBEDDINGS in weights else 0
    expected = tensor_sizes(config, rows)
    optional = {HEAD} if config.tied else set()
    missing = sorted(expected.keys() - weights.keys() - optional)
    unexpected = sorted(name for name in weights.keys() - expected.keys() if not name.endswith("inv_freq"))
    misshapen = [
        f"{name} is {list(weights[name].shape)}, not {list(size)}"
        for name, size in expected.items()
        if name in weights and weights[name].shape != size
    ]
    kinds = {"missing": missing, "unexpected": unexpected, "of another size": misshapen}
    if problems := [f"{len(names)} {kind} ({', '.join(names[:3])})" for kind, names in kinds.items() if names]:
        raise ModelError(f"The weights in {source} do not fit the config: {'; '.join(problems)}. Use their own config.")


def layer_weights(weights: Mapping[str, torch.Tensor], number: int) -> Weights:
    """One layer's tensors by short names, such as `q_proj.weight`."""
    start = f"model.layers.{number}."
    return {".".join(name.split(".")[-2:]): weights[name] for name in weights if name.startswith(start)}


def fused(layer: Weights, names: str, part: str = "weight") -> torch.Tensor:
    return torch.cat([layer[f"{name}_proj.{part}"] for name in names.split()])


def tensor_sizes(config: ModelConfig, rows: int) -> dict[str, tuple[int, ...]]:
    """Of every tensor that the model may have, with `rows` tokens."""
    hidden, wide = config.hidden, config.intermediate
    projected = {"q": config.heads, "k": config.kv_heads, "v": config.kv_heads}
    layer: dict[str, tuple[int, ...]] = {
        "input_layernorm.weight": (hidden,),
        "post_attention_layernorm.weight": (hidden,),
        "self_attn.o_proj.weight": (hidden, config.heads * config.head_size),
        "mlp.gate_proj.weight": (wide, hidden),
        "mlp.up_proj.weight": (wide, hidden),
        "mlp.down_proj.weight": (hidden, wide),
    }
    for name, heads in projected.items():
        layer[f"self_attn.{name}_proj.weight"] = (heads * config.head_size, hidden)
        if config.architecture == "qwen2":
            layer[f"self_attn.{name}_proj.bias"] = (heads * config.head_size,)
        if config.architecture == "qwen3" and name != "v":
            layer[f"self_attn.{name}_norm.weight"] = (config.head_size,)
    layers = {f"model.layers.{number}.{name}": size for number in range(config.layers) for name, size in layer.items()}
    return {EMBEDDINGS: (rows, hidden), HEAD: (rows, hidden), FINAL_NORM: (hidden,), **layers}
