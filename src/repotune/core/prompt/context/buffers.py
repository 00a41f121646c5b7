"""The files that an editor sends along with a request."""

from collections.abc import Sequence
from dataclasses import replace

from repotune.core.corpus.editor_names import EditorName
from repotune.core.corpus.gate import ContextGate
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.secrets.finding import redact
from repotune.core.corpus.secrets.masking import GAP_MARK
from repotune.core.corpus.text import normalize
from repotune.core.prompt.context.snippets import Snippet
from repotune.core.prompt.ownership import private_cache

_MAX_FILES = 32
_MAX_CHARACTERS = 400_000


def admitted(files: Sequence[Snippet], gate: ContextGate) -> tuple[Snippet, ...]:
    """Return the files that the gate lets through, in their order."""
    answers = gate.admits([(file.path, file.text) for file in files])
    return tuple(file for file, is_admitted in zip(files, answers, strict=True) if is_admitted)


def readable(files: Sequence[Snippet]) -> list[Snippet]:
    """Return the files that there is room for, with secrets masked and the newest first."""
    kept: list[Snippet] = []
    room = _MAX_CHARACTERS
    for file in reversed(files):  # editors send the newest last
        has_room = len(kept) < _MAX_FILES and len(file.text) <= room
        if has_room and not EditorName.parse(file.path).holds_credentials:
            kept.append(_masked(file))
            room -= len(file.text)
    return kept


@private_cache(4 * _MAX_FILES)
def _masked(file: Snippet) -> Snippet:
    text = normalize(file.text)
    language = Languages().of(file.path, text)
    return replace(file, path=normalize(file.path), text=redact(text, language, GAP_MARK))
