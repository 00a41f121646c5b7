"""Loading a transformers model quietly, and making it ready for FIM markers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from repotune.core.extras import import_bitsandbytes_offline
from repotune.core.model.tensors import as_array
from repotune.core.model.untrained import trained_family, untrained_among, untrained_tokens
from repotune.core.prompt.families import (
    Family,
    MarkerKind,
    edit_markers,
    markers_of,
    with_edit_markers,
    with_markers,
)
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.errors import ModelError

_MAX_CAUSE_CHARACTERS = 240
_MARKER_NOISE_SHARE = 0.25  # of the embeddings' standard deviation
_DEVIATION_STRIDE = 16  # that deviation is measured on one row in so many


@dataclass(frozen=True)
class PreparedBase:
    """A model whose vocabulary has every marker, and a row for each."""

    model: Any
    tokenizer: Tokenizer
    family: Family | None
    """The marker family. It is None if the model has no trained markers, and no holes are to be learned."""
    taught: tuple[int, ...]
    """The markers whose rows were missing or untrained. They have start values, and need training."""
    native: bool
    """True if the model could fill in the middle as it came."""


def load_pretrained(folder: Path, dtype: torch.dtype | str, four_bit_on: torch.device | None = None) -> Any:
    import_bitsandbytes_offline()
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    options: dict[str, Any] = {"dtype": dtype, "trust_remote_code": False, "output_loading_info": True}
    if four_bit_on:
        options["quantization_config"] = transformers.BitsAndBytesConfig(
            load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_use_double_quant=True, bnb_4bit_compute_dtype=dtype
        )
        options["device_map"] = {"": four_bit_on}
    try:
        model, loading_info = transformers.AutoModelForCausalLM.from_pretrained(folder, **options)
    except Exception as error:  # transformers, safetensors and torch each raise their own
        cause = " ".join(str(error).split())[:_MAX_CAUSE_CHARACTERS]
        raise ModelError(f"transformers cannot load {folder} as a causal language model: {cause}") from error
    missing = sorted(loading_info["missing_keys"])
    if missing:
        raise ModelError(f"The weights in {folder} lack {', '.join(missing[:3])}. Download or export them again.")
    # Without this, a validation on the CPU would repack 4-bit weights in a form that cannot train.
    for module in model.modules():
        if hasattr(module, "support_avx512bf16_for_cpu"):
            module.support_avx512bf16_for_cpu = False
    return model.eval()


def prepare_base(
    folder: Path,
    dtype: torch.dtype | str,
    name: str = "",
    taught: Sequence[int] | None = None,
    kinds: MarkerKind = MarkerKind.FIM,
    load: Callable[[Path, Any], Any] = load_pretrained,
) -> PreparedBase:
    """Load a base and give it these `kinds` of marker. The edit markers need the FIM ones.

    `taught` repeats an earlier finding, so that the dtype cannot change it.
    """
    original_tokenizer = Tokenizer.load(folder)
    model = load(folder, dtype)
    rows = as_array(model.get_input_embeddings().weight)
    if MarkerKind.FIM not in kinds:
        own_family = trained_family(original_tokenizer, untrained_tokens(original_tokenizer, rows), name)
        return PreparedBase(model, original_tokenizer, own_family, taught=(), native=own_family is not None)

    tokenizer, family = with_markers(original_tokenizer, name)
    markers = markers_of(tokenizer, family)
    if MarkerKind.EDIT in kinds:
        tokenizer = with_edit_markers(tokenizer)
    num_known_tokens = min(len(rows), original_tokenizer.size)
    if taught is None:
        untrained = untrained_among(markers.opening, rows)
        taught = [token for token in markers.opening if token >= num_known_tokens or token in untrained]
        if edit_markers(original_tokenizer) is None:
            taught += edit_markers(tokenizer) or []
    _grow_vocabulary(model, tokenizer.size)
    _initialize_markers(model, tokenizer, taught, num_known_tokens)
    native = {markers.prefix, markers.suffix, markers.middle}.isdisjoint(taught)
    return PreparedBase(model, tokenizer, family, tuple(taught), native)


def is_tied(model: Any) -> bool:
    return bool(model.get_output_embeddings().weight.data_ptr() == model.get_input_embeddings().weight.data_ptr())


def untie(model: Any) -> None:
    """Give the head weights of its own, so that changing it leaves the embeddings alone."""
    if is_tied(model):
        head = model.get_output_embeddings()
        head.weight = torch.nn.Parameter(head.weight.detach().clone())
        model.config.tie_word_embeddings = False
        model.all_tied_weights_keys = {}


@torch.no_grad()
def _grow_vocabulary(model: Any, size: int) -> None:
    old_size = len(model.get_input_embeddings().weight)
    if size > old_size:  # spare rows, which many models carry, are left as they are
        model.resize_token_embeddings(size, mean_resizing=False)
        for layer in (model.get_input_embeddings(), model.get_output_embeddings()):
            layer.weight[old_size:] = layer.weight[:old_size].mean(0, dtype=torch.float32)


@torch.no_grad()
def _initialize_markers(model: Any, tokenizer: Tokenizer, taught: Sequence[int], num_known_tokens: int) -> None:
    """Start each marker halfway between the average token and a line break, with a little noise to tell them apart.

    As an input, such a row disturbs the base little. As an output, where the head is tied, it is far from being chosen.
    """
    rows = model.get_input_embeddings().weight
    head = model.get_output_embeddings().weight
    average = rows[:num_known_tokens].mean(0, dtype=torch.float32)
    line_break = rows[tokenizer.encode("\n")].mean(0, dtype=torch.float32).nan_to_num()
    deviation = (rows[:num_known_tokens:_DEVIATION_STRIDE].float() - average).std()
    for token in taught:
        noise = torch.randn(len(average), generator=torch.Generator().manual_seed(token))
        head[token] = head[:num_known_tokens].mean(0, dtype=torch.float32)
        rows[token] = (average + line_break) / 2 + _MARKER_NOISE_SHARE * deviation * noise.to(rows.device)
