"""The decoder that runs `native/decode.c`: quantised weights on a CPU. Without it, `eager.py` does the same work."""

import ctypes
import math
import mmap
from collections.abc import Mapping, Sequence
from ctypes import c_float, c_int32, c_void_p
from typing import Self

import numpy as np

from repotune.core.model.config import ModelConfig
from repotune.core.model.decoders.protocol import Feed, Interrupted, StaticCache, bytes_per_token, ids_of
from repotune.core.model.decoders.states import StatesAndLogits
from repotune.core.model.native.library import fastest_build, own_team, usable_builds
from repotune.core.model.native.packing import Bits, CMatrix, PackedMatrix, pack_model

_INTERRUPTED = 2  # as in decode.c
_VECTORS = ("attention_norm", "qkv_bias", "qk_norm", "mlp_norm")
_MATRICES = ("qkv", "out", "gate_up", "down")


class _CLayer(ctypes.Structure):
    _fields_ = [*((name, c_void_p) for name in _VECTORS), *((name, CMatrix) for name in _MATRICES)]


class _CModel(ctypes.Structure):
    _fields_ = [
        *((name, c_int32) for name in ("depth", "hidden", "heads", "kv_heads", "head_size", "vocabulary")),
        ("epsilon", c_float),
        *((name, c_void_p) for name in ("layers", "final_norm")),
        ("head", CMatrix),
        *((name, c_void_p) for name in ("head_rows", "head_mean", "head_scales", "cos", "sin")),
    ]


class _CFeed(ctypes.Structure):
    _fields_ = [
        ("cache", c_void_p),
        *((name, c_int32) for name in ("capacity", "start", "count", "outputs", "trunk")),
        ("parents", ctypes.POINTER(c_int32)),
    ]


class KernelDecoder:
    rolls_back = True
    can_join = True
    can_branch = True

    def __init__(self, config: ModelConfig, arrays: Mapping[str, np.ndarray], build: str | None = None) -> None:
        """`arrays` are what `pack_model` gives for this build, in memory or mapped from a file."""
        self._config = config
        self._arrays = arrays  # the kernel has only their addresses
        self._library = usable_builds()[build or fastest_build()]
        self.limit = config.limit
        self.precision = f"int{self._matrix('0.down').bits}"
        self.cache_bytes_per_token = bytes_per_token(config, np.float16().itemsize)
        self.embeddings = arrays["embeddings"]
        self.output_rows = arrays.get("output_rows", self.embeddings)
        self._layers = (_CLayer * config.layers)(*map(self._layer, range(config.layers)))
        self._model = _CModel(
            depth=config.layers,
            hidden=config.hidden,
            heads=config.heads,
            kv_heads=config.kv_heads,
            head_size=config.head_size,
            vocabulary=len(self.output_rows),
            epsilon=config.norm_eps,
            layers=ctypes.addressof(self._layers),
            final_norm=self._address("final_norm"),
            head=self._matrix("head"),
            head_rows=self.output_rows.ctypes.data if "head_mean" in arrays else None,
            head_mean=self._address("head_mean"),
            head_scales=self._address("head_scales"),
        )
        self._rotary_table = np.empty((2, 0, 0), np.float32)  # the cosines and the sines

    @classmethod
    def of(
        cls, config: ModelConfig, weights: Mapping[str, np.ndarray], bits: Bits = 8, build: str | None = None
    ) -> Self:
        """Pack weights in memory."""
        return cls(config, dict(pack_model(config, weights, build or fastest_build(), bits)), build)

    def new_cache(self, capacity: int) -> StaticCache:
        return StaticCache(self._config, capacity, _untouched_zeros)

    def forward(self, feeds: Sequence[Feed]) -> list[np.ndarray]:
        return [output.logits for output in self.forward_with_states(feeds)]

    def join(self, target: StaticCache, source: StaticCache, start: int, stop: int) -> None:
        target.check_join(source, start, stop)  # the kernel itself checks no bounds
        model, _table = self._model_for([target, source])
        self._library.kernel_join(
            ctypes.byref(model),
            ctypes.byref(_CFeed(target.block.ctypes.data, target.capacity, len(target.ids), stop - start, 0)),
            ctypes.byref(_CFeed(source.block.ctypes.data, source.capacity, start, stop - start, 0)),
            own_team(),
        )
        target.ids += source.ids[start:stop]

    def forward_with_states(self, feeds: Sequence[Feed], inputs: np.ndarray | None = None) -> list[StatesAndLogits]:
        """A draft head gives `inputs` [tokens, hidden], which are read in place of the embeddings."""
        states = np.array(self.embeddings[ids_of(feeds)] if inputs is None else inputs, np.float32, order="C")
        logits = np.empty((sum(feed.outputs for feed in feeds), self._model.head.rows), np.float32)
        model, _table = self._model_for([feed.cache for feed in feeds])
        interrupt = feeds[0].interrupt
        failure = self._library.kernel_forward(
            ctypes.byref(model),
            (_CFeed * len(feeds))(*map(_c_feed, feeds)),
            len(feeds),
            c_void_p(states.ctypes.data),
            c_void_p(logits.ctypes.data),
            own_team(),
            ctypes.byref(interrupt.flag) if interrupt else None,
        )
        if failure == _INTERRUPTED:
            raise Interrupted
        if failure:
            raise MemoryError
        results = []
        start = 0
        for feed in feeds:
            feed.note_in_cache()
            wanted = slice(start, start + feed.outputs)
            results.append(StatesAndLogits(states[wanted].copy(), logits[wanted, : self._model.vocabulary]))
            start = wanted.stop
        return results

    def _model_for(self, caches: Sequence[StaticCache]) -> tuple[_CModel, np.ndarray]:
        """Return the model with a rotary table for these caches, and that table, which the caller must keep meanwhile.

        Another thread may replace the decoder's own table at any time.
        """
        table = self._rotary_table
        capacity = max(cache.capacity for cache in caches)
        if capacity > table.shape[1]:
            angles = np.arange(capacity, dtype=np.float32)[:, None] * self._config.rotary_frequencies()
            table = np.stack([np.cos(angles), np.sin(angles)])
            self._rotary_table = table
        model = _CModel.from_buffer_copy(self._model)
        model.cos = table[0].ctypes.data
        model.sin = table[1].ctypes.data
        return model, table

    def _layer(self, number: int) -> _CLayer:
        vectors = [self._address(f"{number}.{name}") for name in _VECTORS]
        matrices = [self._matrix(f"{number}.{name}") for name in _MATRICES]
        return _CLayer(*vectors, *matrices)

    def _matrix(self, name: str) -> CMatrix:
        return PackedMatrix.among(self._arrays, name).for_kernel()

    def _address(self, name: str) -> int | None:
        return self._arrays[name].ctypes.data if name in self._arrays else None


def _c_feed(feed: Feed) -> _CFeed:
    cache = feed.cache
    count = len(feed.ids)
    if feed.start + count > cache.capacity or not 0 <= feed.outputs <= count:
        raise IndexError("the feed does not fit its cache")  # the kernel itself checks no bounds
    if 0 < len(feed.parents) < count or not all(-1 <= parent < number for number, parent in enumerate(feed.parents)):
        raise IndexError("the feed's parents are no tree")
    parents = (c_int32 * len(feed.parents))(*feed.parents) if feed.parents else None
    return _CFeed(cache.block.ctypes.data, cache.capacity, feed.start, count, feed.outputs, len(cache.ids), parents)


def _untouched_zeros(shape: tuple[int, ...]) -> np.ndarray:
    """Return an array that takes memory only where it is written, and gives all back when it is dropped."""
    pages = mmap.mmap(-1, math.prod(shape) * np.float16().itemsize, access=mmap.ACCESS_COPY)
    return np.frombuffer(pages, np.float16).reshape(shape)
