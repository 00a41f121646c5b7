"""The markers that git leaves in a file when a merge fails."""

import re

# A line of equals signs alone also underlines a heading. An attribute can make the markers longer than seven.
_MARKER = re.compile(r"^(?:(?:<{7}|>{7}|\|{7})(?: |$)|<{8,} [\w/-]+$)", re.MULTILINE)
_SEPARATOR = re.compile(r"^={7}$", re.MULTILINE)


def has_conflict(text: str) -> bool:
    may_have_one = any(character * 7 in text for character in "<>|")  # this is far quicker than the pattern
    return may_have_one and _MARKER.search(text) is not None


def first_marker(written: str, line_so_far: str, file_text: str) -> int | None:
    """Return where a marker starts in a suggestion. `line_so_far` is what stands before the cursor on its line."""
    lines = line_so_far + written
    markers = [_MARKER.search(lines)]
    separator = _SEPARATOR.search(lines)
    if separator and has_conflict(file_text):
        markers.append(separator)
    return min((max(0, marker.start() - len(line_so_far)) for marker in markers if marker), default=None)
