"""Pretraining, as a task and its batches for the training loop."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from repotune.core import processes
from repotune.core.model import torch_private
from repotune.core.train.devices import Devices
from repotune.core.train.loss import weighted_cross_entropy
from repotune.errors import TrainingError
from repotune.features.pretrain.params import TrainingParams
from repotune.features.pretrain.rows import Rows, TokenRow


@dataclass(frozen=True)
class RowBatch:
    """Rows that go through the model together: each tensor is [rows, length]."""

    ids: torch.Tensor
    positions: torch.Tensor
    targets: torch.Tensor
    weights: torch.Tensor

    @classmethod
    def of(cls, rows: Sequence[TokenRow]) -> "RowBatch":
        return cls(*(torch.from_numpy(np.stack(column)) for column in zip(*rows, strict=True)))

    @property
    def weight(self) -> float:
        return float(self.weights.sum())


class PretrainingTask:
    less_memory = "Lower `training.batch_size`, and raise `gradient_accumulation_steps` to make up for it."

    def __init__(self, model: Any, dtype: torch.dtype, compile_mode: str | None) -> None:
        self.module, self.dtype, self._compiled = model, dtype, compile_mode is not None
        if compile_mode:  # the layers are alike, so one compilation serves them all
            for layer in model.model.layers:
                layer.compile(mode=compile_mode, dynamic=False)

    def loss(self, piece: RowBatch) -> torch.Tensor:
        head = self.module.lm_head.weight
        ids, positions, targets, weights = (tensor.to(head.device) for tensor in vars(piece).values())
        with torch.autocast(head.device.type, self.dtype, enabled=self.dtype != torch.float32):
            hidden = self._compiled_states(ids, positions) if self._compiled else self._states(ids, positions)
        hidden, head = hidden.flatten(0, 1).to(self.dtype), head.to(self.dtype)
        return weighted_cross_entropy(hidden, head, targets.flatten(), weights.flatten())

    def _states(self, ids: torch.Tensor, positions: torch.Tensor) -> torch.Tensor:
        # Where the positions start again at 0, transformers starts a new document, and masks attention across.
        return self.module.model(input_ids=ids, position_ids=positions, use_cache=False).last_hidden_state

    def _compiled_states(self, ids: torch.Tensor, positions: torch.Tensor) -> torch.Tensor:
        torch.compiler.cudagraph_mark_step_begin()
        try:
            # Validation is too short to repay a compilation of its own.
            with torch.compiler.set_stance("default" if self.module.training else "force_eager"):
                return self._states(ids, positions)
        except torch_private.compile_error() as error:
            raise TrainingError(
                f"torch.compile failed: {' '.join(str(error).split())[:200]}. Install a C++ compiler, or set "
                "`training.compile_mode: null`."
            ) from error


class RowBatches:
    """A position counts rows. A step's rows are the same however many processes they are dealt to."""

    def __init__(self, open_rows: Callable[[], Rows], params: TrainingParams, workers: int, devices: Devices) -> None:
        """`open_rows` is called again in each loader process, so that no memory map is ever copied."""
        self._blocks, self._devices = _RowBatchDataset(open_rows, params.batch_size), devices
        self._workers, self._accumulation = min(workers, processes.cores()), params.gradient_accumulation_steps
        self._stride = params.batch_size * devices.count
        self.rows, self.rows_per_step = self._blocks.rows, self._stride * self._accumulation
        self._loaded: Iterator[RowBatch] = iter(())
        self._expected: int | None = None
        held_out, size = self.rows.validation(), params.batch_size
        blocks = [RowBatch.of(held_out[start : start + size]) for start in range(0, len(held_out), size)]
        self.validation = devices.share(blocks, RowBatch.of([held_out[0]._replace(weights=held_out[0].weights * 0)]))
        self.bits_per_byte_per_nat = self.rows.tokens_per_byte(held_out) / np.log(2)

    def batch(self, position: int) -> tuple[list[RowBatch], int]:
        if position != self._expected:
            starts = itertools.count(position + self._devices.rank * self._blocks.size, self._stride)
            loader = DataLoader(self._blocks, None, sampler=starts, num_workers=self._workers)
            self._loaded = iter(loader)
        self._expected = position + self.rows_per_step
        return list(itertools.islice(self._loaded, self._accumulation)), self._expected


class _RowBatchDataset(Dataset[RowBatch]):
    def __init__(self, open_rows: Callable[[], Rows], size: int) -> None:
        self._open_rows, self.size = open_rows, size

    @cached_property
    def rows(self) -> Rows:
        return self._open_rows()

    def __getitem__(self, start: int) -> RowBatch:
        return RowBatch.of([self.rows.row(position) for position in range(start, start + self.size)])

    def __reduce__(self) -> tuple[Any, ...]:
        return _RowBatchDataset, (self._open_rows, self.size)
