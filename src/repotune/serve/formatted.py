"""This module takes apart a prompt that an editor has already laid out with some family's markers."""

import re
from dataclasses import dataclass, field

from repotune.core.prompt.context.snippets import Snippet
from repotune.core.prompt.families import FAMILIES, Family
from repotune.errors import ModelError
from repotune.serve.fields import MAX_NAME_CHARACTERS, MAX_SENT_FILES

_FILE_MARKERS = re.compile(r"<\|file_sep\|>|<file_sep>|<filename>|<\|file_separator\|>")
_REPOSITORY = re.compile(r"\A\s*(?:<\|repo_name\|>|<repo_name>|<reponame>)[^\n<]*\n?")


@dataclass(frozen=True)
class Cursor:
    prefix: str
    suffix: str
    path: str = ""
    files: tuple[Snippet, ...] = ()
    """The other files that the editor sent along."""
    completion_id: str = field(default="", compare=False)
    """The id that the answer is sent under, in a protocol whose editors name the suggestion that they accept."""
    names: tuple[str, ...] = ()
    """The names that the user's language server offers at the cursor."""
    is_manual: bool = False
    """True if the user has asked for a suggestion, and the editor has not just done so by itself."""
    is_reported: bool = False
    """True if the editor will say what became of the suggestion, so that nothing is inferred from its next request."""


def take_apart(prompt: str) -> Cursor | None:
    """Return the cursor that a prompt with markers describes, or None for a prompt that is ordinary text."""
    if twinny := _split_as_twinny(prompt):
        return twinny
    for family in FAMILIES:
        if parts := _split_at_markers(prompt, family):
            return _with_context(*parts)
    return None


def _split_as_twinny(prompt: str) -> Cursor | None:
    """twinny writes `<PRE>context \\nP <SUF> S <MID>`. Its context is comments, and so may stay above the prefix."""
    body = prompt.rstrip()
    if not body.startswith("<PRE>") or not body.endswith(" <MID>"):
        return None
    head, has_suffix, suffix = body.removeprefix("<PRE>").removesuffix(" <MID>").partition(" <SUF> ")
    if not has_suffix or " \n" not in head:
        return None
    if head.startswith(" \n"):
        return Cursor(head.removeprefix(" \n"), suffix)
    return None if head.startswith(" ") else Cursor(head, suffix)


def _split_at_markers(prompt: str, family: Family) -> tuple[str, str, str] | None:
    """Return the text before this family's markers, the prefix and the suffix, or None if the prompt lacks them."""
    prefix_marker = _as_clients_write(family.prefix)
    suffix_marker = _as_clients_write(family.suffix)
    middle_marker = _as_clients_write(family.middle)
    if family.name == "codellama":  # clients write `<PRE> P <SUF>S <MID>`, and a few leave the first space out
        prefix_marker = "<PRE>" if re.match("<PRE>[^ ]", prompt) else "<PRE> "

    if middle_marker:
        body = prompt.rstrip()
        is_laid_out = body.endswith(middle_marker)
    else:
        # Without a closing marker, only the very start tells a laid-out prompt from code that mentions the markers.
        body = prompt
        is_laid_out = body.removeprefix("<s>").startswith(suffix_marker)
    prefix_marker_start = body.find(prefix_marker)
    suffix_marker_start = body.find(suffix_marker)
    if not is_laid_out or prefix_marker_start < 0 or suffix_marker_start < 0:
        return None

    body = body.removesuffix(middle_marker)
    prefix_start = prefix_marker_start + len(prefix_marker)
    suffix_start = suffix_marker_start + len(suffix_marker)
    if prefix_marker_start < suffix_marker_start:
        return body[:prefix_marker_start], body[prefix_start:suffix_marker_start], body[suffix_start:]
    return body[:suffix_marker_start], body[prefix_start:], body[suffix_start:prefix_marker_start]


def _as_clients_write(marker: str | None) -> str:
    return (marker or "").replace("▁<", " <")


def _with_context(before_markers: str, prefix: str, suffix: str) -> Cursor:
    """Return the cursor with the other files, which stand before the markers or at the start of the prefix.

    The last file name is that of the current file.
    """
    if _REPOSITORY.match(prefix) or _FILE_MARKERS.match(prefix.lstrip("\n")):
        files = _files_in(prefix)
        if files:
            current = files.pop()
            return Cursor(current.text, suffix, current.path, (*_files_in(before_markers), *files))
        return Cursor(prefix, suffix)
    files = _files_in(before_markers)
    path = ""
    if files and not files[-1].text.strip():
        path = files.pop().path
    return Cursor(prefix, suffix, path, tuple(files))


def _files_in(text: str) -> list[Snippet]:
    files = []
    blocks = _FILE_MARKERS.split(text, maxsplit=MAX_SENT_FILES + 1)[1:]
    if len(blocks) > MAX_SENT_FILES:
        raise ModelError(f"The prompt holds more than {MAX_SENT_FILES:,} files. Send fewer.")
    for block in blocks:
        path, _, content = block.partition("\n")
        if len(path) > MAX_NAME_CHARACTERS:
            raise ModelError(f"A file's name in the prompt has over {MAX_NAME_CHARACTERS:,} characters. End its line.")
        files.append(Snippet(path, content))
    return files
