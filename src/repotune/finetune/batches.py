"""A stream's windows as batches for the training loop, dealt to the processes."""

from collections.abc import Sequence
from dataclasses import replace

from repotune.core.train.devices import Devices
from repotune.finetune.anchors import Anchors
from repotune.finetune.packing import Example, Pack, pack
from repotune.finetune.stream import Stream

# This pack keeps a process in step with the others. Its one prediction gives every parameter a gradient of zero.
_FILLER = replace(pack([Example(ids=(0, 0), weights=(0, 0))]), sources=(0,), targets=(0,), weights=(0.0,))


class PackBatches:
    def __init__(
        self,
        stream: Stream,
        batch_tokens: int,
        validation: Sequence[Pack],
        devices: Devices,
        anchors: Anchors | None = None,
    ) -> None:
        self._stream = stream
        self._batch_tokens = batch_tokens
        self._devices = devices
        self._anchors = anchors
        self.validation = share_of(validation, devices)

    def batch(self, position: int) -> tuple[list[Pack], int]:
        packs, next_position = self._stream.batch(position, self._batch_tokens)
        if self._anchors:
            packs += self._anchors.beside(packs, range(position, next_position))
        return share_of(packs, self._devices), next_position


def share_of(packs: Sequence[Pack], devices: Devices) -> list[Pack]:
    """Return the packs that this process computes."""
    return devices.share(packs, _FILLER)
