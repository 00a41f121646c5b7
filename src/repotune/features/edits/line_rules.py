"""Rules that add, drop or rewrite whole lines."""

import re
from collections.abc import Sequence
from itertools import pairwise
from textwrap import dedent, indent

from repotune.core.corpus.diffs import lines_of
from repotune.features.edits.changes import WORDS, Change


def by_analogy(change: Change, text: str) -> str:
    """Find the lines that are the change's old ones but for some names, and make them its new ones with those names."""
    lines = lines_of(text)
    num_old_lines = len(lines_of(change.old))
    result = ""
    line = 0
    while line < len(lines):
        edited = _analogue(change, lines, line, num_old_lines)
        if edited is None:
            result += lines[line]
            line += 1
        else:
            result += edited
            line += num_old_lines
    return result


def _analogue(change: Change, lines: list[str], start: int, num_lines: int) -> str | None:
    """Return what the change makes of `num_lines` from `start` on, or None if it does not apply to them."""
    text = "".join(lines[start : start + num_lines])
    names = _renaming(change, text)
    if names is None:
        return None
    edited = "".join(names.get(word, word) for word in WORDS.findall(change.new))
    edited = re.sub(rf"(?m)^{indent_of(change.old)}(?=.*\S)", indent_of(text), edited)
    is_made_already = len(edited) > len(text) and "".join(lines[start:]).startswith(edited)
    return None if is_made_already else edited


def _renaming(change: Change, text: str) -> dict[str, str] | None:
    """Return the names to replace so that the change's old side becomes the text, or None if the two differ in more.

    At most half of the names may differ, and only names that the change kept.
    """
    old_words = _words_of(change.old)
    text_words = _words_of(text)
    counterparts = dict(zip(old_words, text_words, strict=False))
    if [counterparts.get(word) for word in old_words] != text_words:
        return None
    renamed = {word: other for word, other in counterparts.items() if word != other}
    if not all(re.match(r"\w", word) for pair in renamed.items() for word in pair):
        return None

    num_names = len(set(re.findall(r"\w+", change.old)))
    max_renamed = max(1, num_names // 2) if len(old_words) > 2 else 0
    new_words = set(WORDS.findall(change.new))
    if len(renamed) > max_renamed or not renamed.keys() <= new_words:
        return None
    introduced = new_words - set(old_words)
    if not introduced.isdisjoint(renamed.values()):  # the text is the change's own result
        return None
    return renamed


def _words_of(text: str) -> list[str]:
    return [word for word in WORDS.findall(text) if word.strip()]


def indent_of(text: str) -> str:
    return text[: len(text) - len(text.lstrip(" \t"))]


def lines_again(above: str, added: str, text: str) -> str:
    """Put the `added` lines under each line that reads like `above`, and indent them as far."""
    first_added = added.partition("\n")[0].strip()
    result = ""
    for line, following in pairwise([*lines_of(text), ""]):
        result += line
        if above.strip() and line.strip() == above.strip() and following.strip() != first_added:
            reindented = indent(dedent(above + added), indent_of(line))
            result += reindented.partition("\n")[2]
    return result


def drop_lines(removed: list[str], text: str) -> str:
    if not any(re.search(r"\w", line) for line in removed):
        return text
    pattern = "".join(rf"^[ \t]*{re.escape(line.strip())}\n" for line in removed)
    return re.sub(pattern, "", text, flags=re.MULTILINE)


def drop_lines_with(name: str, text: str) -> str:
    return "".join(line for line in lines_of(text) if name not in WORDS.findall(line))


def entry_end(lines: Sequence[str], start: int) -> int:
    """Return the end of the entry that starts at a line: its deeper lines, and the bracket that closes them."""
    indent = indent_of(lines[start])
    end = start + 1
    while end < len(lines) and lines[end].strip() and len(indent_of(lines[end])) > len(indent):
        end += 1
    if start + 1 < end < len(lines) and re.fullmatch(rf"{indent}(?:[)\]}}]+[,;]?|end)\n", lines[end]):
        end += 1
    return end
