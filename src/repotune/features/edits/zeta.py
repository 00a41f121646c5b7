"""Taking apart the next-edit prompts of Zed (Zeta 1 to 2.1) and Continue (Instinct), and answering in their form."""

import re
from dataclasses import dataclass, replace
from itertools import groupby

from repotune.core.corpus.text import normalize
from repotune.errors import ModelError
from repotune.features.edits.changes import Change, EditContext, changes_between, is_usable_in

# The markers of Zeta 1 and Instinct.
_EDITS = "### User Edits:\n"
_EXCERPT = "### User Excerpt:\n"
_RESPONSE = "### Response:"
_START = "<|editable_region_start|>"
_END = "<|editable_region_end|>"
_ZETA_1_CURSOR = "<|user_cursor_is_here|>"

# The markers of Zeta 2.
_SUFFIX = "<[fim-suffix]>"
_PREFIX = "<[fim-prefix]>"
_MIDDLE = "<[fim-middle]>"
_FILE = "<filename>"
_CURRENT = "<<<<<<< CURRENT\n"
_RULE = "=======\n"
_UPDATED = ">>>>>>> UPDATED\n"
_ZETA_2_CURSOR = "<|user_cursor|>"

# Zeta 2.1 numbers its region's blocks.
_BOUNDARY = re.compile(r"<\|marker_\d+\|>")
_FIRST_BOUNDARY = "<|marker_1|>"

_UNKNOWN_FORMAT = "This next-edit format is not understood. Set Zed's `prompt_format` to zeta2 or zeta2_1."
_FILE_HEADER = re.compile(r"^(?:--- a/.*\n\+\+\+ b/|User edited (?:file )?)(.*)$", re.MULTILINE)
_MAX_HUNKS = 32  # a rewrite goes by far fewer, so the older ones are not compared


@dataclass(frozen=True)
class ZetaRequest:
    context: EditContext
    changed_files: tuple[str, ...]
    """The file that each change in the context's history was made in."""
    opening: str = ""
    closing: str = ""
    """The text that stands in the place of the region's last line feed."""
    line_end: str = "\n"

    def reply(self, region: str) -> str:
        return self.opening + region.removesuffix("\n").replace("\n", self.line_end) + self.closing


def take_apart_edit(prompt: str) -> ZetaRequest | None:
    """Return the request that a next-edit prompt makes, or None for any other, even one that mentions the markers."""
    bare = normalize(prompt).rstrip()
    if bare.endswith(_RESPONSE) and _EXCERPT in bare and _START in bare:
        request = _zeta_1(bare.removesuffix(_RESPONSE))
    elif bare.startswith(_SUFFIX) and bare.endswith(_MIDDLE) and _ZETA_2_CURSOR in bare:
        request = _zeta_2(bare.removeprefix(_SUFFIX).removesuffix(_MIDDLE))
    else:
        return None
    region_start = max(prompt.rfind(marker) for marker in (_START, _CURRENT.strip(), _FIRST_BOUNDARY))
    region = prompt[region_start:].partition(_END)[0]
    return replace(request, line_end="\r\n") if "\r\n" in region else request


def _zeta_1(prompt: str) -> ZetaRequest:
    head, _, excerpt = prompt.rpartition(_EXCERPT)
    title, _, excerpt = excerpt.lstrip("\n").partition("\n")
    fenced = title.startswith("```")  # as Zed sends it; Continue puts a blank line under a bare path
    excerpt = excerpt.removeprefix("<|start_of_file|>\n" if fenced else "\n")
    above, _, rest = excerpt.partition(_START + "\n")
    region, closed, below = rest.partition("\n" + _END)
    if not closed:
        raise ModelError(f"The prompt's region does not lie between {_START} and {_END}, each on a line of its own.")
    below = below.rstrip("\n").removesuffix("```").removeprefix("\n")
    diffs = head.rpartition(_EDITS)[2]
    request = _request(above, region + "\n", below, title.lstrip("`"), diffs)
    return replace(request, opening=_START + "\n", closing="\n" + _END) if fenced else request


def _zeta_2(prompt: str) -> ZetaRequest:
    below, _, prompt = prompt.partition(_PREFIX)
    if not prompt.endswith(_RULE):
        return _zeta_2_1(prompt, below)
    head, opened, region = prompt.rpartition(_CURRENT)
    if not opened:
        raise ModelError(_UNKNOWN_FORMAT)
    request = _zeta_2_request(head, region.removesuffix(_RULE), below.removeprefix("\n"))
    return replace(request, closing="\n" + _UPDATED)


def _zeta_2_1(prompt: str, below: str) -> ZetaRequest:
    head, opened, region = prompt.rpartition(_FIRST_BOUNDARY)
    boundaries = _BOUNDARY.findall(region)
    if not opened or not boundaries:
        raise ModelError(_UNKNOWN_FORMAT)
    # An answer replaces all that lies between the two boundaries which it names, so ours names the first and the last.
    last = boundaries[-1]
    region = _BOUNDARY.sub("", region.rpartition(last)[0])
    if region.replace(_ZETA_2_CURSOR, "").endswith("\n"):
        request = _zeta_2_request(head, region, below)
        return replace(request, opening=_FIRST_BOUNDARY, closing="\n" + last)
    request = _zeta_2_request(head, region + "\n", below.removeprefix("\n"))
    return replace(request, opening=_FIRST_BOUNDARY, closing=last)


def _zeta_2_request(head: str, region: str, below: str) -> ZetaRequest:
    other_files, _, own_file = head.rpartition(_FILE)
    path, _, above = own_file.partition("\n")
    edit_history = other_files.partition(_FILE + "edit_history\n")[2]
    return _request(above, region, below, path, edit_history)


def _request(above: str, region: str, below: str, path: str, diffs: str) -> ZetaRequest:
    marker = _ZETA_1_CURSOR if _ZETA_1_CURSOR in region else _ZETA_2_CURSOR
    cursor = max(0, region.find(marker))
    region = region.replace(marker, "", 1)
    start = len(above)
    text = above + region + below
    changes = [(file, change) for file, change in _changes(diffs, path) if is_usable_in(text, change)]
    history = tuple(change for _, change in changes)
    context = EditContext(text, start, start + len(region), start + cursor, path, history)
    return ZetaRequest(context, tuple(file for file, _ in changes))


def _changes(diffs: str, own_path: str) -> list[tuple[str, Change]]:
    """Return each change with the name of its file."""
    names_and_diffs = [own_path, *_FILE_HEADER.split(diffs)]
    hunks = []
    for name, diff in zip(names_and_diffs[::2], names_and_diffs[1::2], strict=True):
        # Any line that is not a diff's own ends a hunk.
        groups = groupby(diff.split("\n"), lambda line: line.startswith(("+", "-", " ")))
        hunks += [(name.strip('": '), list(lines)) for is_hunk, lines in groups if is_hunk]
    changes = []
    for file, lines in hunks[-_MAX_HUNKS:]:
        old = "".join(line[1:] + "\n" for line in lines if not line.startswith("+"))
        new = "".join(line[1:] + "\n" for line in lines if not line.startswith("-"))
        changes += [(file, change) for change in changes_between(old, new)]
    return changes
