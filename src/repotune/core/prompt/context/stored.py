"""An index as a file. Version 1 had only tokens, sorted by three at a time, and is sorted anew when it is read."""

from collections.abc import Mapping
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from repotune.core import storage
from repotune.core.prompt.context.index import RepoIndex
from repotune.core.prompt.context.segment import Segment
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.errors import StorageError

_FORMAT_VERSION = 2
_ARRAYS = ("tokens", "places", "line_starts", "file_starts", "paths")


def save_index(index: RepoIndex, tokenizer: Tokenizer, file: Path, notes: Mapping[str, str] | None = None) -> None:
    """`notes` says something of each file, by path, and comes back from `load_index`."""
    segment = index.merged(tokenizer).main.segment
    arrays = {name: getattr(segment, name) for name in _ARRAYS}
    for name, by_path in (("groups", index.groups), ("notes", notes or {})):
        arrays[name] = np.array([by_path.get(path, "") for path in segment.numbers], str)
    with storage.atomic(file) as scratch, scratch.open("wb") as handle:
        np.savez(handle, format_version=_FORMAT_VERSION, **arrays)


def load_index(file: Path, tokenizer: Tokenizer) -> tuple[RepoIndex, dict[str, str]]:
    try:
        with np.load(file) as stored:
            arrays = dict(stored)
        version, paths = arrays["format_version"], arrays["paths"].tolist()
        if version > _FORMAT_VERSION:
            raise StorageError(f"{file} was written by a newer repotune. Upgrade repotune.")
        if version == 1:  # each file had two gaps before it, and the last had three after it
            files = [tokens[1:] for tokens in np.split(arrays["tokens"][:-3], arrays["starts"][1:])]
            segment = Segment.build(tokenizer, paths, files if paths else [])
        else:
            segment = Segment(*(arrays[name] for name in _ARRAYS))
        groups = {path: str(group) for path, group in zip(paths, arrays["groups"].tolist(), strict=True) if group != ""}
        notes = dict(zip(paths, arrays["notes"].tolist(), strict=True)) if version > 1 else {}
    except (OSError, ValueError, KeyError, TypeError, EOFError, BadZipFile) as error:
        raise StorageError(f"{file} is damaged ({error}). Run `repotune export` to write it again.") from error
    return RepoIndex.over(tokenizer, segment, groups), notes
