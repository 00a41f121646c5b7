"""One name in its several spellings, such as `max_size`, `maxSize` and `MAX_SIZE`, alone or within a longer name."""

import re
from collections.abc import Mapping

_PART = re.compile(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*|\d+")
_MIN_INNER_CHARACTERS = 3  # a shorter name is only replaced where it stands alone


def respell(names: Mapping[str, str], text: str) -> str:
    """Replace each name by its counterpart, in the spelling that the text has for it there."""
    spellings = dict(names)
    for old, new in names.items():
        for old_spelling, new_spelling in _spelled_alike(old, new):
            spellings.setdefault(old_spelling, new_spelling)
    present = sorted((old for old in spellings if old in text), key=len, reverse=True)
    if not present:
        return text
    return re.sub("|".join(map(_as_part, present)), lambda match: spellings[match[0]], text)


def _spelled_alike(old: str, new: str) -> list[tuple[str, str]]:
    pairs = list(zip(_spellings(old), _spellings(new), strict=False))
    # A name of one part reads the same in snake case and in camel case, so its counterpart decides.
    return pairs if "_" in new else pairs[::-1]


def _spellings(name: str) -> list[str]:
    parts = [part.lower() for part in _PART.findall(name)]
    if not parts or not name.isascii():
        return []
    capitalized = [part.capitalize() for part in parts]
    snake_case = "_".join(parts)
    return [snake_case, snake_case.upper(), "".join(capitalized), "".join([parts[0], *capitalized[1:]])]


def _as_part(spelling: str) -> str:
    """Return a pattern for a spelling that neither starts nor ends in the middle of a part of a name."""
    if len(spelling) < _MIN_INNER_CHARACTERS or not spelling.isidentifier():
        return rf"(?<!\w){re.escape(spelling)}(?!\w)"
    start = "(?<![A-Z])" if spelling[0].isupper() else r"(?<![^\W_])"
    end = r"(?![^\W_])" if spelling.isupper() else r"(?![a-z\d])"
    return start + spelling + end
