"""Whether a model was trained on its chat template. Many bases ship one whose tokens they have never seen."""

import torch

from repotune.core.config.sections import ChatStyle
from repotune.core.model.pretrained import is_untrained
from repotune.core.prompt.chat import ChatFormat, Message, chat_template
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.errors import ModelError


def untrained_chat_token(tokenizer: Tokenizer, embeddings: torch.Tensor) -> str | None:
    """Return the spelling of a token that the template needs for a plain turn, and that training never reached."""
    template = chat_template(tokenizer)
    if not template:
        return None
    spelled = [token for token in sorted(tokenizer.control_ids) if (tokenizer.spelling(token) or "") in template]
    suspects = dict.fromkeys([*spelled, *tokenizer.end_ids[:1]])  # a template may name that one as `eos_token`
    untrained = (token for token in suspects if token >= len(embeddings) or is_untrained(embeddings, token))
    in_a_turn: set[int] = set()
    for token in untrained:
        in_a_turn = in_a_turn or _tokens_in_a_turn(tokenizer)  # rendering imports transformers, which takes seconds
        if token in in_a_turn:
            return tokenizer.spelling(token)
    return None


def usable_chat_style(
    learned: ChatStyle | None, tokenizer: Tokenizer, embeddings: torch.Tensor | None
) -> ChatStyle | None:
    """Return the style to chat in unless the user asks for one. None means the tokenizer's default."""
    if learned or embeddings is None:
        return learned
    try:
        return "plain" if untrained_chat_token(tokenizer, embeddings) else None
    except ModelError:  # a template that cannot be rendered must not keep the model from completing code
        return None


def _tokens_in_a_turn(tokenizer: Tokenizer) -> set[int]:
    chat = ChatFormat(tokenizer, "template")
    return {*chat.prompt([Message("user", "?")], tokenizer.size).ids, *chat.reply("!")}
