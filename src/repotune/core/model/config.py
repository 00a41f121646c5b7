"""The architectures that repotune runs and exports with its own code: Llama, Qwen2 and Qwen3."""

import math
import reprlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from repotune.errors import ModelError

ARCHITECTURES = ("llama", "qwen2", "qwen3")

MAX_SIZES = {
    "num_hidden_layers": 1024,
    "hidden_size": 65_536,
    "intermediate_size": 1 << 20,
    "num_attention_heads": 1024,
    "num_key_value_heads": 1024,
    "head_dim": 2048,
    "vocab_size": 1 << 22,
    "max_position_embeddings": 1 << 27,
}
"""The limits of a config's sizes. The kernel keeps some rows on its stack, and multiplies sizes in 32 bits."""

_REQUIRED_SIZES = ("num_hidden_layers", "hidden_size", "intermediate_size", "num_attention_heads")
_ROPE_TYPES = ("default", "linear", "llama3")

# These are the values that transformers takes for a key that is missing.
_DEFAULT_MAX_POSITIONS = 2048
_DEFAULT_NORM_EPS = 1e-6
_DEFAULT_ROPE_THETA = 10000
_DEFAULT_MAX_WINDOW_LAYERS = 28
_DEFAULT_QWEN3_HEAD_SIZE = 128


@dataclass(frozen=True)
class ModelConfig:
    architecture: str
    layers: int
    hidden: int
    heads: int
    kv_heads: int
    head_size: int
    intermediate: int
    limit: int
    norm_eps: float
    rope_theta: float
    rope_divisors: tuple[float, ...] | None
    """The divisor of each rotary frequency, in a model whose positions are scaled."""
    tied: bool

    def rotary_frequencies(self) -> np.ndarray:
        """Return the angles by which one position turns each pair of a head: float32 [head_size / 2]."""
        frequencies = _frequencies(self.rope_theta, self.head_size)
        return frequencies / np.array(self.rope_divisors, np.float32) if self.rope_divisors else frequencies


def check_config(hf_config: dict[str, Any], source: Path) -> None:
    """Refuse sizes that no model can have, before anything is allocated or indexed by them."""
    try:
        fault = _fault_in_sizes(hf_config) or _fault_in_shape(hf_config)
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        fault = f"a setting is missing or of the wrong type ({error!r})"
    if fault:
        raise ModelError(f"{source} describes no model that can be run: {fault}. Use the weights' own config.")


def _fault_in_sizes(hf_config: dict[str, Any]) -> str | None:
    is_ours = hf_config.get("model_type") in ARCHITECTURES
    for key, most in MAX_SIZES.items():
        size: Any = hf_config.get(key)
        if size is None:
            if is_ours and key in _REQUIRED_SIZES:
                return f"it does not give {key!r}"
            continue
        # Other architectures have a list for each layer, or 0 for a part that they lack.
        is_number = type(size) is int
        if (is_number and size > most) or (is_ours and not (is_number and size >= 1)):
            return f"`{key}` is {reprlib.repr(size)}, and must be a whole number from 1 to {most:,}"
    return None


def _fault_in_shape(hf_config: dict[str, Any]) -> str | None:
    config = parse_config(hf_config)
    if config is None:
        return None
    if config.heads % config.kv_heads:
        return f"its {config.heads} attention heads cannot share {config.kv_heads} key heads evenly"
    if config.head_size % 2 or not 0 < config.head_size <= MAX_SIZES["head_dim"]:
        return f"its heads have the size {config.head_size}, which must be even and at most {MAX_SIZES['head_dim']:,}"
    if not (0 <= float(config.norm_eps) < math.inf and 0 < config.rope_theta < math.inf and config.limit > 0):
        return "`rms_norm_eps` or `rope_theta` is negative or not finite"
    return None


def why_unsupported(hf_config: dict[str, Any]) -> str | None:
    if hf_config.get("model_type") not in ARCHITECTURES:
        return f"its architecture is {hf_config.get('model_type')}, not Llama, Qwen2 or Qwen3"
    if _has_sliding_window(hf_config):
        return "it uses sliding-window attention"
    rope_type = rope_of(hf_config)["rope_type"]
    if rope_type not in _ROPE_TYPES:
        return f"it uses {rope_type} position scaling"
    if hf_config.get("hidden_act", "silu") != "silu" or hf_config.get("mlp_bias") or hf_config.get("attention_bias"):
        return "its layers have extra biases or an unusual activation"
    if hf_config.get("quantization_config"):
        return "its weights are stored quantised"
    return None


def is_mlx_quantised(hf_config: dict[str, Any]) -> bool:
    return isinstance(hf_config.get("quantization"), dict) and "group_size" in hf_config["quantization"]


def parse_config(hf_config: dict[str, Any]) -> ModelConfig | None:
    """Return the model's shape, or None for a model that has to go through transformers."""
    if why_unsupported(hf_config):
        return None
    heads = hf_config["num_attention_heads"]
    rope = rope_of(hf_config)
    head_size = _head_size(hf_config)
    return ModelConfig(
        architecture=hf_config["model_type"],
        layers=hf_config["num_hidden_layers"],
        hidden=hf_config["hidden_size"],
        heads=heads,
        kv_heads=hf_config.get("num_key_value_heads") or heads,
        head_size=head_size,
        intermediate=hf_config["intermediate_size"],
        limit=hf_config.get("max_position_embeddings", _DEFAULT_MAX_POSITIONS),
        norm_eps=hf_config.get("rms_norm_eps", _DEFAULT_NORM_EPS),
        rope_theta=float(rope["rope_theta"]),
        rope_divisors=_divisors(rope, head_size),
        tied=bool(hf_config.get("tie_word_embeddings")),
    )


def rope_of(hf_config: dict[str, Any]) -> dict[str, Any]:
    """Return the rotary settings, wherever the config keeps them. They always have `rope_theta` and `rope_type`."""
    stated = hf_config.get("rope_parameters") or hf_config.get("rope_scaling") or {}
    theta = hf_config.get("rope_theta", _DEFAULT_ROPE_THETA)
    return {"rope_theta": theta, "rope_type": stated.get("type", "default"), **stated}


def _has_sliding_window(hf_config: dict[str, Any]) -> bool:
    first_sliding_layer = hf_config.get("max_window_layers", _DEFAULT_MAX_WINDOW_LAYERS)
    if hf_config.get("use_sliding_window") and first_sliding_layer < hf_config["num_hidden_layers"]:
        return True
    return "sliding_attention" in (hf_config.get("layer_types") or ())


def _head_size(hf_config: dict[str, Any]) -> int:
    if hf_config.get("head_dim"):
        return hf_config["head_dim"]
    if hf_config["model_type"] == "qwen3":
        return _DEFAULT_QWEN3_HEAD_SIZE
    return hf_config["hidden_size"] // hf_config["num_attention_heads"]


def _frequencies(theta: float, head_size: int) -> np.ndarray:
    exponents = np.arange(0, head_size, 2, dtype=np.float32) / head_size
    return 1 / (theta ** exponents.astype(float)).astype(np.float32)


def _divisors(rope: dict[str, Any], head_size: int) -> tuple[float, ...] | None:
    if rope["rope_type"] == "default":
        return None
    if rope["rope_type"] == "linear":
        return (float(rope["factor"]),) * (head_size // 2)
    # Llama 3 leaves fast frequencies alone, slows the slow ones by the whole factor, and blends those between.
    turns = _frequencies(rope["rope_theta"], head_size) * rope["original_max_position_embeddings"] / (2 * math.pi)
    blended_turns = rope["high_freq_factor"] - rope["low_freq_factor"]
    unscaled_share = ((turns - rope["low_freq_factor"]) / blended_turns).clip(0, 1)
    multipliers = unscaled_share + (1 - unscaled_share) / rope["factor"]
    return tuple((1 / multipliers).tolist())
