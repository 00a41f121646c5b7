"""Token healing: back up over a half-typed token, and let the model choose among those that fit what was typed."""

from repotune.core.prompt.tokenizer import Tokenizer

_MOST_TOKENS = 6


def back_up(tokenizer: Tokenizer, ids: list[int]) -> tuple[list[int], bytes]:
    """Split off the longest tail that one token could cover. Returns the ids before it, and its bytes."""
    for count in range(min(_MOST_TOKENS, len(ids)), 0, -1):
        typed = tokenizer.to_bytes(ids[-count:])
        if tokenizer.starting_with(typed):
            return ids[:-count], typed
    return ids, b""


def fitting_tokens(tokenizer: Tokenizer, typed: bytes) -> list[int]:
    """The tokens that may come next while `typed` is still to be written.

    Of those that stop short of it, only the tokenizer's own choices are offered. Any other would leave the model in
    the middle of a spelling that it has never seen.
    """
    allowed = tokenizer.starting_with(typed)
    try:
        text = typed.decode()
    except UnicodeDecodeError:
        return allowed + [token for end in range(1, len(typed)) for token in tokenizer.exactly(typed[:end])]
    firsts = {token for ending in ("", "a", "(") for token in tokenizer.encode(text + ending)[:1]}
    short = [token for token in sorted(firsts) if typed[:-1].startswith(tokenizer.to_bytes([token]))]
    return allowed + short
