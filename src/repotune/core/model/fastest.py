"""Loading a model on the device that serves it soonest. On a Mac, a trial decides between GPU and CPU."""

import time
from pathlib import Path

import torch

from repotune.core.config.sections import Precision
from repotune.core.model.config import parse_config
from repotune.core.model.decoders.mlx import is_mlx_quantised
from repotune.core.model.decoders.protocol import Decoder, Feed
from repotune.core.model.device import choose_device, free_memory, release_memory
from repotune.core.model.folders import read_hf_config, weight_bytes
from repotune.core.model.loading import Model, load_model
from repotune.core.model.native.library import can_run

_CPU = torch.device("cpu")
# While someone types, most of the prompt is cached, and a line is written.
_TRIAL_READ_TOKENS = 64
_TRIAL_WRITTEN_TOKENS = 12
_TRIALS = 2  # the first also compiles the GPU's programs


def load_on_fastest(folder: Path, device_name: str, precision: Precision) -> tuple[Model, torch.device]:
    device = choose_device(device_name)
    model = load_model(folder, device, precision)
    if device_name != "auto" or device.type != "mps" or not _kernel_can_compete(folder, precision):
        return model, device
    rival = load_model(folder, _CPU, precision)
    if _seconds_for_a_line(model.decoder) <= _seconds_for_a_line(rival.decoder):
        return model, device
    del model
    release_memory()
    return rival, _CPU


def _kernel_can_compete(folder: Path, precision: Precision) -> bool:
    hf_config = read_hf_config(folder)
    config = parse_config(hf_config)
    if precision not in ("auto", "int8") or config is None or is_mlx_quantised(hf_config):
        return False
    return can_run(config) and weight_bytes(folder) < free_memory(_CPU)


def _seconds_for_a_line(decoder: Decoder) -> float:
    seconds = []
    for _ in range(_TRIALS):
        cache = decoder.new_cache(_TRIAL_READ_TOKENS + _TRIAL_WRITTEN_TOKENS)
        started = time.perf_counter()
        for count in (_TRIAL_READ_TOKENS, *[1] * _TRIAL_WRITTEN_TOKENS):
            [logits] = decoder.forward([Feed(cache, [0] * count, 1)])
            logits.cpu()  # this waits for the GPU
        seconds.append(time.perf_counter() - started)
    return min(seconds)
