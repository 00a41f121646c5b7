"""The split that a user has made, as the names of the data files or of their folders tell it."""

import re
from collections.abc import Sequence
from pathlib import Path

from repotune.core.corpus.document import Split

_WORDS_OF_SIDE: dict[Split, set[str]] = {
    "train": {"train", "training"},
    "validation": {"validation", "valid", "val", "dev"},
    "test": {"test", "testing", "eval", "evaluation"},
}
# These say nothing, as in `test-00000-of-00002.parquet` and `test_set.jsonl.gz`.
_FILLER_WORDS = {"of", "set", "data", "split", "part", "json", "jsonl", "ndjson", "gz", "parquet", "csv", "tsv"}


def sides_of(files: Sequence[Path]) -> list[Split]:
    """Return each file's side. All of them train, unless some are named as held out and some are not."""
    names = [[_words(part) for part in file.absolute().parts] for file in files]
    in_every_name = set.intersection(*(own[-1] for own in names)) if names else set()
    for own in names:
        own[-1] -= in_every_name
    common_depth = _common_depth([file.absolute().parent for file in files])
    names = [own[common_depth:] for own in names]
    # Beside a file that is named for training, `holes_test` is a test. Otherwise `test_helpers` may be about tests.
    has_train = any(_side_named(own, among_others=True) == "train" for own in names)
    sides: list[Split] = [_side_named(own, among_others=has_train) or "train" for own in names]
    return sides if "train" in sides else ["train"] * len(files)


def _words(name: str) -> set[str]:
    return {word.lower() for word in re.findall("[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)} - _FILLER_WORDS


def _common_depth(folders: Sequence[Path]) -> int:
    levels = list(zip(*(folder.parts for folder in folders), strict=False))
    return next((depth for depth, level in enumerate(levels) if len(set(level)) > 1), len(levels))


def _side_named(path: list[set[str]], among_others: bool) -> Split | None:
    """The outermost name counts, so `train/test_helpers.jsonl` trains."""
    for words in path:
        for side, own_words in _WORDS_OF_SIDE.items():
            if words & own_words and (among_others or words <= own_words):
                return side
    return None
