"""The names that an edit replaced, and where else in a text that may be meant."""

import re
from collections import Counter
from collections.abc import Mapping
from difflib import get_close_matches

from repotune.core.prompt.ownership import private_cache
from repotune.features.edits.changes import NAME, Change

_MAX_PAIRED_NAMES = 3
_MIN_SIMILARITY = 0.5
_QUOTED_OR_COMMENT = r""""(?:[^"\\\n]|\\.)*"|(?<!\w)'(?:[^'\\\n]|\\.)*'|(?:#|//).*"""

IN_CODE = rf"{_QUOTED_OR_COMMENT}|\b(?P<name>{NAME})"

# A role says where a name stands: anywhere, in code, as a variable (and no member or keyword argument), or as a member.
ROLES = (
    rf"\b(?P<name>{NAME})",
    IN_CODE,
    rf"{_QUOTED_OR_COMMENT}|(?<![\w.])(?P<name>{NAME})\b(?!=[^=])",
    rf"(?<=\.)(?P<name>{NAME})",
)


@private_cache(64)
def renamed_by(change: Change) -> dict[str, str]:
    """Return the new name for each name that the change replaced."""
    old = Counter(re.findall(NAME, change.old))
    new = Counter(re.findall(NAME, change.new))
    lost = list(old - new)
    gained = list(new - old)
    if len(lost) == len(gained) <= _MAX_PAIRED_NAMES:
        names = dict(zip(lost, gained, strict=True))
    else:
        names = {name: match for name in lost for match in get_close_matches(name, gained, 1, _MIN_SIMILARITY)}
    # A name may also have gained an owner, as from `count` to `self.count`.
    for owned in re.finditer(rf"(?<![\w.])(?:{NAME}\.)+?({NAME})", change.new):
        if owned[0] not in change.old and re.search(rf"(?<![\w.]){owned[1]}\b", change.old):
            names[owned[1]] = owned[0]
    return names


def rename(names: Mapping[str, str], role: str, text: str) -> str:
    def renamed(match: re.Match[str]) -> str:
        new = names.get(match["name"], match[0])
        is_renamed_already = text.endswith(new, 0, match.end())
        return match[0] if is_renamed_already else new

    return re.sub(role, renamed, text) if names else text
