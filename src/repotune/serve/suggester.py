"""Where the language server gets its suggestions: from a model of its own, or from a running `repotune serve`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from repotune.core.imports.missing import Insertion
from repotune.serve.counting import Tally
from repotune.serve.formatted import Cursor


@dataclass(frozen=True)
class Suggestion:
    text: str
    why_silent: str = ""
    """A sentence that tells the user why there is no text."""
    alternatives: tuple[str, ...] = ()
    tally: Tally | None = field(default=None, compare=False)
    """What counts the editor's reports on this suggestion, if it makes any and counting is on."""


@dataclass(frozen=True)
class ModelChoice:
    """The run or base that a model in this process was loaded from, and the working trees that it follows."""

    name: str
    repositories: Sequence[Path] = ()


@dataclass(frozen=True)
class Condition:
    state: Literal["loading", "indexing", "ready", "failed"]
    model: str = ""
    failure: str = ""


Progress = Callable[[Suggestion], object]
"""A function that is given the lines of a suggestion so far."""


class Suggester(Protocol):
    choice: ModelChoice | None
    """This is None if the model is another server's."""

    def condition(self) -> Condition:
        """Return how things stand, at once."""

    async def ready(self) -> str:
        """Wait until suggestions can be had, and name their source. Raise a `RepotuneError` if there will be none."""

    async def suggest(self, cursor: Cursor, progress: Progress | None = None) -> Suggestion:
        """Return the suggestion. One that can be had line by line is first given to `progress` in that way."""

    async def imports(self, cursor: Cursor, suggestion: str) -> list[Insertion]:
        """Return the insertions that import the names which a suggestion at the cursor uses."""

    async def warm(self, cursor: Cursor) -> None:
        """Have the cursor's prompt read before anything is typed there."""

    def opened(self, path: str, text: str) -> None:
        """Have a file read before its cursor is known. This returns at once."""
