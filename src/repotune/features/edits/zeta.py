"""Taking apart the next-edit prompts of Zed (Zeta 1 to 2.1) and Continue (Instinct), and answering in their form."""

import re
from dataclasses import dataclass, replace
from itertools import groupby

from repotune.core.corpus.text import normalize
from repotune.errors import ModelError
from repotune.features.edits.changes import Change, EditContext, changes_between

_START, _END = "<|editable_region_start|>", "<|editable_region_end|>"
_CURSORS = ("<|user_cursor_is_here|>", "<|user_cursor|>")
_SUFFIX, _PREFIX, _MIDDLE, _FILE = "<[fim-suffix]>", "<[fim-prefix]>", "<[fim-middle]>", "<filename>"
_CURRENT, _RULE, _UPDATED = "<<<<<<< CURRENT\n", "=======\n", ">>>>>>> UPDATED\n"
_EDITS, _EXCERPT, _RESPONSE = "### User Edits:\n", "### User Excerpt:\n", "### Response:"
_BOUNDARY, _FIRST_BOUNDARY = re.compile(r"<\|marker_\d+\|>"), "<|marker_1|>"  # Zeta 2.1 numbers its region's blocks
_UNKNOWN_FORMAT = "This next-edit format is not understood. Set Zed's `prompt_format` to zeta2 or zeta2_1."
_FILE_HEADER = re.compile(r"^--- a/.*\n\+\+\+ b/.*$", re.MULTILINE)
_MOST_HUNKS = 32  # a rewrite goes by far fewer, so the older ones are not compared


@dataclass(frozen=True)
class ZetaRequest:
    context: EditContext
    opening: str = ""
    closing: str = ""
    """Stands in the place of the region's last line feed."""
    line_end: str = "\n"

    def reply(self, region: str) -> str:
        return self.opening + region.removesuffix("\n").replace("\n", self.line_end) + self.closing


def take_apart_edit(prompt: str) -> ZetaRequest | None:
    """None for any other prompt, even one that mentions the markers."""
    bare = normalize(prompt).rstrip()
    if bare.endswith(_RESPONSE) and _EXCERPT in bare and _START in bare:
        asked = _zeta(bare.removesuffix(_RESPONSE))
    elif bare.startswith(_SUFFIX) and bare.endswith(_MIDDLE) and _CURSORS[1] in bare:
        asked = _zeta_2(bare.removeprefix(_SUFFIX).removesuffix(_MIDDLE))
    else:
        return None
    region = prompt[max(map(prompt.rfind, (_START, _CURRENT.strip(), _FIRST_BOUNDARY))) :].partition(_END)[0]
    return replace(asked, line_end="\r\n") if "\r\n" in region else asked


def _zeta(prompt: str) -> ZetaRequest:
    head, _, excerpt = prompt.rpartition(_EXCERPT)
    title, _, excerpt = excerpt.lstrip("\n").partition("\n")
    fenced = title.startswith("```")  # as Zed sends it; Continue puts a blank line under a bare path
    above, _, rest = excerpt.removeprefix("<|start_of_file|>\n" if fenced else "\n").partition(_START + "\n")
    region, closed, below = rest.partition("\n" + _END)
    if not closed:
        raise ModelError(f"The prompt's region does not lie between {_START} and {_END}, each on a line of its own.")
    below = below.rstrip("\n").removesuffix("```").removeprefix("\n")
    context = _context(above, region + "\n", below, title.lstrip("`"), head.rpartition(_EDITS)[2])
    return ZetaRequest(context, _START + "\n", "\n" + _END) if fenced else ZetaRequest(context)


def _zeta_2(prompt: str) -> ZetaRequest:
    below, _, prompt = prompt.partition(_PREFIX)
    if not prompt.endswith(_RULE):
        return _zeta_2_1(prompt, below)
    head, opened, region = prompt.rpartition(_CURRENT)
    if not opened:
        raise ModelError(_UNKNOWN_FORMAT)
    return ZetaRequest(_zeta_2_context(head, region.removesuffix(_RULE), below.removeprefix("\n")), "", "\n" + _UPDATED)


def _zeta_2_1(prompt: str, below: str) -> ZetaRequest:
    """The answer replaces all that lies between the two boundaries which it names."""
    head, opened, region = prompt.rpartition(_FIRST_BOUNDARY)
    if not (opened and (boundaries := _BOUNDARY.findall(region))):
        raise ModelError(_UNKNOWN_FORMAT)
    last = boundaries[-1]
    region = _BOUNDARY.sub("", region.rpartition(last)[0])
    if region.replace(_CURSORS[1], "").endswith("\n"):
        return ZetaRequest(_zeta_2_context(head, region, below), _FIRST_BOUNDARY, "\n" + last)
    return ZetaRequest(_zeta_2_context(head, region + "\n", below.removeprefix("\n")), _FIRST_BOUNDARY, last)


def _zeta_2_context(head: str, region: str, below: str) -> EditContext:
    head, _, own = head.rpartition(_FILE)
    path, _, above = own.partition("\n")
    diffs = _FILE_HEADER.sub("@@", head.partition(_FILE + "edit_history\n")[2])
    return _context(above, region, below, path, diffs)


def _context(above: str, region: str, below: str, path: str, diffs: str) -> EditContext:
    marker = next((spelling for spelling in _CURSORS if spelling in region), _CURSORS[0])
    cursor, region = max(0, region.find(marker)), region.replace(marker, "", 1)
    start = len(above)
    return EditContext(above + region + below, start, start + len(region), start + cursor, path, tuple(_changes(diffs)))


def _changes(diffs: str) -> list[Change]:
    """Any line that is not a diff's own ends a hunk."""
    groups = groupby(diffs.split("\n"), lambda line: line.startswith(("+", "-", " ")))
    hunks = [list(lines) for inside, lines in groups if inside]
    changes = []
    for lines in hunks[-_MOST_HUNKS:]:
        old, new = ("".join(line[1:] + "\n" for line in lines if line[0] != sign) for sign in "+-")
        changes += changes_between(old, new)
    return changes
