"""Writing Llama, Qwen2 and Qwen3 as GGUF, and reading the weights back as llama.cpp will see them."""

import json
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path

import gguf
import numpy as np
import torch

from repotune.core import storage
from repotune.core.config.sections import Quantization
from repotune.core.model.config import ModelConfig, parse_config, why_unsupported
from repotune.core.model.folders import read_hf_config
from repotune.core.model.weights import EMBEDDINGS, check_weights, read_weights, tensor_sizes
from repotune.core.prompt.families import Markers
from repotune.core.prompt.layout import Layout
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.errors import ExportError
from repotune.export.gguf_tokenizer import pre_tokenizer_name, write_tokenizer

LAYOUT_KEY = "repotune.layout"
"""Metadata of our own: the layout that the model expects, as JSON."""

_Type = gguf.GGMLQuantizationType
_OWN_TYPES = {"F16": _Type.F16, "Q8_0": _Type.Q8_0, "Q4_0": _Type.Q4_0}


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
    if (reason := why_no_gguf(folder)) or config is None:
        raise ExportError(f"{folder} cannot be written as GGUF: {reason}. Serve it with repotune or transformers.")
    with storage.atomic(target) as scratch:
        if quantization in _OWN_TYPES:
            _write(folder, config, scratch, quantization, markers, name, layout)
            return
        unquantized = scratch.with_suffix(".f16")
        try:
            _write(folder, config, unquantized, "F16", markers, name, layout)
            command = ["llama-quantize", str(unquantized.resolve()), str(scratch.resolve()), quantization]
            done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        finally:
            storage.remove(unquantized)
        if done.returncode:
            raise ExportError(f"llama-quantize failed: {done.stderr.strip()[-200:]}. Choose Q8_0 or Q4_0 instead.")


class GgufWeights(Mapping[str, torch.Tensor]):
    """A file's weights under their Hugging Face names. Each becomes float32 only when it is asked for."""

    def __init__(self, file: Path, config: ModelConfig) -> None:
        names, self._config = {theirs: ours for ours, theirs in _names(config).items()}, config
        self._tensors = {names[tensor.name]: tensor for tensor in gguf.GGUFReader(file).tensors if tensor.name in names}

    def __getitem__(self, name: str) -> torch.Tensor:
        tensor = self._tensors[name]
        values = torch.from_numpy(np.array(gguf.dequantize(tensor.data, tensor.tensor_type), np.float32))
        return _reorder(tensor.name, values, self._config, back=True)

    def __iter__(self) -> Iterator[str]:
        return iter(self._tensors)

    def __len__(self) -> int:
        return len(self._tensors)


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
        writer.add_string(LAYOUT_KEY, json.dumps(asdict(layout)))
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{quantization}"])
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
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
    writer.add_vocab_size(len(weights[EMBEDDINGS]))
    write_tokenizer(writer, Tokenizer.load(folder), len(weights[EMBEDDINGS]), markers)
    if config.rope_divisors and len(set(config.rope_divisors)) == 1:
        writer.add_rope_scaling_type(gguf.RopeScalingType.LINEAR)
        writer.add_rope_scaling_factor(config.rope_divisors[0])
    elif config.rope_divisors:
        writer.add_tensor("rope_freqs.weight", np.array(config.rope_divisors, np.float32))
    for ours, theirs in _names(config).items():
        if ours in weights:
            values = _reorder(theirs, weights[ours].float(), config, back=False).numpy()
            kind = _type_for(theirs, values, _OWN_TYPES[quantization])
            writer.add_tensor(theirs, gguf.quantize(values, kind), raw_dtype=kind)
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    finally:
        writer.close()


def _type_for(name: str, values: np.ndarray, wanted: _Type) -> _Type:
    if values.ndim == 1:
        return _Type.F32
    if values.shape[1] % 32:  # rows must be whole blocks
        return _Type.F16
    # The head decides between near-ties, and four bits there cost far more than they save.
    return _Type.Q8_0 if wanted == _Type.Q4_0 and name in ("token_embd.weight", "output.weight") else wanted


def _names(config: ModelConfig) -> dict[str, str]:
    """GGUF's name for each tensor, by its Hugging Face name."""
    table = gguf.get_tensor_name_map(gguf.MODEL_ARCH[config.architecture.upper()], config.layers)
    return {name: str(table.get_name(name, (".weight", ".bias"))) for name in tensor_sizes(config, 0)}


def _reorder(name: str, values: torch.Tensor, config: ModelConfig, back: bool) -> torch.Tensor:
    """llama.cpp's Llama rotates neighbouring rows of a head, where transformers pairs its two halves."""
    if config.architecture != "llama" or not name.endswith(("attn_q.weight", "attn_k.weight")):
        return values
    half = config.head_size // 2
    return values.unflatten(0, (-1, half, 2) if back else (-1, 2, half)).transpose(1, 2).flatten(0, 2)
