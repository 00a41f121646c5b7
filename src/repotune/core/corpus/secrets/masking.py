"""Replacing the secrets that were found."""

import re

MASK = "REDACTED"
GAP_MARK = "\0"
"""A mask in a text that is about to be indexed. No source file holds it, as one may hold the word `MASK`."""

Finding = tuple[int, int, str]
"""A finding is a secret's start, end and kind."""


def mask(text: str, found: list[Finding], spelling: str = MASK) -> tuple[str, list[tuple[int, str]]]:
    """Return the text with its secrets masked, and the line and kind of each. Line numbers stay as they were."""
    pieces = []
    masks = []
    position = 0
    line = 1
    for start, end, kind in sorted(found, key=lambda secret: secret[0]):
        if start >= position:
            line += text.count("\n", position, start)
            pieces += [text[position:start], spelling]
            masks.append((line, kind))
        position = max(position, end)
    pieces.append(text[position:])
    return "".join(pieces), masks


def own_word_offsets(text: str, found: list[Finding]) -> tuple[int, ...]:
    """Return where the masked text will have the word of a mask only because its author wrote that word."""
    if MASK not in text:
        return ()
    with_blanks, _ = mask(text, found, GAP_MARK * len(MASK))
    return tuple(word.start() for word in re.finditer(MASK, with_blanks))
