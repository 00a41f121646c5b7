"""Token healing: back up over a half-typed token, and let the model choose among those that fit what was typed."""

from repotune.core.prompt.tokenizer import Tokenizer

_MAX_HEALED_TOKENS = 6
_CONTINUATIONS = ("", "a", "(")  # what follows a text can change how its first token is chosen


def back_up(tokenizer: Tokenizer, ids: list[int]) -> tuple[list[int], bytes]:
    """Split off the longest tail that one token could cover. Return the ids before the tail, and the tail's bytes."""
    for count in range(min(_MAX_HEALED_TOKENS, len(ids)), 0, -1):
        typed = tokenizer.to_bytes(ids[-count:])
        if tokenizer.starting_with(typed):
            return ids[:-count], typed
    return ids, b""


def fitting_tokens(tokenizer: Tokenizer, typed: bytes) -> list[int]:
    """Return the tokens that may come next while `typed` is still to be written.

    Of the tokens that stop short of its end, only the tokenizer's own choices are offered. Any other would leave the
    model in the middle of a spelling that it has never seen.
    """
    covering = tokenizer.starting_with(typed)
    try:
        text = typed.decode()
    except UnicodeDecodeError:
        return covering + [token for end in range(1, len(typed)) for token in tokenizer.exactly(typed[:end])]
    first_tokens = {token for continuation in _CONTINUATIONS for token in tokenizer.encode(text + continuation)[:1]}
    shorter = [token for token in sorted(first_tokens) if typed[:-1].startswith(tokenizer.to_bytes([token]))]
    return covering + shorter
