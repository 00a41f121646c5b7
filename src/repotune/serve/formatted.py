"""Taking apart a prompt that an editor has already laid out with some family's markers."""

import re
from dataclasses import dataclass

from repotune.core.prompt.context.snippets import Snippet
from repotune.core.prompt.families import FAMILIES, Family

_FILE_MARKERS = re.compile(r"<\|file_sep\|>|<file_sep>|<filename>|<\|file_separator\|>")
_REPOSITORY = re.compile(r"\A\s*(?:<\|repo_name\|>|<repo_name>|<reponame>)[^\n<]*\n?")


@dataclass(frozen=True)
class Cursor:
    prefix: str
    suffix: str
    path: str = ""
    files: tuple[Snippet, ...] = ()
    """Other files that the editor sent along."""


def take_apart(prompt: str) -> Cursor | None:
    """None for a prompt that is ordinary text."""
    for family in FAMILIES:
        if parts := _split(prompt, family):
            return _with_context(*parts)
    return None


def _split(prompt: str, family: Family) -> tuple[str, str, str] | None:
    """The text before the markers, the prefix and the suffix."""
    pre, suf, mid = ((marker or "").replace("▁<", " <") for marker in (family.prefix, family.suffix, family.middle))
    if family.name == "codellama":  # clients write `<PRE> P <SUF>S <MID>`
        pre = "<PRE> "
    body = prompt.rstrip() if mid else prompt
    first, second = body.find(pre), body.find(suf)
    # Without a closing marker, only the very start tells a laid-out prompt from code that mentions the markers.
    if min(first, second) < 0 or not (body.endswith(mid) if mid else body.removeprefix("<s>").startswith(suf)):
        return None
    body = body.removesuffix(mid)
    if first < second:
        return body[:first], body[first + len(pre) : second], body[second + len(suf) :]
    return body[:second], body[first + len(pre) :], body[second + len(suf) : first]


def _with_context(before: str, prefix: str, suffix: str) -> Cursor:
    """Other files stand before the markers, or at the start of the prefix. The last name is the current file's."""
    inside = _REPOSITORY.match(prefix) or _FILE_MARKERS.match(prefix.lstrip("\n"))
    blocks = [block.partition("\n") for block in _FILE_MARKERS.split(before + prefix if inside else before)[1:]]
    path = ""
    if blocks and (inside or not blocks[-1][2].strip()):
        path, _, text = blocks.pop()
        prefix = text if inside else prefix
    return Cursor(prefix, suffix, path, tuple(Snippet(name, text) for name, _, text in blocks))
