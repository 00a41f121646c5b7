"""Loading a bare weights file, with its config and tokenizer found beside it or named by the user."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from repotune.core.config.sections import Precision
from repotune.core.config.yaml_files import read_yaml
from repotune.core.model.config import ModelConfig, check_config, parse_config, why_unsupported
from repotune.core.model.folders import locate_tokenizer
from repotune.core.model.loading import Model, build_model
from repotune.core.model.tensors import Converted, Weights, as_array, check_weights, read_checkpoint
from repotune.core.model.weights import EMBEDDINGS, HEAD
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.errors import ModelError

_FIRST_ATTENTION = "model.layers.0.self_attn."


def load_checkpoint(
    file: Path, config_file: Path | None, tokenizer_name: str | None, device: str, precision: Precision
) -> Model:
    weights = read_checkpoint(file)
    config_file = config_file or file.with_name("config.json")
    stated = _read_stated_config(config_file)
    config = _model_config(stated, weights, config_file, file)
    tokenizer = Tokenizer.load(_find_tokenizer(file, config_file, tokenizer_name, stated), config_file.parent)
    check_weights(weights, config, file)
    config = replace(config, norm_eps=float(config.norm_eps))  # YAML may read 1e-5 as a string
    return build_model(config, Converted(weights, as_array), tokenizer, device, precision, file)


def _read_stated_config(config_file: Path) -> dict[str, Any]:
    """Return the file's keys, with those of its `model` section laid over them."""
    if not config_file.is_file():
        raise ModelError(f"There is no config at {config_file}. Name the model's JSON or YAML config with --config.")
    stated = read_yaml(config_file)  # JSON is YAML too
    if isinstance(stated.get("model"), dict):
        return {**stated, **stated["model"]}
    return stated


def _model_config(stated: dict[str, Any], weights: Weights, config_file: Path, file: Path) -> ModelConfig:
    try:
        hf_config = _with_inferred_keys(stated, weights)
        check_config(hf_config, config_file)
        config = parse_config(hf_config)
    except KeyError as error:
        raise ModelError(f"{config_file} does not give {error}. Add it, at the top or under `model`.") from None
    except (TypeError, ValueError, ZeroDivisionError) as error:
        raise ModelError(f"A size in {config_file} is not a valid number ({error}). Mend it.") from None
    if config is None:
        raise ModelError(f"{file} cannot be loaded bare: {why_unsupported(hf_config)}. Give its Hugging Face folder.")
    if EMBEDDINGS in weights:
        num_rows = len(weights[EMBEDDINGS])
        if stated.get("vocab_size") not in (None, num_rows):
            raise ModelError(
                f"{config_file} gives a vocab_size of {stated['vocab_size']}, but the vocabulary of {file} has "
                f"{num_rows} tokens. Use the config that the weights were saved with."
            )
    return config


def _with_inferred_keys(stated: dict[str, Any], weights: Weights) -> dict[str, Any]:
    """Return the config, with the keys that a training config tends to leave out inferred from the weights."""
    inferred: dict[str, Any] = {"model_type": _architecture_of(weights), "tie_word_embeddings": HEAD not in weights}
    query_matrix = weights.get(_FIRST_ATTENTION + "q_proj.weight")
    if query_matrix is not None:
        inferred["head_dim"] = len(query_matrix) // stated["num_attention_heads"]
    return inferred | {key: value for key, value in stated.items() if value is not None}


def _architecture_of(weights: Weights) -> str:
    if _FIRST_ATTENTION + "q_norm.weight" in weights:
        return "qwen3"
    if _FIRST_ATTENTION + "q_proj.bias" in weights:
        return "qwen2"
    return "llama"


def _find_tokenizer(file: Path, config_file: Path, tokenizer_name: str | None, stated: dict[str, Any]) -> Path:
    if tokenizer_name:
        return locate_tokenizer(tokenizer_name)
    if file.with_name("tokenizer.json").is_file():
        return file.parent
    name_in_config = stated.get("tokenizer")
    if isinstance(name_in_config, str):
        beside_config = config_file.parent / name_in_config
        return beside_config if beside_config.exists() else locate_tokenizer(name_in_config)
    raise ModelError(f"There is no tokenizer.json beside {file}, and its config names none. Name one with --tokenizer.")
