"""The files that an editor sends along with a request."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import PurePosixPath

from repotune.core.corpus.languages import Languages
from repotune.core.corpus.rules import name_reason
from repotune.core.corpus.secrets.finding import redact
from repotune.core.corpus.text import normalize
from repotune.core.prompt.context.snippets import Snippet, snippets_of

_FILES_READ, _CHARACTERS_A_FILE = 8, 4000
_MOST_FILES, _MOST_CHARACTERS = 32, 400_000


class EditorBuffers:
    def __init__(self, files: Sequence[Snippet]) -> None:
        """Whole buffers are too long to show without choosing among them."""
        self._newest_first = readable([file for file in files if not file.whole])[:_FILES_READ]

    def search(self, query: str, own_path: str, count: int) -> list[Snippet]:
        """The editor has chosen them already, so the query has no say."""
        return [
            snippet for file in self._newest_first for snippet in snippets_of(file.path, file.text[:_CHARACTERS_A_FILE])
        ]


def readable(files: Sequence[Snippet]) -> list[Snippet]:
    """Those that a scan would read and that there is room for, masked. Editors send the newest last; here it leads."""
    found, room = list[Snippet](), _MOST_CHARACTERS
    for file in reversed(files):
        if len(found) < _MOST_FILES and len(file.text) <= room and not name_reason(PurePosixPath(file.path).name):
            found.append(_masked(file))
            room -= len(file.text)
    return found


@lru_cache(4 * _MOST_FILES)
def _masked(file: Snippet) -> Snippet:
    text = normalize(file.text)
    return replace(file, path=normalize(file.path), text=redact(text, Languages().of(file.path, text)))
