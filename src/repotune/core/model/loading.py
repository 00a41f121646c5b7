"""A folder or a set of weights as a model that is ready to decode, on the fastest decoder that can run it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from repotune.core.config.sections import Precision
from repotune.core.model.config import ModelConfig, parse_config
from repotune.core.model.decoders.cuda_graphs import GraphDecoder
from repotune.core.model.decoders.eager import EagerDecoder
from repotune.core.model.decoders.hf import HfDecoder
from repotune.core.model.decoders.kernel import KernelDecoder
from repotune.core.model.decoders.mlx import MlxDecoder, is_mlx_quantised
from repotune.core.model.decoders.protocol import Decoder
from repotune.core.model.device import choose_dtype, free_memory
from repotune.core.model.folders import TRAINED_LENGTH, read_hf_config
from repotune.core.model.native.library import can_run
from repotune.core.model.pretrained import load_pretrained
from repotune.core.model.weights import EMBEDDINGS, check_weights, read_weights, tensor_sizes
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.errors import ModelError

_MAX_GPU_SHARE = 0.8  # beyond this share of its free memory, weights are held in 8 bits


@dataclass(frozen=True)
class Model:
    decoder: Decoder
    tokenizer: Tokenizer
    embeddings: torch.Tensor
    trained_length: int | None = None
    """The longest sequence that the model was trained on, if that is known to be below the decoder's limit."""


def load_model(folder: Path, device: torch.device, precision: Precision = "auto", mlx: bool = False) -> Model:
    """Load a model's folder. One that mlx-lm has quantised runs in MLX, and `mlx` asks that of any other."""
    tokenizer = Tokenizer.load(folder)
    hf_config = read_hf_config(folder)
    trained_length = hf_config.get(TRAINED_LENGTH)
    if mlx or is_mlx_quantised(hf_config):
        decoder = MlxDecoder(folder)
        return _checked(Model(decoder, tokenizer, decoder.embeddings, trained_length), folder)
    if config := parse_config(hf_config):
        weights = read_weights(folder)
        check_weights(weights, config, folder)
        built = build_model(config, weights, tokenizer, device, precision, folder)
        return replace(built, trained_length=trained_length)
    if precision == "int8":
        raise ModelError(f"int8 weights need Llama, Qwen2 or Qwen3, and {folder} is none of them. Use --dtype auto.")
    pretrained = load_pretrained(folder, choose_dtype(device, precision)).to(device)
    embeddings = pretrained.get_input_embeddings().weight
    return _checked(Model(HfDecoder(pretrained), tokenizer, embeddings, trained_length), folder)


def build_model(
    config: ModelConfig,
    weights: Mapping[str, torch.Tensor],
    tokenizer: Tokenizer,
    device: torch.device,
    precision: Precision,
    source: Path,
) -> Model:
    """Return a model for `weights` that are known to fit the config. Errors name them by their `source`."""
    return _checked(Model(build_decoder(config, weights, device, precision), tokenizer, weights[EMBEDDINGS]), source)


def build_decoder(
    config: ModelConfig, weights: Mapping[str, torch.Tensor], device: torch.device, precision: Precision
) -> Decoder:
    if precision in ("auto", "int8") and device.type == "cpu" and can_run(config):
        return KernelDecoder(config, weights)
    dtype = choose_dtype(device, precision)
    int8 = precision == "int8"
    if precision == "auto" and device.type == "cuda":
        sizes = tensor_sizes(config, len(weights[EMBEDDINGS]))
        num_weights = sum(math.prod(sizes[name]) for name in weights if name in sizes)
        int8 = num_weights * dtype.itemsize > _MAX_GPU_SHARE * free_memory(device)
    eager = EagerDecoder(config, weights, device, dtype, int8)
    return GraphDecoder(eager) if device.type == "cuda" else eager


def _checked(model: Model, source: Path) -> Model:
    if model.tokenizer.size > len(model.embeddings):
        raise ModelError(
            f"The tokenizer's vocabulary has {model.tokenizer.size} tokens, but the weights in {source} have rows for "
            f"{len(model.embeddings)}. Use the tokenizer that they were trained with."
        )
    return model
