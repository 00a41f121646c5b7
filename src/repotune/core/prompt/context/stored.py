"""An index as a file."""

from collections.abc import Mapping
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from repotune.core import storage
from repotune.core.corpus.secrets import rules_fingerprint
from repotune.core.prompt.context.index import RepoIndex
from repotune.core.prompt.context.segment import Segment
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.errors import StorageError

_FORMAT_VERSION = 2  # `migrations/lookup.py` reads the earlier ones
_ARRAYS = ("tokens", "places", "line_starts", "file_starts", "paths")


def save_index(index: RepoIndex, tokenizer: Tokenizer, file: Path, notes: Mapping[str, str] | None = None) -> None:
    """Write the index. `notes` holds a text for each path, which `load_index` gives back."""
    segment = index.merged(tokenizer).main.segment
    arrays = {name: getattr(segment, name) for name in _ARRAYS}
    for name, by_path in (("groups", index.groups), ("notes", notes or {})):
        arrays[name] = np.array([by_path.get(path, "") for path in segment.numbers], str)
    with storage.atomic(file) as scratch, scratch.open("wb") as handle:
        np.savez(handle, format_version=_FORMAT_VERSION, rules=rules_fingerprint(), **arrays)


def load_index(file: Path, tokenizer: Tokenizer) -> tuple[RepoIndex, dict[str, str]]:
    try:
        with np.load(file) as stored:
            arrays = dict(stored)
        if arrays["format_version"] > _FORMAT_VERSION:
            raise StorageError(f"{file} was written by a newer repotune. Upgrade repotune.")
        segment = Segment(*(arrays[name] for name in _ARRAYS))
        paths = arrays["paths"].tolist()
        groups = dict(zip(paths, arrays["groups"].tolist(), strict=True))
        notes = dict(zip(paths, arrays["notes"].tolist(), strict=True))
    except (OSError, ValueError, KeyError, TypeError, EOFError, BadZipFile) as error:
        raise StorageError(f"{file} is damaged ({error}). Run `repotune export` to write it again.") from error
    index = RepoIndex.over(tokenizer, segment, {path: group for path, group in groups.items() if group})
    if str(arrays.get("rules")) != rules_fingerprint():
        index = index.by_todays_rules(tokenizer)
    return index, notes
