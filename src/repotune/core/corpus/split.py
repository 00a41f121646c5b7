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
_WITHIN_FILE = (0.65, 0.8)
_SUBSTANTIAL = 200  # characters; a side made only of smaller files may have nothing to ask


def split_documents(documents: list[Document], settings: CorpusSettings, copies: Sequence[Copy] = ()) -> list[Document]:
    """Documents that arrive as validation or test are in a folder that the user named, and take their group along.

    Any other group trains if one of its files would, dropped `copies` included. So a file that joins a group can bring
    it over to training, but never takes a training file to a held-out side.
    """
    sides: dict[str, Split] = {}
    for side in ("validation", "test"):
        sides |= {document.group: document.split for document in documents if document.split == side}
    named = set(sides.values())
    free = [document for document in documents if document.group not in sides]
    substantial = [document for document in free if len(document.text) >= _SUBSTANTIAL] or free
    main_groups = sorted({document.group for document in [d for d in substantial if d.code] or substantial}, key=_draw)
    if not named and len(main_groups) < FEWEST_FILES:
        return [replace(document, cuts=_cuts(document.text)) for document in documents]

    group_of = {document.path: document.group for document in free}
    group_of |= {copy.path: group_of[copy.original] for copy in copies if copy.original in group_of}
    draws: dict[str, list[float]] = {}
    for path, group in group_of.items():
        draws.setdefault(group, []).append(_draw(path))
    for group, own in draws.items():
        sides[group] = min((_side(draw, settings, named) for draw in own), key=_SIDES.index)
    # Chance can leave a side without source. It then takes the group that came closest, from a side that can spare it.
    wanted: list[tuple[Split, float]] = [("train", 0.5), ("test", 0.0), ("validation", 1.0)]
    for needy, ideal in wanted:
        taken = [sides[group] for group in main_groups]
        spare = [group for group in main_groups if needy == "train" or taken.count(sides[group]) > 1]
        if needy not in named and needy not in taken and spare:
            sides[min(spare, key=lambda group: max(abs(draw - ideal) for draw in draws[group]))] = needy
    result = [replace(document, split=sides[document.group]) for document in documents]
    for missing in {"validation", "test"} - set(sides.values()):  # one file to train on, and one side named
        result = [_lend_tail(document, missing) if document.split == "train" else document for document in result]
    return result


def _side(draw: float, settings: CorpusSettings, named: set[Split]) -> Split:
    if draw < settings.test_share and "test" not in named:
        return "test"
    if draw > 1 - settings.validation_share and "validation" not in named:
        return "validation"
    return "train"


def _draw(path: str) -> float:
    return int.from_bytes(hashlib.sha256(path.encode()).digest()[:6]) / 2**48


def _lend_tail(document: Document, side: str) -> Document:
    cut = _cuts(document.text)[1]
    return replace(document, cuts=(cut, cut if side == "test" else len(document.text)))


def _cuts(text: str) -> tuple[int, int]:
    """Line starts near the wanted shares, between top-level definitions if there is such a place close by."""
    lines = [match.end() for match in re.finditer("\n", text)] or [len(text)]
    definitions = [match.end() for match in re.finditer(r"\n\n(?=\w)", text)]

    def near(share: float) -> int:
        ideal = share * len(text)
        close = [offset for offset in definitions if abs(offset - ideal) < 0.05 * len(text)]
        return min(close or lines, key=lambda offset: abs(offset - ideal))

    return near(_WITHIN_FILE[0]), near(_WITHIN_FILE[1])
