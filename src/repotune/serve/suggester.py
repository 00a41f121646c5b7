"""Where the language server gets its suggestions: from a model of its own, or from a running `repotune serve`."""

from dataclasses import dataclass
from typing import Protocol

from repotune.serve.formatted import Cursor


@dataclass(frozen=True)
class Suggestion:
    text: str
    why_silent: str = ""
    """A sentence for the user, where there is no text."""


class Suggester(Protocol):
    async def ready(self) -> str:
        """Wait until it can answer, and say what does. Raises a `RepotuneError` if nothing will."""

    async def suggest(self, cursor: Cursor) -> Suggestion: ...

    async def warm(self, cursor: Cursor) -> None:
        """Have the cursor's prompt read before anything is typed there."""
