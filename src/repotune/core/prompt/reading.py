"""The ways to read a prompt. They differ in what a change of snippets costs, and so in how long snippets last."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Reading:
    in_blocks: bool
    """True for block attention, and False for full attention."""
    lines_per_search: int
    snippet_lines: int
    """The number of lines that a snippet has from the place that was found on, to serve until the next search."""


IN_BLOCKS = Reading(in_blocks=True, lines_per_search=4, snippet_lines=4)
"""New snippets cost their own tokens, and the file stays cached."""
WHOLE = Reading(in_blocks=False, lines_per_search=6, snippet_lines=6)
"""New snippets cost all that follows them, as in any cache of prefixes. So they last longer."""
EACH_LINE_ANEW = Reading(in_blocks=False, lines_per_search=1, snippet_lines=3)
"""Nothing is kept, as in training."""
