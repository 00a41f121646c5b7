"""A new Qwen3 from the `model:` keys: its config, what is awkward about its shape, and its folder."""

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file

from repotune.core import storage
from repotune.core.model.folders import TRAINED_LENGTH
from repotune.core.model.weights import EMBEDDINGS, Weights
from repotune.core.prompt.families import markers_of, stop_ids, with_markers
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.features.pretrain.params import ModelParams

_BLOCK, _K_BLOCK = 32, 256
_EAGER_UP_TO = 1024  # tokens; plain products beat the CPU's fused attention, but keep every weight in memory


def shape_warnings(params: ModelParams, trained_length: int) -> list[str]:
    rows = {
        "hidden_size": params.hidden_size,
        "intermediate_size": _intermediate(params),
        "num_attention_heads × head_dim": params.num_attention_heads * params.head_size,
    }
    found = []
    for name, size in rows.items():
        better = max(_K_BLOCK, round(size / _K_BLOCK) * _K_BLOCK)
        if size % _BLOCK:
            found.append(f"{name} is {size}, not a multiple of {_BLOCK}, so GGUF leaves rows of that length in F16.")
        elif size % _K_BLOCK and size > _K_BLOCK:
            found.append(f"{name} is {size}, not a multiple of {_K_BLOCK}, so K-quants fall back to larger types.")
        else:
            continue
        found[-1] += f" {better} would quantise well."
    if params.head_size % _BLOCK:
        found.append(
            f"The head size is {params.head_size}, which rules out repotune's int8 kernel, and llama.cpp's quantised "
            "KV cache and flash attention. Prefer 64 or 128: use fewer heads, or set `model.head_dim`."
        )
    if _slides(params, trained_length):
        found.append("With a sliding window the model runs through transformers only, and cannot be written as GGUF.")
    return found


def new_model(params: ModelParams, tokenizer: Tokenizer, trained_length: int, seed: int, on_cpu: bool) -> Any:
    import transformers

    transformers.logging.set_verbosity_error()
    derived = {
        "vocab_size": tokenizer.size,
        "head_dim": params.head_size,
        "num_key_value_heads": params.num_key_value_heads or params.num_attention_heads,
        "intermediate_size": _intermediate(params),
        "max_position_embeddings": params.max_position_embeddings or trained_length,
        "rope_parameters": {"rope_type": "default", "rope_theta": params.rope_theta},
        "use_sliding_window": _slides(params, trained_length),
        "max_window_layers": 0,  # the layers from this one on slide; by default that is none of a small model's
        "bos_token_id": tokenizer.bos_id,
        "eos_token_id": tokenizer.end_ids[0],
        "architectures": ["Qwen3ForCausalLM"],
        TRAINED_LENGTH: trained_length,
    }
    config = transformers.Qwen3Config(**params.model_dump(exclude={"rope_theta"}) | derived)
    torch.manual_seed(seed)
    model = transformers.Qwen3ForCausalLM(config)
    if on_cpu and trained_length <= _EAGER_UP_TO:
        model.set_attn_implementation("eager")
    for layer in model.model.layers:  # each layer starts as the identity, which lets training take a higher rate
        torch.nn.init.zeros_(layer.self_attn.o_proj.weight)
        torch.nn.init.zeros_(layer.mlp.down_proj.weight)
    return model


def save_model(config: Any, weights: Weights, tokenizer: Tokenizer, knows_fim: bool, folder: Path) -> None:
    """As a Hugging Face folder. Only the weights differ from one call to the next, so the folder is always whole."""
    import transformers

    markers = markers_of(tokenizer, with_markers(tokenizer)[1])
    if not knows_fim:  # rows that are alike are how unused markers are told from trained ones
        table = weights[EMBEDDINGS].clone()
        table[markers.opening] = table[markers.opening].mean(0)
        weights = weights | {EMBEDDINGS: table}
    ends = [markers.end, *sorted(stop_ids(tokenizer) - {markers.end})]
    generation = transformers.GenerationConfig(bos_token_id=tokenizer.bos_id, eos_token_id=ends)
    tokenizer.save(folder)
    storage.write_text(folder / "config.json", config.to_json_string())
    storage.write_text(folder / "generation_config.json", generation.to_json_string())
    with storage.atomic(folder / "model.safetensors") as scratch:
        save_file(weights, scratch, {"format": "pt"})


def _intermediate(params: ModelParams) -> int:
    return params.intermediate_size or 3 * params.hidden_size


def _slides(params: ModelParams, trained_length: int) -> bool:
    """A window as long as the context hides nothing."""
    return params.use_sliding_window and params.sliding_window < (params.max_position_embeddings or trained_length)
