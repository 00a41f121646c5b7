"""Making a new Qwen3 from the `model:` keys, warning of awkward shapes, and saving it."""

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file

from repotune.core import storage
from repotune.core.model.folders import TRAINED_LENGTH
from repotune.core.model.tensors import Weights
from repotune.core.model.weights import EMBEDDINGS
from repotune.core.prompt.families import markers_of, stop_ids, with_markers
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.features.pretrain.params import ModelParams

_QUANT_BLOCK = 32
_K_QUANT_BLOCK = 256
_DEFAULT_MLP_RATIO = 3
# On a CPU, plain products beat the fused attention, but they keep every attention weight in memory.
_MAX_EAGER_ATTENTION_TOKENS = 1024


def shape_warnings(params: ModelParams, trained_length: int) -> list[str]:
    """Return a warning for each size that will quantise badly or rule out a way of running the model."""
    row_lengths = {
        "hidden_size": params.hidden_size,
        "intermediate_size": _intermediate_size(params),
        "num_attention_heads × head_dim": params.num_attention_heads * params.head_size,
    }
    warnings = []
    for name, size in row_lengths.items():
        problem = _quantization_problem(size)
        if problem:
            better_size = max(_K_QUANT_BLOCK, round(size / _K_QUANT_BLOCK) * _K_QUANT_BLOCK)
            warnings.append(f"{name} is {size}, {problem}. {better_size} would quantise well.")
    if params.head_size % _QUANT_BLOCK:
        warnings.append(
            f"The head size is {params.head_size}, which rules out repotune's int8 kernel, and llama.cpp's quantised "
            "KV cache and flash attention. Prefer 64 or 128: use fewer heads, or set `model.head_dim`."
        )
    if _has_sliding_window(params, trained_length):
        warnings.append(
            "With a sliding window the model runs through transformers only, and cannot be written as GGUF."
        )
    return warnings


def _quantization_problem(row_length: int) -> str | None:
    if row_length % _QUANT_BLOCK:
        return f"not a multiple of {_QUANT_BLOCK}, so GGUF leaves rows of that length in F16"
    if row_length % _K_QUANT_BLOCK and row_length > _K_QUANT_BLOCK:
        return f"not a multiple of {_K_QUANT_BLOCK}, so K-quants fall back to larger types"
    return None


def new_model(params: ModelParams, tokenizer: Tokenizer, trained_length: int, seed: int, on_cpu: bool) -> Any:
    import transformers

    transformers.logging.set_verbosity_error()
    derived = {
        "vocab_size": tokenizer.size,
        "head_dim": params.head_size,
        "num_key_value_heads": params.num_key_value_heads or params.num_attention_heads,
        "intermediate_size": _intermediate_size(params),
        "max_position_embeddings": params.max_position_embeddings or trained_length,
        "rope_parameters": {"rope_type": "default", "rope_theta": params.rope_theta},
        "use_sliding_window": _has_sliding_window(params, trained_length),
        "max_window_layers": 0,  # the layers from this one on slide; by default that is none of a small model's
        "bos_token_id": tokenizer.bos_id,
        "eos_token_id": tokenizer.end_ids[0],
        "architectures": ["Qwen3ForCausalLM"],
        TRAINED_LENGTH: trained_length,
    }
    config = transformers.Qwen3Config(**params.model_dump(exclude={"rope_theta"}) | derived)
    torch.manual_seed(seed)
    model = transformers.Qwen3ForCausalLM(config)
    if on_cpu and trained_length <= _MAX_EAGER_ATTENTION_TOKENS:
        model.set_attn_implementation("eager")
    for layer in model.model.layers:  # each layer starts as the identity, which lets training take a higher rate
        torch.nn.init.zeros_(layer.self_attn.o_proj.weight)
        torch.nn.init.zeros_(layer.mlp.down_proj.weight)
    return model


def save_model(config: Any, weights: Weights, tokenizer: Tokenizer, knows_fim: bool, folder: Path) -> None:
    """Write a Hugging Face folder. Only the weights differ from one call to the next, so the folder is always whole."""
    import transformers

    _, family = with_markers(tokenizer)
    markers = markers_of(tokenizer, family)
    if not knows_fim:  # `untrained_among` knows unused markers by their rows being alike
        table = weights[EMBEDDINGS].clone()
        table[markers.opening] = table[markers.opening].mean(0)
        weights = weights | {EMBEDDINGS: table}
    end_ids = [markers.end, *sorted(stop_ids(tokenizer) - {markers.end})]
    generation = transformers.GenerationConfig(bos_token_id=tokenizer.bos_id, eos_token_id=end_ids)
    tokenizer.save(folder)
    storage.write_text(folder / "config.json", config.to_json_string())
    storage.write_text(folder / "generation_config.json", generation.to_json_string())
    with storage.atomic(folder / "model.safetensors") as scratch:
        save_file(weights, scratch, {"format": "pt"})


def _intermediate_size(params: ModelParams) -> int:
    return params.intermediate_size or _DEFAULT_MLP_RATIO * params.hidden_size


def _has_sliding_window(params: ModelParams, trained_length: int) -> bool:
    """Return whether the model has a window that hides anything. One as long as the context does not."""
    context_tokens = params.max_position_embeddings or trained_length
    return params.use_sliding_window and params.sliding_window < context_tokens
