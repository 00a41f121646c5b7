"""A model's weights in the form that the kernel reads."""

import ctypes
from collections.abc import Callable, Iterator, Mapping
from ctypes import c_float, c_int32, c_void_p
from typing import Literal, NamedTuple, Self

import numpy as np

from repotune.core.model.config import ModelConfig
from repotune.core.model.native.library import BLOCK, own_team, usable_builds
from repotune.core.model.weights import EMBEDDINGS, FINAL_NORM, HEAD, layer_weights

Bits = Literal[4, 8]

MIN_SHORTLISTED_ROWS = {8: 100_000, 4: 4096}
"""By the layers' bits: a head of so many rows has four, which only find the tokens that get their true logits."""

_MAX_COLUMN_SCALE = 8
_SAMPLED_ROWS = 4096
_SCALE_BYTES = 2
_ROWS_PER_SLICE = 4096


class CMatrix(ctypes.Structure):
    """The `Matrix` of blocks.h."""

    _fields_ = (("blocks", c_void_p), ("rows", c_int32), ("columns", c_int32), ("bits", c_int32), ("unit", c_float))


class PackedMatrix(NamedTuple):
    blocks: np.ndarray
    """The bytes of the blocks, as [rows, blocks in a row, bytes in a block]."""
    unit: float

    @classmethod
    def among(cls, arrays: Mapping[str, np.ndarray], name: str) -> Self:
        return cls(arrays[name], arrays[f"{name}_unit"].item())

    def as_arrays(self, name: str) -> list[tuple[str, np.ndarray]]:
        return [(f"{name}_unit", np.array([self.unit], np.float32)), (name, self.blocks)]

    def for_kernel(self) -> CMatrix:
        rows, blocks_in_a_row, block_bytes = self.blocks.shape
        bits = (block_bytes - _SCALE_BYTES) * 8 // BLOCK
        return CMatrix(self.blocks.ctypes.data, rows, blocks_in_a_row * BLOCK, bits, self.unit)


def pack_model(
    config: ModelConfig, weights: Mapping[str, np.ndarray], build: str, bits: Bits = 8
) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the arrays of a `KernelDecoder` by name, one at a time, in the order in which a step reads them."""
    library = usable_builds()[build]
    for number in range(config.layers):
        for name, array in _pack_layer(config, layer_weights(weights, number), library, bits):
            yield f"{number}.{name}", array
    final_norm = weights[FINAL_NORM].astype(np.float32)
    yield "final_norm", final_norm

    rows = weights[HEAD if HEAD in weights else EMBEDDINGS]
    if len(rows) < MIN_SHORTLISTED_ROWS[bits]:
        yield from packed(library, rows).as_arrays("head")
    else:
        mean = rows.mean(0, dtype=np.float32)  # four bits are too few to spend any on what all rows share
        scales = _column_scales(rows, final_norm)
        yield from packed(library, rows, 4, lambda floats: (floats - mean) / scales).as_arrays("head")
        yield "head_mean", mean
        yield "head_scales", scales
    if HEAD in weights:
        yield "output_rows", rows.astype(np.float16)
        rows = weights[EMBEDDINGS]
    yield "embeddings", rows.astype(np.float16)


def _pack_layer(
    config: ModelConfig, layer: Mapping[str, np.ndarray], library: ctypes.CDLL, bits: Bits
) -> Iterator[tuple[str, np.ndarray]]:
    if "q_proj.bias" in layer:
        yield "qkv_bias", np.concatenate([layer[f"{name}_proj.bias"] for name in "qkv"]).astype(np.float32)
    if "q_norm.weight" in layer:
        norms = [layer["q_norm.weight"]] * config.heads + [layer["k_norm.weight"]] * config.kv_heads
        yield "qk_norm", np.stack(norms).astype(np.float32)

    qkv = np.concatenate([layer[f"{name}_proj.weight"] for name in "qkv"])
    yield from _pack_after_norm(("attention_norm", "qkv"), layer["input_layernorm.weight"], qkv, library, bits)
    yield from packed(library, layer["o_proj.weight"], bits).as_arrays("out")
    # Each panel holds some rows of the gate, and then the same rows of the up projection.
    half_panel = (-1, library.kernel_panel() // 2, config.hidden)
    halves = [_padded(layer[f"{name}_proj.weight"]).reshape(half_panel) for name in ("gate", "up")]
    gate_up = np.concatenate(halves, 1).reshape(-1, config.hidden)
    yield from _pack_after_norm(
        ("mlp_norm", "gate_up"), layer["post_attention_layernorm.weight"], gate_up, library, bits
    )
    yield from packed(library, layer["down_proj.weight"], bits).as_arrays("down")


def _pack_after_norm(
    names: tuple[str, str], norm: np.ndarray, matrix: np.ndarray, library: ctypes.CDLL, bits: Bits
) -> Iterator[tuple[str, np.ndarray]]:
    norm_name, matrix_name = names
    norm = norm.astype(np.float32)
    if bits == 8:
        yield norm_name, norm
        yield from packed(library, matrix).as_arrays(matrix_name)
    else:
        scales = _column_scales(matrix, norm)
        yield norm_name, norm * scales
        yield from packed(library, matrix, bits, lambda floats: floats / scales).as_arrays(matrix_name)


def _column_scales(matrix: np.ndarray, norm: np.ndarray) -> np.ndarray:
    """Return what to divide a matrix's columns by, and to multiply its inputs by, so that four bits lose the least.

    A large column makes its whole block coarse, and an input that the norm before it enlarges magnifies any error.
    """
    spreads = matrix[:: max(1, len(matrix) // _SAMPLED_ROWS)].astype(np.float32).std(0)
    tiny = np.float32(1e-12)
    scales: np.ndarray = np.sqrt((spreads + tiny) / (np.abs(norm) + tiny))
    return np.clip(scales / np.median(scales), 1 / _MAX_COLUMN_SCALE, _MAX_COLUMN_SCALE)


def packed(
    library: ctypes.CDLL, matrix: np.ndarray, bits: Bits = 8, change: Callable[[np.ndarray], np.ndarray] | None = None
) -> PackedMatrix:
    """Return a matrix as this build's blocks, padded with zeros both ways. `change` is first applied to its rows."""
    rows = whole_blocks(matrix.shape[0])
    columns = whole_blocks(matrix.shape[1])
    blocks = np.empty((rows, columns // BLOCK, BLOCK * bits // 8 + _SCALE_BYTES), np.uint8)
    # The matrix goes a slice at a time, so that the head never has a whole float32 copy.
    spans = [slice(start, start + _ROWS_PER_SLICE) for start in range(0, rows, _ROWS_PER_SLICE)]

    def floats_in(span: slice) -> np.ndarray:
        floats = np.ascontiguousarray(matrix[span], np.float32)
        return _padded(change(floats) if change else floats)

    library.kernel_unit.restype = c_float
    unit = library.kernel_unit(c_float(max(np.abs(floats_in(span)).max() for span in spans)), bits)
    for span in spans:
        floats = floats_in(span)
        target = PackedMatrix(blocks[span], unit).for_kernel()
        library.kernel_pack(c_void_p(floats.ctypes.data), ctypes.byref(target), own_team())
    return PackedMatrix(blocks, unit)


def whole_blocks(size: int) -> int:
    """Round `size` up to a multiple of `BLOCK`."""
    return (size + BLOCK - 1) // BLOCK * BLOCK


def _padded(matrix: np.ndarray) -> np.ndarray:
    padding = [(0, whole_blocks(size) - size) for size in matrix.shape]
    return np.pad(matrix, padding) if any(after for _, after in padding) else matrix
