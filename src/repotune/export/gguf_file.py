"""Writing Llama, Qwen2 and Qwen3 as GGUF, and reading the weights back as llama.cpp will see them."""

import json
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path

import gguf
import numpy as np
import torch

from repotune.core import storage
from repotune.core.config.sections import Quantization
from repotune.core.model.config import ModelConfig, parse_config, why_unsupported
from repotune.core.model.folders import read_hf_config
from repotune.core.model.tensors import Weights, check_weights, read_weights
from repotune.core.model.weights import EMBEDDINGS, tensor_sizes
from repotune.core.prompt.families import Markers
from repotune.core.prompt.layout import Layout
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.core.runs.layouts import layout_as_json
from repotune.errors import ExportError
from repotune.export.gguf_tokenizer import pre_tokenizer_name, write_tokenizer

LAYOUT_KEY = "repotune.layout"
"""The metadata key under which repotune stores the layout that the model expects, as JSON."""

_Type = gguf.GGMLQuantizationType
_OWN_TYPES = {"F16": _Type.F16, "Q8_0": _Type.Q8_0, "Q4_0": _Type.Q4_0}
_BLOCK_VALUES = 32


def why_no_gguf(folder: Path) -> str | None:
    try:
        pre_tokenizer_name(Tokenizer.load(folder))
    except ExportError as error:
        return str(error)
    return why_unsupported(read_hf_config(folder))


def check_quantization(quantization: Quantization) -> None:
    if quantization not in _OWN_TYPES and not shutil.which("llama-quantize"):
        raise ExportError(
            f"{quantization} needs llama-quantize, which is not on the PATH. Install llama.cpp, or choose one of "
            f"{', '.join(_OWN_TYPES)}."
        )


def write_gguf(
    folder: Path,
    target: Path,
    quantization: Quantization,
    markers: Markers | None,
    name: str,
    layout: Layout | None = None,
) -> None:
    check_quantization(quantization)
    config = parse_config(read_hf_config(folder))
    reason = why_no_gguf(folder)
    if reason or config is None:
        raise ExportError(f"{folder} cannot be written as GGUF: {reason}. Serve it with repotune or transformers.")
    with storage.atomic(target) as scratch:
        if quantization in _OWN_TYPES:
            _write(folder, config, scratch, quantization, markers, name, layout)
            return
        unquantized = scratch.with_suffix(".f16")
        try:
            _write(folder, config, unquantized, "F16", markers, name, layout)
            _run_llama_quantize(unquantized, scratch, quantization)
        finally:
            storage.remove(unquantized)


class GgufWeights(Mapping[str, torch.Tensor]):
    """A file's weights under their Hugging Face names. Each becomes float32 only when it is asked for."""

    def __init__(self, file: Path, config: ModelConfig) -> None:
        self._config = config
        hf_names = {gguf_name: hf_name for hf_name, gguf_name in _gguf_names(config).items()}
        tensors = gguf.GGUFReader(file).tensors
        self._tensors = {hf_names[tensor.name]: tensor for tensor in tensors if tensor.name in hf_names}

    def __getitem__(self, name: str) -> torch.Tensor:
        tensor = self._tensors[name]
        values = torch.from_numpy(np.array(gguf.dequantize(tensor.data, tensor.tensor_type), np.float32))
        return _reorder(tensor.name, values, self._config, back=True)

    def __iter__(self) -> Iterator[str]:
        return iter(self._tensors)

    def __len__(self) -> int:
        return len(self._tensors)


def _run_llama_quantize(source: Path, target: Path, quantization: Quantization) -> None:
    command = ["llama-quantize", str(source.resolve()), str(target.resolve()), quantization]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise ExportError(f"llama-quantize failed: {done.stderr.strip()[-200:]}. Choose Q8_0 or Q4_0 instead.")


def _write(
    folder: Path,
    config: ModelConfig,
    file: Path,
    quantization: str,
    markers: Markers | None,
    name: str,
    layout: Layout | None,
) -> None:
    weights = read_weights(folder)
    check_weights(weights, config, folder)
    writer = gguf.GGUFWriter(file, config.architecture)
    writer.add_name(name)
    if layout:
        writer.add_string(LAYOUT_KEY, json.dumps(layout_as_json(layout) | {"order": layout.format.order}))
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{quantization}"])
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    vocabulary_size = len(weights[EMBEDDINGS])
    add_architecture(writer, config, vocabulary_size)
    write_tokenizer(writer, Tokenizer.load(folder), vocabulary_size, markers)
    _add_rope_scaling(writer, config)
    _add_weights(writer, weights, config, _OWN_TYPES[quantization])
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    finally:
        writer.close()


def add_architecture(writer: gguf.GGUFWriter, config: ModelConfig, vocabulary_size: int) -> None:
    writer.add_block_count(config.layers)
    writer.add_context_length(config.limit)
    writer.add_embedding_length(config.hidden)
    writer.add_feed_forward_length(config.intermediate)
    writer.add_head_count(config.heads)
    writer.add_head_count_kv(config.kv_heads)
    writer.add_key_length(config.head_size)
    writer.add_value_length(config.head_size)
    writer.add_rope_dimension_count(config.head_size)
    writer.add_rope_freq_base(config.rope_theta)
    writer.add_layer_norm_rms_eps(config.norm_eps)
    writer.add_vocab_size(vocabulary_size)


def _add_rope_scaling(writer: gguf.GGUFWriter, config: ModelConfig) -> None:
    if not config.rope_divisors:
        return
    if len(set(config.rope_divisors)) == 1:
        writer.add_rope_scaling_type(gguf.RopeScalingType.LINEAR)
        writer.add_rope_scaling_factor(config.rope_divisors[0])
    else:
        writer.add_tensor("rope_freqs.weight", np.array(config.rope_divisors, np.float32))


def _add_weights(writer: gguf.GGUFWriter, weights: Weights, config: ModelConfig, wanted: _Type) -> None:
    for hf_name, gguf_name in _gguf_names(config).items():
        if hf_name in weights:
            values = _reorder(gguf_name, weights[hf_name].float(), config, back=False).numpy()
            tensor_type = _type_for(gguf_name, values, wanted)
            writer.add_tensor(gguf_name, gguf.quantize(values, tensor_type), raw_dtype=tensor_type)


def _type_for(name: str, values: np.ndarray, wanted: _Type) -> _Type:
    if values.ndim == 1:
        return _Type.F32
    if values.shape[1] % _BLOCK_VALUES:  # quantized rows must be whole blocks
        return _Type.F16
    # The head decides between near-ties, and four bits there cost far more than they save.
    if wanted == _Type.Q4_0 and name in ("token_embd.weight", "output.weight"):
        return _Type.Q8_0
    return wanted


def _gguf_names(config: ModelConfig) -> dict[str, str]:
    """Return GGUF's name for each tensor, by its Hugging Face name."""
    table = gguf.get_tensor_name_map(gguf.MODEL_ARCH[config.architecture.upper()], config.layers)
    return {name: str(table.get_name(name, (".weight", ".bias"))) for name in tensor_sizes(config, 0)}


def _reorder(name: str, values: torch.Tensor, config: ModelConfig, back: bool) -> torch.Tensor:
    """Return a tensor with its rows in llama.cpp's order, or `back` in that of transformers.

    llama.cpp's Llama rotates neighbouring rows of a head, where transformers pairs the head's two halves.
    """
    if config.architecture != "llama" or not name.endswith(("attn_q.weight", "attn_k.weight")):
        return values
    half = config.head_size // 2
    by_head = values.unflatten(0, (-1, half, 2) if back else (-1, 2, half))
    return by_head.transpose(1, 2).flatten(0, 2)
