"""The decoders that need torch: for GPUs, for floats, and for architectures that the kernel does not know."""

import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch

from repotune.core.config.sections import Precision
from repotune.core.model.config import ModelConfig
from repotune.core.model.decoders.cuda_graphs import GraphDecoder
from repotune.core.model.decoders.eager import EagerDecoder
from repotune.core.model.decoders.hf import HfDecoder
from repotune.core.model.decoders.protocol import Decoder
from repotune.core.model.device import choose_dtype, free_memory
from repotune.core.model.placement import Device
from repotune.core.model.pretrained import load_pretrained
from repotune.core.model.tensors import Converted, as_array, as_tensor, check_weights, read_weights
from repotune.core.model.weights import EMBEDDINGS, tensor_sizes
from repotune.errors import ModelError

_MAX_GPU_SHARE = 0.8  # beyond this share of its free memory, weights are held in 8 bits


def load_in_torch(
    folder: Path, config: ModelConfig | None, device: Device, precision: Precision
) -> tuple[Decoder, np.ndarray]:
    """Return a decoder and its embeddings. A model without a `config` goes through transformers."""
    device = torch.device(device)
    if config:
        weights = read_weights(folder)
        check_weights(weights, config, folder)
        return _eager_decoder(config, weights, device, precision), as_array(weights[EMBEDDINGS])
    if precision == "int8":
        raise ModelError(f"int8 weights need Llama, Qwen2 or Qwen3, and {folder} is none of them. Use --dtype auto.")
    pretrained = load_pretrained(folder, choose_dtype(device, precision))
    embeddings = as_array(pretrained.get_input_embeddings().weight)
    return HfDecoder(pretrained.to(device)), embeddings


def eager_decoder_of(
    config: ModelConfig, weights: Mapping[str, np.ndarray], device: Device, precision: Precision
) -> Decoder:
    return _eager_decoder(config, Converted(weights, as_tensor), torch.device(device), precision)


def plain_eager_decoder(config: ModelConfig, weights: Mapping[str, np.ndarray], device: Device) -> EagerDecoder:
    """Return a decoder in floats and without graphs, which can be given states in place of tokens."""
    device = torch.device(device)
    return EagerDecoder(config, Converted(weights, as_tensor), device, choose_dtype(device), int8=False)


def _eager_decoder(
    config: ModelConfig, weights: Mapping[str, torch.Tensor], device: torch.device, precision: Precision
) -> Decoder:
    dtype = choose_dtype(device, precision)
    int8 = precision == "int8"
    if precision == "auto" and device.type == "cuda":
        sizes = tensor_sizes(config, len(weights[EMBEDDINGS]))
        num_weights = sum(math.prod(sizes[name]) for name in weights if name in sizes)
        int8 = num_weights * dtype.itemsize > _MAX_GPU_SHARE * free_memory(device)
    eager = EagerDecoder(config, weights, device, dtype, int8)
    return GraphDecoder(eager) if device.type == "cuda" else eager
