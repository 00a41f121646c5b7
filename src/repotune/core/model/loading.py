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
from repotune.core.model.weights import EMBEDDINGS, HEAD, check_weights, read_weights, tensor_sizes
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.errors import ModelError

_MOST_OF_A_GPU = 0.8  # beyond this share of its memory, weights are held in 8 bits


@dataclass(frozen=True)
class Model:
    decoder: Decoder
    tokenizer: Tokenizer
    embeddings: torch.Tensor
    trained_length: int | None = None
    """Where that is known to be shorter than the decoder's limit."""
    untied_head: torch.Tensor | None = None

    @property
    def output_rows(self) -> torch.Tensor:
        return self.embeddings if self.untied_head is None else self.untied_head


def load_model(folder: Path, device: torch.device, precision: Precision = "auto", mlx: bool = False) -> Model:
    """A model that mlx-lm has quantised runs in MLX, and `mlx` asks that of any other."""
    tokenizer, hf_config = Tokenizer.load(folder), read_hf_config(folder)
    trained_length = hf_config.get(TRAINED_LENGTH)
    if mlx or is_mlx_quantised(hf_config):
        decoder = MlxDecoder(folder)
        return _checked(Model(decoder, tokenizer, decoder.embeddings, trained_length, decoder.untied_head), folder)
    if config := parse_config(hf_config):
        check_weights(weights := read_weights(folder), config, folder)
        built = build_model(config, weights, tokenizer, device, precision, folder)
        return replace(built, trained_length=trained_length)
    if precision == "int8":
        raise ModelError(f"int8 weights need Llama, Qwen2 or Qwen3, and {folder} is none of them. Use --dtype auto.")
    model = load_pretrained(folder, choose_dtype(device, precision)).to(device)
    rows, head = model.get_input_embeddings().weight, model.get_output_embeddings().weight
    return _checked(Model(HfDecoder(model), tokenizer, rows, trained_length, head), folder)


def build_model(
    config: ModelConfig,
    weights: Mapping[str, torch.Tensor],
    tokenizer: Tokenizer,
    device: torch.device,
    precision: Precision,
    source: Path,
) -> Model:
    """`weights` are known to fit the config."""
    decoder: Decoder
    if precision in ("auto", "int8") and device.type == "cpu" and can_run(config):
        decoder = KernelDecoder(config, weights)
    else:
        dtype = choose_dtype(device, precision)
        sizes = tensor_sizes(config, tokenizer.size)
        size = sum(math.prod(sizes[name]) for name in weights if name in sizes) * dtype.itemsize
        crowded = precision == "auto" and device.type == "cuda" and size > _MOST_OF_A_GPU * free_memory(device)
        eager = EagerDecoder(config, weights, device, dtype, int8=precision == "int8" or crowded)
        decoder = GraphDecoder(eager) if device.type == "cuda" else eager
    return _checked(Model(decoder, tokenizer, weights[EMBEDDINGS], None, weights.get(HEAD)), source)


def _checked(model: Model, source: Path) -> Model:
    if model.tokenizer.size > len(model.embeddings):
        raise ModelError(
            f"The tokenizer's vocabulary has {model.tokenizer.size} tokens, but the weights in {source} have rows for "
            f"{len(model.embeddings)}. Use the tokenizer that they were trained with."
        )
    return model
