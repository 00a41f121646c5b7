"""A bare weights file, with its config and tokenizer found beside it or named by the user."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from repotune.core.config.sections import Precision
from repotune.core.config.yaml_files import read_yaml
from repotune.core.model.config import parse_config, why_unsupported
from repotune.core.model.folders import locate_tokenizer
from repotune.core.model.loading import Model, build_model
from repotune.core.model.weights import EMBEDDINGS, HEAD, Weights, check_weights, read_checkpoint
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.errors import ModelError

_FIRST_LAYER = "model.layers.0.self_attn."


def load_checkpoint(
    file: Path, config_file: Path | None, tokenizer_name: str | None, device: torch.device, precision: Precision
) -> Model:
    weights = read_checkpoint(file)
    config_file = config_file or file.with_name("config.json")
    if not config_file.is_file():
        raise ModelError(f"There is no config at {config_file}. Name the model's JSON or YAML config with --config.")
    outer = read_yaml(config_file)  # JSON is YAML too
    given = {**outer, **outer["model"]} if isinstance(outer.get("model"), dict) else outer
    try:
        hf_config = _completed(given, weights)
        config = parse_config(hf_config)
    except KeyError as error:
        raise ModelError(f"{config_file} does not give {error}. Add it, at the top or under `model`.") from None
    except (TypeError, ValueError, ZeroDivisionError) as error:
        raise ModelError(f"A size in {config_file} is not a valid number ({error}). Mend it.") from None
    if config is None:
        raise ModelError(f"{file} cannot be loaded bare: {why_unsupported(hf_config)}. Give its Hugging Face folder.")
    if EMBEDDINGS in weights and given.get("vocab_size") not in (None, rows := len(weights[EMBEDDINGS])):
        raise ModelError(
            f"{config_file} gives a vocab_size of {given['vocab_size']}, but the vocabulary of {file} has {rows} "
            "tokens. Use the config that the weights were saved with."
        )
    tokenizer = Tokenizer.load(_find_tokenizer(file, config_file, tokenizer_name, given), config_file.parent)
    check_weights(weights, config, file)
    return build_model(replace(config, norm_eps=float(config.norm_eps)), weights, tokenizer, device, precision, file)


def _completed(hf_config: dict[str, Any], weights: Weights) -> dict[str, Any]:
    """What a training config leaves out, the weights tell."""
    kind = "qwen2" if _FIRST_LAYER + "q_proj.bias" in weights else "llama"
    inferred: dict[str, Any] = {
        "model_type": "qwen3" if _FIRST_LAYER + "q_norm.weight" in weights else kind,
        "tie_word_embeddings": HEAD not in weights,
    }
    if (query := weights.get(_FIRST_LAYER + "q_proj.weight")) is not None:
        inferred["head_dim"] = len(query) // hf_config["num_attention_heads"]
    return inferred | {key: value for key, value in hf_config.items() if value is not None}


def _find_tokenizer(file: Path, config_file: Path, flag: str | None, hf_config: dict[str, Any]) -> Path:
    if flag:
        return locate_tokenizer(flag)
    if file.with_name("tokenizer.json").is_file():
        return file.parent
    if isinstance(named := hf_config.get("tokenizer"), str):
        return beside if (beside := config_file.parent / named).exists() else locate_tokenizer(named)
    raise ModelError(f"There is no tokenizer.json beside {file}, and its config names none. Name one with --tokenizer.")
