"""A model's weights as torch tensors, and the way between those and numpy's arrays."""

import pickle
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import ml_dtypes
import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from repotune.core.model.config import ModelConfig
from repotune.core.model.folders import weight_files
from repotune.core.model.weights import check_shapes, unwrapped
from repotune.errors import ModelError

Weights = dict[str, torch.Tensor]
Source = TypeVar("Source")
Target = TypeVar("Target")

_MAX_CAUSE_CHARACTERS = 160


def as_array(tensor: torch.Tensor) -> np.ndarray:
    """Return the same numbers, which share the tensor's memory if that is on the CPU."""
    tensor = tensor.detach().cpu()
    if tensor.dtype == torch.bfloat16:
        return tensor.view(torch.int16).numpy().view(ml_dtypes.bfloat16)
    return tensor.numpy()


def as_tensor(array: np.ndarray) -> torch.Tensor:
    """Return a copy, since the array may be mapped from a file that is only read."""
    if array.dtype == ml_dtypes.bfloat16:
        return torch.tensor(array.view(np.int16)).view(torch.bfloat16)
    return torch.tensor(array)


class Converted(Mapping[str, Target]):
    """Weights that are converted one at a time, as they are asked for, so that a large model is never held twice."""

    def __init__(self, weights: Mapping[str, Source], convert: Callable[[Source], Target]) -> None:
        self._names: Collection[str] = weights
        self._read = lambda name: convert(weights[name])

    def __getitem__(self, name: str) -> Target:
        return self._read(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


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


def fused(layer: Weights, names: str, part: str = "weight") -> torch.Tensor:
    """Return several of a layer's projections as one tensor. `names` lists them with spaces between, as in "q k v"."""
    return torch.cat([layer[f"{name}_proj.{part}"] for name in names.split()])
