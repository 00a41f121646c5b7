"""The architectures that repotune runs and exports with its own code: Llama, Qwen2 and Qwen3."""

import math
from dataclasses import dataclass
from typing import Any

import torch

ARCHITECTURES = ("llama", "qwen2", "qwen3")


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
    """What each rotary frequency is divided by, where positions are scaled."""
    tied: bool

    def rotary_angles(self, positions: torch.Tensor) -> torch.Tensor:
        """In float32: [positions, head_size / 2]."""
        frequencies = _frequencies(self.rope_theta, self.head_size)
        if self.rope_divisors:
            frequencies = frequencies / torch.tensor(self.rope_divisors)
        return positions.float()[:, None] * frequencies.to(positions.device)


def why_unsupported(hf_config: dict[str, Any]) -> str | None:
    if hf_config.get("model_type") not in ARCHITECTURES:
        return f"its architecture is {hf_config.get('model_type')}, not Llama, Qwen2 or Qwen3"
    sliding = (
        hf_config.get("use_sliding_window") and hf_config.get("max_window_layers", 28) < hf_config["num_hidden_layers"]
    )
    if sliding or "sliding_attention" in (hf_config.get("layer_types") or ()):
        return "it uses sliding-window attention"
    if (kind := rope_of(hf_config)["rope_type"]) not in ("default", "linear", "llama3"):
        return f"it uses {kind} position scaling"
    if hf_config.get("hidden_act", "silu") != "silu" or hf_config.get("mlp_bias") or hf_config.get("attention_bias"):
        return "its layers have extra biases or an unusual activation"
    if hf_config.get("quantization_config"):
        return "its weights are stored quantised"
    return None


def parse_config(hf_config: dict[str, Any]) -> ModelConfig | None:
    """None for a model that has to go through transformers."""
    if why_unsupported(hf_config):
        return None
    heads, rope = hf_config["num_attention_heads"], rope_of(hf_config)
    head_size = hf_config.get("head_dim") or (
        128 if hf_config["model_type"] == "qwen3" else hf_config["hidden_size"] // heads
    )
    return ModelConfig(
        architecture=hf_config["model_type"],
        layers=hf_config["num_hidden_layers"],
        hidden=hf_config["hidden_size"],
        heads=heads,
        kv_heads=hf_config.get("num_key_value_heads") or heads,
        head_size=head_size,
        intermediate=hf_config["intermediate_size"],
        limit=hf_config.get("max_position_embeddings", 2048),
        norm_eps=hf_config.get("rms_norm_eps", 1e-6),
        rope_theta=float(rope["rope_theta"]),
        rope_divisors=_divisors(rope, head_size),
        tied=bool(hf_config.get("tie_word_embeddings")),
    )


def rope_of(hf_config: dict[str, Any]) -> dict[str, Any]:
    given = hf_config.get("rope_parameters") or hf_config.get("rope_scaling") or {}
    return {"rope_theta": hf_config.get("rope_theta", 10000), "rope_type": given.get("type", "default"), **given}


def _frequencies(theta: float, head_size: int) -> torch.Tensor:
    return 1.0 / theta ** (torch.arange(0, head_size, 2, dtype=torch.float32) / head_size)


def _divisors(rope: dict[str, Any], head_size: int) -> tuple[float, ...] | None:
    if rope["rope_type"] == "default":
        return None
    if rope["rope_type"] == "linear":
        return (float(rope["factor"]),) * (head_size // 2)
    # Llama 3 leaves fast frequencies alone, slows the slow ones by the whole factor, and blends those between.
    turns = _frequencies(rope["rope_theta"], head_size) * rope["original_max_position_embeddings"] / (2 * math.pi)
    kept = ((turns - rope["low_freq_factor"]) / (rope["high_freq_factor"] - rope["low_freq_factor"])).clamp(0, 1)
    return tuple((1 / (kept + (1 - kept) / rope["factor"])).tolist())
