"""The parts of a prompt as token ids, and what is cut from them when they do not fit."""

from dataclasses import dataclass
from typing import NamedTuple

from repotune.core.prompt.context.snippets import Snippet


class EncodedSnippet(NamedTuple):
    header: list[int]
    text: list[int]
    source: Snippet

    @property
    def num_tokens(self) -> int:
        return len(self.header) + len(self.text)


@dataclass
class Pieces:
    opening: list[int]
    """The repository's name, with its marker. A continuous format names a file here too."""
    snippets: list[EncodedSnippet]
    """The best snippet is the last, so that it stands closest to the cursor."""
    header: list[int]
    """The name of the cursor's file, with its marker."""
    prefix: list[int]
    suffix: list[int]
    lead: list[int]
    num_recent_tokens: int = 0
    """The number of tokens before the cursor that attend to all blocks."""
    suffix_break: tuple[int, int] | None = None
    """The number of the suffix's tokens up to its first line break, and the token that this break would have alone."""

    @property
    def num_file_tokens(self) -> int:
        """The number of tokens that the cursor's own file takes."""
        return len(self.header) + len(self.prefix) + len(self.suffix) + len(self.lead)

    def cut_to(self, room: int) -> None:
        """Drop snippets, the worst first, until the pieces fit in `room` tokens. If they still do not, cut the file."""
        room_for_snippets = room - len(self.opening) - self.num_file_tokens
        while self.snippets and sum(snippet.num_tokens for snippet in self.snippets) > room_for_snippets:
            del self.snippets[0]
        if room_for_snippets < 0:
            self.opening = []
            self.header = []
            self._cut_far_ends(room)

    def _cut_far_ends(self, room: int) -> None:
        # The suffix keeps a quarter of the room, and more if the rest does not need it.
        room_for_suffix = max(room // 4, room - len(self.prefix) - len(self.lead))
        self.suffix = self.suffix[:room_for_suffix]
        room -= len(self.suffix)
        self.lead = _last(self.lead, room)
        self.prefix = _last(self.prefix, room - len(self.lead))


def _last(ids: list[int], count: int) -> list[int]:
    return ids[max(0, len(ids) - count) :]
