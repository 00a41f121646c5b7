"""The imports that a suggestion needs, from the index of the model that is served."""

import asyncio
import posixpath
from pathlib import Path

from repotune.core.corpus.editor_names import EditorName
from repotune.core.corpus.text import normalize
from repotune.core.imports.missing import Insertion, may_need_imports, missing_imports
from repotune.core.imports.repository import RepositoryView
from repotune.core.prompt.context.snippets import Snippet
from repotune.core.runs.open_model import OpenModel
from repotune.serve.formatted import Cursor

_MAX_PATH_PARTS = 128


async def imports_for(model: OpenModel, cursor: Cursor, suggestion: str) -> list[Insertion]:
    """Return the insertions. The work needs no decoder, so it does not wait for the engine's thread."""
    if not may_need_imports(cursor.path, len(cursor.prefix) + len(cursor.suffix), suggestion):
        return []
    return await asyncio.to_thread(_find_imports, model, cursor, suggestion)


def _find_imports(model: OpenModel, cursor: Cursor, suggestion: str) -> list[Insertion]:
    index = model.index
    if index is None:
        return []

    def buffers_with(name: str) -> list[Snippet]:
        holders = [file for file in cursor.files if file.whole and name in file.text]
        named = [(file, _place_of(file.path, model, repository)) for file in holders]
        return [Snippet(path, file.text, whole=True) for file, path in named if path and model.context_files([file])]

    repository = RepositoryView(index, model.completer.engine.tokenizer, buffers_with)
    path = _place_of(cursor.path, model, repository)
    return missing_imports(path, cursor.prefix, suggestion, cursor.suffix, repository) if path else []


def _place_of(editor_path: str, model: OpenModel, repository: RepositoryView) -> str | None:
    """Return a file's path in the repository, or None if that is unknown, since imports are written from there."""
    editor_path = normalize(editor_path)
    known = model.corpus_path(editor_path)
    if any(Path(editor_path).is_relative_to(source) for source in model.sources):
        return known
    # The file is in a checkout elsewhere. If it is new, its folder tells where it lies.
    parts = EditorName.parse(editor_path).path.split("/")[-_MAX_PATH_PARTS:]
    endings = ["/".join(parts[start:]) for start in range(len(parts) - 1)]
    candidates = [
        ending for ending in endings if ending[0:1] != "/" and repository.has_folder(posixpath.dirname(ending))
    ]
    is_at_root = len(parts) == 1 or any(parts[-2] == Path(source).name for source in model.sources)
    if repository.has_file(known) or is_at_root:
        candidates.append(known)
    return max(candidates, key=len, default=None)
