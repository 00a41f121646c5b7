"""A folder or a set of weights as a model that is ready to decode, on the fastest decoder that can run it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from repotune.core.config.sections import Precision
from repotune.core.extras import require_full_install
from repotune.core.model import packed_files
from repotune.core.model.config import ModelConfig, is_mlx_quantised, parse_config, why_unsupported
from repotune.core.model.decoders.kernel import KernelDecoder
from repotune.core.model.decoders.mlx import MlxDecoder
from repotune.core.model.decoders.protocol import Decoder
from repotune.core.model.folders import TRAINED_LENGTH, read_hf_config, stored_shapes
from repotune.core.model.native.library import BLOCK, can_run, fastest_build, why_no_kernel
from repotune.core.model.native.packing import Bits, pack_model
from repotune.core.model.placement import Device, is_cpu
from repotune.core.model.untrained import untrained_tokens
from repotune.core.model.weights import EMBEDDINGS, StoredWeights, check_shapes, unwrapped
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.errors import ModelError

_KERNEL_BITS: dict[Precision, Bits] = {"auto": 8, "int8": 8, "int4": 4}


@dataclass(frozen=True)
class Model:
    decoder: Decoder
    tokenizer: Tokenizer
    embeddings: np.ndarray
    trained_length: int | None = None
    """The longest sequence that the model was trained on, if that is known to be below the decoder's limit."""
    untrained: frozenset[int] = frozenset()
    """The markers and chat tokens that the model was never trained on."""


def load_model(
    folder: Path, device: Device, precision: Precision = "auto", mlx: bool = False, mapped: bool = False
) -> Model:
    """Load a model's folder. One that mlx-lm has quantised runs in MLX, and `mlx` asks that of any other.

    If `mapped`, the kernel's weights are kept in a file, which later loads and other processes share.
    """
    tokenizer = Tokenizer.load(folder)
    hf_config = read_hf_config(folder)
    config = parse_config(hf_config)
    decoder: Decoder
    untrained = None
    if mlx or is_mlx_quantised(hf_config):
        decoder = MlxDecoder(folder)
        embeddings = decoder.embeddings
    elif config and runs_in_kernel(config, device, precision):
        arrays = _kernel_arrays(folder, config, tokenizer, _KERNEL_BITS[precision], mapped)
        decoder = KernelDecoder(config, arrays)
        embeddings = decoder.embeddings
        untrained = frozenset(arrays["untrained"].tolist())
    else:
        _check_torch_can_run(why_unsupported(hf_config), device, precision)
        from repotune.core.model.torch_loading import load_in_torch

        decoder, embeddings = load_in_torch(folder, config, device, precision)
    _check_rows(tokenizer, embeddings, folder)
    if untrained is None:
        untrained = untrained_tokens(tokenizer, embeddings)
    return Model(decoder, tokenizer, embeddings, hf_config.get(TRAINED_LENGTH), untrained)


def build_model(
    config: ModelConfig,
    weights: Mapping[str, np.ndarray],
    tokenizer: Tokenizer,
    device: Device,
    precision: Precision,
    source: Path,
) -> Model:
    """Return a model for `weights` that are known to fit the config. Errors name them by their `source`."""
    embeddings = weights[EMBEDDINGS]
    _check_rows(tokenizer, embeddings, source)
    decoder = build_decoder(config, weights, device, precision)
    return Model(decoder, tokenizer, embeddings, untrained=untrained_tokens(tokenizer, embeddings))


def build_decoder(
    config: ModelConfig, weights: Mapping[str, np.ndarray], device: Device, precision: Precision
) -> Decoder:
    if runs_in_kernel(config, device, precision):
        return KernelDecoder.of(config, weights, _KERNEL_BITS[precision])
    _check_torch_can_run(None, device, precision)
    from repotune.core.model.torch_loading import eager_decoder_of

    return eager_decoder_of(config, weights, device, precision)


def runs_in_kernel(config: ModelConfig, device: Device, precision: Precision) -> bool:
    return precision in _KERNEL_BITS and is_cpu(device) and can_run(config)


def _check_torch_can_run(why_unusual: str | None, device: Device, precision: Precision) -> None:
    if precision not in _KERNEL_BITS:
        reason = f"it does not compute in {precision}"
    elif not is_cpu(device):
        reason = "it runs only on a CPU"
    else:
        reason = why_unusual or why_no_kernel() or f"the model's sizes are not multiples of {BLOCK}"
    if precision == "int4":
        raise ModelError(f"int4 weights need the kernel, which cannot run this model: {reason}. Use --dtype auto.")
    require_full_install(f"The kernel cannot run this model: {reason}. So it")


def _kernel_arrays(
    folder: Path, config: ModelConfig, tokenizer: Tokenizer, bits: Bits, mapped: bool
) -> Mapping[str, np.ndarray]:
    def pack() -> Iterator[tuple[str, np.ndarray]]:
        check_shapes(unwrapped(stored_shapes(folder)), config, folder)
        weights = StoredWeights(folder)
        yield from pack_model(config, weights, fastest_build(), bits)
        yield "untrained", np.array(sorted(untrained_tokens(tokenizer, weights[EMBEDDINGS])), np.int32)

    return packed_files.mapped(folder, f"{fastest_build()}-int{bits}", pack) if mapped else dict(pack())


def _check_rows(tokenizer: Tokenizer, embeddings: np.ndarray, source: Path) -> None:
    if tokenizer.size > len(embeddings):
        raise ModelError(
            f"The tokenizer's vocabulary has {tokenizer.size} tokens, but the weights in {source} have rows for "
            f"{len(embeddings)}. Use the tokenizer that they were trained with."
        )
