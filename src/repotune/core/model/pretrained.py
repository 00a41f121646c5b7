"""A transformers model, loaded quietly and made ready for FIM markers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from torch.nn import functional

from repotune.core.extras import import_bitsandbytes_offline
from repotune.core.model.folders import weight_files
from repotune.core.prompt.families import (
    Family,
    MarkerKind,
    edit_markers,
    find_family,
    markers_of,
    with_edit_markers,
    with_markers,
)
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.errors import ModelError

_EMBEDDING_NAMES = ("embed_tokens.weight", "wte.weight")
_TINY_NORM = 0.1  # of the median row's
_TWIN_COSINE = 0.999


@dataclass(frozen=True)
class PreparedBase:
    """A model whose vocabulary has every marker, and a row for each."""

    model: Any
    tokenizer: Tokenizer
    family: Family | None
    """None if it has no trained markers, and no holes are to be learned."""
    taught: tuple[int, ...]
    """The markers whose rows were missing or untrained. They have start values, and need training."""
    native: bool
    """Whether it came able to fill in the middle."""


def load_pretrained(folder: Path, dtype: torch.dtype | str, four_bit_on: torch.device | None = None) -> Any:
    import_bitsandbytes_offline()
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    options: dict[str, Any] = {"dtype": dtype, "trust_remote_code": False, "output_loading_info": True}
    if four_bit_on:
        four_bit = {"bnb_4bit_quant_type": "nf4", "bnb_4bit_use_double_quant": True, "bnb_4bit_compute_dtype": dtype}
        options["quantization_config"] = transformers.BitsAndBytesConfig(load_in_4bit=True, **four_bit)
        options["device_map"] = {"": four_bit_on}
    try:
        model, found = transformers.AutoModelForCausalLM.from_pretrained(folder, **options)
    except Exception as error:  # transformers, safetensors and torch each raise their own
        cause = " ".join(str(error).split())[:240]
        raise ModelError(f"transformers cannot load {folder} as a causal language model: {cause}") from error
    if missing := sorted(found["missing_keys"]):
        raise ModelError(f"The weights in {folder} lack {', '.join(missing[:3])}. Download or export them again.")
    for module in model.modules():  # or a validation on the CPU would repack the weights in a form that cannot train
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
    original, model = Tokenizer.load(folder), load(folder, dtype)
    rows = model.get_input_embeddings().weight
    if MarkerKind.FIM not in kinds:
        own = trained_family(original, rows, name)
        return PreparedBase(model, original, own, (), own is not None)
    tokenizer, family = with_markers(original, name)
    known, markers = min(len(rows), original.size), markers_of(tokenizer, family)
    tokenizer = with_edit_markers(tokenizer) if MarkerKind.EDIT in kinds else tokenizer
    if taught is None:
        taught = [token for token in markers.opening if token >= known or is_untrained(rows, token)]
        taught += (edit_markers(tokenizer) or []) if edit_markers(original) is None else []
    _grow(model, tokenizer.size)
    _start_markers(model, tokenizer, taught, known)
    native = {markers.prefix, markers.suffix, markers.middle}.isdisjoint(taught)
    return PreparedBase(model, tokenizer, family, tuple(taught), native)


def stored_family(folder: Path, name: str) -> Family | None:
    """As `trained_family`, without loading more than the embeddings."""
    for file in weight_files(folder):
        with safe_open(file, "pt") as stored:
            names = stored.keys()
            if key := next((key for key in names if key.endswith(_EMBEDDING_NAMES)), None):
                return trained_family(Tokenizer.load(folder), stored.get_tensor(key), name)
    return find_family(Tokenizer.load(folder), name)


def trained_family(tokenizer: Tokenizer, rows: torch.Tensor, name: str = "") -> Family | None:
    """The model's marker family, if it has one and was trained on it."""
    family = find_family(tokenizer, name)
    if family is None:
        return None
    markers = markers_of(tokenizer, family)
    core = [token for token in (markers.prefix, markers.suffix, markers.middle) if token is not None]
    return None if any(token >= len(rows) or is_untrained(rows, token) for token in core) else family


@torch.no_grad()
def is_untrained(rows: torch.Tensor, token: int) -> bool:
    """A row that training never reached has decayed to nothing, or has drifted along with the other unused ones."""
    row = rows[token].float()
    blocks = rows.split(8192)
    norms = torch.cat([block.float().norm(dim=1) for block in blocks])
    cosines = torch.cat([functional.cosine_similarity(block.float(), row[None]) for block in blocks])
    return bool(row.norm() < _TINY_NORM * norms.median() or (cosines > _TWIN_COSINE).sum() > 1)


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
def _grow(model: Any, size: int) -> None:
    before = len(model.get_input_embeddings().weight)
    if size > before:  # spare rows, which many models carry, are left as they are
        model.resize_token_embeddings(size, mean_resizing=False)
        for layer in (model.get_input_embeddings(), model.get_output_embeddings()):
            layer.weight[before:] = layer.weight[:before].mean(0, dtype=torch.float32)


@torch.no_grad()
def _start_markers(model: Any, tokenizer: Tokenizer, taught: Sequence[int], known: int) -> None:
    """Start each marker halfway between the average token and a line break, with a little noise to tell them apart.

    As an input that disturbs the base little. As an output, where the head is tied, it is far from being chosen.
    """
    rows, head = model.get_input_embeddings().weight, model.get_output_embeddings().weight
    average = rows[:known].mean(0, dtype=torch.float32)
    line_break = rows[tokenizer.encode("\n")].mean(0, dtype=torch.float32).nan_to_num()
    spread = (rows[:known:16].float() - average).std()
    for token in taught:
        noise = torch.randn(len(average), generator=torch.Generator().manual_seed(token))
        head[token] = head[:known].mean(0, dtype=torch.float32)
        rows[token] = (average + line_break) / 2 + 0.25 * spread * noise.to(rows.device)
