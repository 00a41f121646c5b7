"""The files that an editor sends along with a request."""

from collections.abc import Sequence

from repotune.core.corpus.text import normalize
from repotune.core.prompt.context.snippets import Snippet, snippets_of

_FILES_READ, _CHARACTERS_A_FILE = 8, 4000


class EditorBuffers:
    def __init__(self, files: Sequence[Snippet]) -> None:
        """Editors send the newest file last. Whole buffers are too long to show without choosing among them."""
        self._newest_first = [file for file in reversed(files) if not file.whole][:_FILES_READ]

    def search(self, query: str, own_path: str, count: int) -> list[Snippet]:
        """The editor has chosen them already, so the query has no say."""
        texts = ((normalize(file.path), normalize(file.text[:_CHARACTERS_A_FILE])) for file in self._newest_first)
        return [snippet for path, text in texts for snippet in snippets_of(path, text)]
