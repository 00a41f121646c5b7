"""A piece of code from outside the prompt's window."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Snippet:
    path: str
    text: str
    whole: bool = False
    """True if the text is an editor's buffer of the whole file, and so newer than what is saved."""
