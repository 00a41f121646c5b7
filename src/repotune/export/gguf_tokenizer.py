"""A tokenizer as GGUF metadata."""

from typing import Any

import gguf

from repotune.core.prompt.families import Markers
from repotune.core.prompt.tokenizer import QWEN2_PATTERN, Tokenizer
from repotune.errors import ExportError

_GPT2 = "gpt-2's own"
# GGUF cannot hold a split pattern, only the name of one that is compiled into llama.cpp.
_PRE_TOKENIZERS = {
    (_GPT2,): "gpt-2",
    ("digits", _GPT2): "smollm",
    (QWEN2_PATTERN,): "qwen2",
    (QWEN2_PATTERN.replace(r"|\p{N}|", r"|\p{N}{1,3}|"),): "llama-bpe",
    ("[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", "[一-龥ࠀ-一가-퟿]+", "digits"): "deepseek-coder",
}


def pre_tokenizer_name(tokenizer: Tokenizer) -> str:
    model = tokenizer.spec["model"]
    if model.get("type", "BPE") != "BPE" or not tokenizer.byte_level:
        raise ExportError("its tokenizer is not byte-level BPE, the only kind that repotune writes to GGUF")
    splits = _splits(tokenizer.spec.get("pre_tokenizer") or {})
    name = _PRE_TOKENIZERS.get(tuple(splits))
    if name is None:
        raise ExportError("its tokenizer splits text by a pattern that llama.cpp does not have")
    if name == "llama-bpe" and not model.get("ignore_merges"):
        return "dbrx"  # the same pattern, without Llama 3's shortcut for whole words
    return name


def write_tokenizer(writer: gguf.GGUFWriter, tokenizer: Tokenizer, rows: int, markers: Markers | None) -> None:
    added = {entry["id"] for entry in tokenizer.spec.get("added_tokens", [])}

    def token_type(token: int) -> gguf.TokenType:
        if token in tokenizer.control_ids:
            return gguf.TokenType.CONTROL
        if token in added:
            return gguf.TokenType.USER_DEFINED
        return gguf.TokenType.NORMAL if tokenizer.spelling(token) else gguf.TokenType.UNUSED

    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(pre_tokenizer_name(tokenizer))
    writer.add_token_list([tokenizer.spelling(token) or f"[PAD{token}]" for token in range(rows)])
    writer.add_token_types([token_type(token) for token in range(rows)])
    merges = tokenizer.spec["model"]["merges"]
    writer.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in merges])
    writer.add_add_bos_token(tokenizer.adds_bos)
    writer.add_add_eos_token(False)
    template = tokenizer.config.get("chat_template")
    # Ollama would prefer one that thinks to the Modelfile's, and then has no place for a suffix.
    if isinstance(template, str) and not (markers and "<think>" in template):
        writer.add_chat_template(template)
    for name, token in _special_ids(tokenizer, markers).items():
        if token is not None:
            writer.add_uint32(f"tokenizer.ggml.{name}_token_id", token)


def _special_ids(tokenizer: Tokenizer, markers: Markers | None) -> dict[str, int | None]:
    """Return the ids of the special tokens, by GGUF's names for them."""
    end_ids = (markers.end, *tokenizer.end_ids) if markers else tokenizer.end_ids
    distinct_end_ids = dict.fromkeys(end_ids)
    # llama.cpp stops at each of these three, and at the repository and file markers.
    ids: dict[str, int | None] = dict(zip(("eos", "eot", "eom"), distinct_end_ids, strict=False))
    ids["bos"] = ids.get("eos") if tokenizer.bos_id is None else tokenizer.bos_id
    if markers:
        ids["fim_pre"] = markers.prefix
        ids["fim_suf"] = markers.suffix
        ids["fim_mid"] = markers.middle
        ids["fim_rep"] = markers.repository
        ids["fim_sep"] = markers.file
    return ids


def _splits(node: dict[str, Any]) -> list[str]:
    """Return the ways in which a pre-tokenizer splits text, in order."""
    match node.get("type"):
        case "Sequence":
            return [split for step in node["pretokenizers"] for split in _splits(step)]
        case "ByteLevel":
            return [_GPT2] if node.get("use_regex", True) else []
        case "Digits" if node.get("individual_digits"):
            return ["digits"]
        case "Split":
            return [node["pattern"].get("Regex", "")]
    return ["unknown"]
