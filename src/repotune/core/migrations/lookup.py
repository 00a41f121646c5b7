"""Reading a run's `lookup.npz` in any version. Version 1 had only the tokens, sorted by three at a time."""

from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from repotune.core.prompt.context.index import RepoIndex
from repotune.core.prompt.context.segment import Segment
from repotune.core.prompt.context.stored import load_index, save_index
from repotune.core.prompt.tokenizer import Tokenizer


def read_lookup(file: Path, tokenizer: Tokenizer) -> RepoIndex:
    return _from_version_1(file, tokenizer) or load_index(file, tokenizer)[0]


def upgrade_lookup(file: Path, tokenizer: Tokenizer) -> None:
    if index := _from_version_1(file, tokenizer):
        save_index(index, tokenizer, file)


def _from_version_1(file: Path, tokenizer: Tokenizer) -> RepoIndex | None:
    """Return None for any other version, and for a damaged file, which `load_index` then reports."""
    try:
        with np.load(file) as stored:
            if stored["format_version"] != 1:
                return None
            paths = stored["paths"].tolist()
            groups = dict(zip(paths, map(str, stored["groups"].tolist()), strict=True))
            # Each file had two gaps before it, and the last had three after it.
            files = [tokens[1:] for tokens in np.split(stored["tokens"][:-3], stored["starts"][1:])]
    except (OSError, ValueError, KeyError, TypeError, EOFError, BadZipFile):
        return None
    segment = Segment.build(tokenizer, paths, files if paths else [])
    index = RepoIndex.over(tokenizer, segment, {path: group for path, group in groups.items() if group})
    return index.by_todays_rules(tokenizer)
