"""Replacing the secrets that were found."""

MASK = "REDACTED"

Finding = tuple[int, int, str]
"""A secret's start, end and kind."""


def mask(text: str, found: list[Finding]) -> tuple[str, list[tuple[int, str]]]:
    """The text without its secrets, and the line and kind of each. Line numbers stay as they were."""
    pieces, places, done, line = [], [], 0, 1
    for start, end, kind in sorted(found, key=lambda secret: secret[0]):
        if start >= done:
            line += text.count("\n", done, start)
            pieces += [text[done:start], MASK]
            places.append((line, kind))
        done = max(done, end)
    return "".join(pieces) + text[done:], places
