"""Train, validation and test. A file's side follows from its path, so it stays put as the repository grows."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import replace

from repotune.core.config.sections import CorpusSettings
from repotune.core.corpus.document import Document, Split
from repotune.core.corpus.duplicates import Copy

FEWEST_FILES = 8
"""With fewer distinct source files than this, each is split within itself."""

_SIDES = ("train", "validation", "test")
_IDEAL_DRAWS: dict[Split, float] = {"train": 0.5, "test": 0.0, "validation": 1.0}
_SUBSTANTIAL_CHARACTERS = 200  # a side made only of smaller files may have nothing to ask

# These are shares of the length of a file that is split within itself.
_VALIDATION_START = 0.65
_TEST_START = 0.8
_MAX_CUT_SHIFT = 0.05


def split_documents(documents: list[Document], settings: CorpusSettings, copies: Sequence[Copy] = ()) -> list[Document]:
    """Return the documents, each on its side.

    Documents that arrive as validation or test are in a folder that the user named, and take their group along.
    Any other group trains if one of its files would, dropped `copies` included. So a file that joins a group can bring
    it over to training, but never takes a training file to a held-out side.
    """
    sides: dict[str, Split] = {}
    for side in ("validation", "test"):
        sides |= {document.group: document.split for document in documents if document.split == side}
    named_sides = set(sides.values())
    unassigned = [document for document in documents if document.group not in sides]
    source_groups = _source_groups(unassigned)
    if not named_sides and len(source_groups) < FEWEST_FILES:
        return [replace(document, cuts=_cuts(document.text)) for document in documents]

    draws = _draws_by_group(unassigned, copies)
    for group, group_draws in draws.items():
        drawn_sides = [_side(draw, settings, named_sides) for draw in group_draws]
        sides[group] = min(drawn_sides, key=_SIDES.index)
    for empty_side in _IDEAL_DRAWS:
        if empty_side not in named_sides:
            _fill_if_empty(empty_side, sides, source_groups, draws)

    result = [replace(document, split=sides[document.group]) for document in documents]
    for missing in {"validation", "test"} - set(sides.values()):  # one file to train on, and one side named
        result = [_lend_tail(document, missing) if document.split == "train" else document for document in result]
    return result


def _source_groups(documents: list[Document]) -> list[str]:
    """Return the groups that hold a substantial file of code, or the nearest thing to one that there is."""
    substantial = [document for document in documents if len(document.text) >= _SUBSTANTIAL_CHARACTERS] or documents
    source = [document for document in substantial if document.code] or substantial
    return sorted({document.group for document in source}, key=_draw)


def _draws_by_group(documents: list[Document], copies: Sequence[Copy]) -> dict[str, list[float]]:
    group_of = {document.path: document.group for document in documents}
    group_of |= {copy.path: group_of[copy.original] for copy in copies if copy.original in group_of}
    draws: dict[str, list[float]] = {}
    for path, group in group_of.items():
        draws.setdefault(group, []).append(_draw(path))
    return draws


def _fill_if_empty(side: Split, sides: dict[str, Split], groups: list[str], draws: dict[str, list[float]]) -> None:
    """If chance left `side` without source, give it the group that came closest, from a side that can spare one."""
    taken = [sides[group] for group in groups]
    if side in taken:
        return

    def distance(group: str) -> float:
        return max(abs(draw - _IDEAL_DRAWS[side]) for draw in draws[group])

    spare = [group for group in groups if side == "train" or taken.count(sides[group]) > 1]
    if spare:
        sides[min(spare, key=distance)] = side


def _side(draw: float, settings: CorpusSettings, named_sides: set[Split]) -> Split:
    if draw < settings.test_share and "test" not in named_sides:
        return "test"
    if draw > 1 - settings.validation_share and "validation" not in named_sides:
        return "validation"
    return "train"


def _draw(path: str) -> float:
    """Return a number from 0 to 1 that depends only on the path."""
    return int.from_bytes(hashlib.sha256(path.encode()).digest()[:6]) / 2**48


def _lend_tail(document: Document, side: str) -> Document:
    _, tail_start = _cuts(document.text)
    test_start = tail_start if side == "test" else len(document.text)
    return replace(document, cuts=(tail_start, test_start))


def _cuts(text: str) -> tuple[int, int]:
    """Return line starts near the wanted shares, between top-level definitions if there is such a place close by."""
    line_starts = [match.end() for match in re.finditer("\n", text)] or [len(text)]
    definitions = [match.end() for match in re.finditer(r"\n\n(?=\w)", text)]

    def near(share: float) -> int:
        ideal = share * len(text)
        close = [offset for offset in definitions if abs(offset - ideal) < _MAX_CUT_SHIFT * len(text)]
        return min(close or line_starts, key=lambda offset: abs(offset - ideal))

    return near(_VALIDATION_START), near(_TEST_START)
