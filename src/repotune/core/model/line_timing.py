"""How long a base would take to answer a new line on this machine, from a few layers of random weights."""

import math
import time

from repotune.core.config.sections import Precision
from repotune.core.model.decoders.protocol import Decoder, Feed
from repotune.core.model.loading import build_decoder
from repotune.core.model.placement import takes_cpu_lengths
from repotune.core.model.shapes import Shape

# These describe the mean new line on a CPU. CUDA's prompts are longer.
_CACHED_TOKENS = 700
_READ_TOKENS = 280  # in PSM order, whose suffix is read again at each line
_CUDA_SCALE = 3
_STEPS = 6  # with drafts

_PROBE_PARAMETERS = 100e6  # so many do not stay in a processor's cache
_PROBE_VOCABULARY = 1024
_TRIALS = 3


def seconds_for_a_line(shape: Shape, device: str, precision: Precision = "auto") -> float:
    layers = shape.config.layers
    layer_parameters = shape.cut_down(1, 0).parameters
    probe = shape.cut_down(min(layers, math.ceil(_PROBE_PARAMETERS / layer_parameters)), _PROBE_VOCABULARY)
    decoder = build_decoder(probe.config, probe.random_weights(), device, precision)
    scale = 1 if takes_cpu_lengths(device) else _CUDA_SCALE
    reading = _least_seconds(decoder, scale * _CACHED_TOKENS, scale * _READ_TOKENS) * layers / probe.config.layers
    # A step's time follows the weights that it reads, which include one table of the vocabulary.
    step_parameters = shape.cut_down(layers, shape.vocabulary).parameters
    step = _least_seconds(decoder, scale * _CACHED_TOKENS, 1) * step_parameters / probe.parameters
    return reading + _STEPS * step


def _least_seconds(decoder: Decoder, cached_tokens: int, new_tokens: int) -> float:
    """The first trial also compiles a GPU's programs, and another program may disturb any."""
    cache = decoder.new_cache(cached_tokens + new_tokens)
    seconds = []
    for _ in range(_TRIALS):
        cache.ids = [0] * cached_tokens  # attending takes as long, whatever the cache holds
        started = time.perf_counter()
        decoder.forward([Feed(cache, [0] * new_tokens, 1)])
        seconds.append(time.perf_counter() - started)
    return min(seconds)
