"""Which markers and chat tokens a model was never trained on. Many bases ship some that they have never seen."""

from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from repotune.core.config.sections import ChatStyle
from repotune.core.model.weights import StoredWeights
from repotune.core.prompt.chat import ChatFormat, Message, chat_template
from repotune.core.prompt.families import FAMILIES, Family, find_family, markers_of
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.errors import ModelError

_EMBEDDING_NAMES = ("embed_tokens.weight", "wte.weight")
_DECAYED_NORM_SHARE = 0.1  # of the median row's norm
_TWIN_COSINE = 0.999
_ROWS_PER_SLICE = 8192


def untrained_tokens(tokenizer: Tokenizer, embeddings: np.ndarray) -> frozenset[int]:
    """Return those of the FIM markers and the chat template's tokens that training never reached."""
    spellings = [spelling for family in FAMILIES for spelling in (family.prefix, family.suffix, family.middle)]
    markers = [tokenizer.id_of(spelling) for spelling in spellings if spelling]
    suspects = {token for token in markers if token is not None} | set(_template_tokens(tokenizer))
    return untrained_among(sorted(suspects), embeddings)


def untrained_among(tokens: Sequence[int], embeddings: np.ndarray) -> frozenset[int]:
    """Such a token has no row, or its row has decayed to nothing, or has become the twin of another unused row."""
    with_rows = [token for token in tokens if token < len(embeddings)]
    if not with_rows:
        return frozenset(tokens)
    own_rows = embeddings[with_rows].astype(np.float32)
    own_norms = np.linalg.norm(own_rows, axis=1)
    norms = []
    num_twins = np.full(len(with_rows), -1)  # each row will count itself
    for start in range(0, len(embeddings), _ROWS_PER_SLICE):
        rows = embeddings[start : start + _ROWS_PER_SLICE].astype(np.float32)
        norms.append(np.linalg.norm(rows, axis=1))
        num_twins += (rows @ own_rows.T > _TWIN_COSINE * norms[-1][:, None] * own_norms).sum(0)
    has_decayed = own_norms < _DECAYED_NORM_SHARE * np.median(np.concatenate(norms))
    trained = np.array(with_rows)[~has_decayed & (num_twins < 1)]
    return frozenset(tokens) - set(trained.tolist())


def stored_untrained(folder: Path, tokenizer: Tokenizer) -> frozenset[int]:
    """Return the `untrained_tokens` of the model in a folder, reading only its embeddings. Without any, none is."""
    weights = StoredWeights(folder)
    name = next((name for name in weights if name.endswith(_EMBEDDING_NAMES)), None)
    return untrained_tokens(tokenizer, weights[name]) if name else frozenset()


def stored_family(folder: Path, name: str) -> Family | None:
    tokenizer = Tokenizer.load(folder)
    return trained_family(tokenizer, stored_untrained(folder, tokenizer), name)


def trained_family(tokenizer: Tokenizer, untrained: Collection[int], name: str = "") -> Family | None:
    """Return the model's marker family, if it has one and was trained on it."""
    family = find_family(tokenizer, name)
    if family is None:
        return None
    markers = markers_of(tokenizer, family)
    return None if any(token in untrained for token in (markers.prefix, markers.suffix, markers.middle)) else family


def untrained_chat_token(tokenizer: Tokenizer, untrained: Collection[int]) -> str | None:
    """Return the spelling of a token that the template needs for a plain turn, and that training never reached."""
    suspects = [token for token in _template_tokens(tokenizer) if token in untrained]
    if not suspects:
        return None
    chat = ChatFormat(tokenizer, "template")
    in_a_turn = {*chat.prompt([Message("user", "?")], tokenizer.size).ids, *chat.reply("!")}
    return next((tokenizer.spelling(token) for token in suspects if token in in_a_turn), None)


def usable_chat_style(learned: ChatStyle | None, tokenizer: Tokenizer, untrained: Collection[int]) -> ChatStyle | None:
    """Return the style to chat in unless the user asks for one. None means the tokenizer's default."""
    if learned:
        return learned
    try:
        return "plain" if untrained_chat_token(tokenizer, untrained) else None
    except ModelError:  # a template that cannot be rendered must not keep the model from completing code
        return None


def _template_tokens(tokenizer: Tokenizer) -> list[int]:
    template = chat_template(tokenizer)
    if not template:
        return []
    spelled = [token for token in sorted(tokenizer.control_ids) if (tokenizer.spelling(token) or "") in template]
    return [*spelled, *tokenizer.end_ids[:1]]  # a template may name that one as `eos_token`
