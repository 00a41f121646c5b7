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

_MAX_CAUSE_CHARACTERS = 200


@dataclass(frozen=True)
class RowBatch:
    """Rows that go through the model together. Each tensor is [rows, length]."""

    ids: torch.Tensor
    positions: torch.Tensor
    targets: torch.Tensor
    weights: torch.Tensor

    @classmethod
    def of(cls, rows: Sequence[TokenRow]) -> "RowBatch":
        return cls(
            ids=torch.from_numpy(np.stack([row.ids for row in rows])),
            positions=torch.from_numpy(np.stack([row.positions for row in rows])),
            targets=torch.from_numpy(np.stack([row.targets for row in rows])),
            weights=torch.from_numpy(np.stack([row.weights for row in rows])),
        )

    @property
    def weight(self) -> float:
        return float(self.weights.sum())


class PretrainingTask:
    less_memory = "Lower `training.batch_size`, and raise `gradient_accumulation_steps` to make up for it."

    def __init__(self, model: Any, dtype: torch.dtype, compile_mode: str | None) -> None:
        self.module = model
        self.dtype = dtype
        self._compiled = compile_mode is not None
        if compile_mode:  # the layers are alike, so one compilation serves them all
            for layer in model.model.layers:
                layer.compile(mode=compile_mode, dynamic=False)

    def loss(self, piece: RowBatch) -> torch.Tensor:
        head = self.module.lm_head.weight
        device = head.device
        ids = piece.ids.to(device)
        positions = piece.positions.to(device)
        targets = piece.targets.to(device).flatten()
        weights = piece.weights.to(device).flatten()
        with torch.autocast(device.type, self.dtype, enabled=self.dtype != torch.float32):
            hidden = self._compiled_states(ids, positions) if self._compiled else self._states(ids, positions)
        return weighted_cross_entropy(hidden.flatten(0, 1).to(self.dtype), head.to(self.dtype), targets, weights)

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
            cause = " ".join(str(error).split())[:_MAX_CAUSE_CHARACTERS]
            raise TrainingError(
                f"torch.compile failed: {cause}. Install a C++ compiler, or set `training.compile_mode: null`."
            ) from error


class RowBatches:
    """The batches of pretraining, where a position counts rows.

    A step's rows are the same however many processes they are dealt to.
    """

    def __init__(self, open_rows: Callable[[], Rows], params: TrainingParams, workers: int, devices: Devices) -> None:
        """`open_rows` is called again in each loader process, so that no memory map is ever copied."""
        self._dataset = _RowBatchDataset(open_rows, params.batch_size)
        self._devices = devices
        self._num_workers = min(workers, processes.cores())
        self._pieces_per_step = params.gradient_accumulation_steps
        self._rows_between_pieces = params.batch_size * devices.count
        self._loaded_pieces: Iterator[RowBatch] = iter(())
        self._loader_position: int | None = None
        self.rows = self._dataset.rows
        self.rows_per_step = self._rows_between_pieces * self._pieces_per_step
        self.steps_per_epoch = self.rows.per_epoch / self.rows_per_step

        held_out = self.rows.validation()
        batch_size = params.batch_size
        pieces = [RowBatch.of(held_out[start : start + batch_size]) for start in range(0, len(held_out), batch_size)]
        weightless_row = held_out[0]._replace(weights=np.zeros_like(held_out[0].weights))
        self.validation = devices.share(pieces, RowBatch.of([weightless_row]))
        self.bits_per_byte_per_nat = self.rows.tokens_per_byte(held_out) / np.log(2)

    def batch(self, position: int) -> tuple[list[RowBatch], int]:
        if position != self._loader_position:  # the loader reads ahead in order, so a jump needs a new one
            first_row = position + self._devices.rank * self._dataset.batch_size
            first_rows = itertools.count(first_row, self._rows_between_pieces)
            loader = DataLoader(self._dataset, batch_size=None, sampler=first_rows, num_workers=self._num_workers)
            self._loaded_pieces = iter(loader)
        pieces = list(itertools.islice(self._loaded_pieces, self._pieces_per_step))
        self._loader_position = position + self.rows_per_step
        return pieces, self._loader_position


class _RowBatchDataset(Dataset[RowBatch]):
    """The batch that starts at each row."""

    def __init__(self, open_rows: Callable[[], Rows], batch_size: int) -> None:
        self._open_rows = open_rows
        self.batch_size = batch_size

    @cached_property
    def rows(self) -> Rows:
        return self._open_rows()

    def __getitem__(self, start: int) -> RowBatch:
        return RowBatch.of([self.rows.row(position) for position in range(start, start + self.batch_size)])

    def __reduce__(self) -> tuple[Any, ...]:
        return _RowBatchDataset, (self._open_rows, self.batch_size)  # without the open rows
