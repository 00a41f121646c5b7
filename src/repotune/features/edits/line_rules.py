"""Rules that add, drop or rewrite whole lines."""

import re
from textwrap import dedent, indent

from repotune.core.corpus.diffs import lines_of
from repotune.features.edits.changes import WORDS, Change


def by_analogy(change: Change, text: str) -> str:
    """Lines that are the old ones but for some names become the new ones, with those names."""
    lines, size, result, at = lines_of(text), len(lines_of(change.old)), "", 0
    old_indent = _indent_of(change.old)
    while at < len(lines):
        part = "".join(lines[at : at + size])
        if (names := _renaming(change, part)) is not None:
            made = "".join(names.get(word, word) for word in WORDS.findall(change.new))
            made = re.sub(rf"(?m)^{old_indent}(?=.*\S)", _indent_of(part), made)
            if len(made) <= len(part) or not "".join(lines[at:]).startswith(made):  # else it is made already
                result, at = result + made, at + size
                continue
        result, at = result + lines[at], at + 1
    return result


def _renaming(change: Change, text: str) -> dict[str, str] | None:
    """What turns the change's old words into the text's, if that is at most half of its names, and it kept those."""
    old, own = ([word for word in WORDS.findall(side) if word.strip()] for side in (change.old, text))
    names = dict(zip(old, own, strict=False))
    if [names.get(word) for word in old] != own:
        return None
    renamed = {word: other for word, other in names.items() if word != other}
    if not all(re.match(r"\w", word) for pair in renamed.items() for word in pair):
        return None
    most = max(1, len(set(re.findall(r"\w+", change.old))) // 2) if len(old) > 2 else 0
    new = set(WORDS.findall(change.new))
    is_its_result = not (new - set(old)).isdisjoint(renamed.values())
    return renamed if len(renamed) <= most and renamed.keys() <= new and not is_its_result else None


def _indent_of(text: str) -> str:
    return text[: len(text) - len(text.lstrip(" \t"))]


def lines_again(above: str, added: str, text: str) -> str:
    """Under each line like the one that they were put under, and as far in."""
    lines, result = lines_of(text), ""
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        result += line
        if above.strip() and line.strip() == above.strip() and following.strip() != added.partition("\n")[0].strip():
            result += indent(dedent(above + added), _indent_of(line)).partition("\n")[2]
    return result


def drop_lines(removed: list[str], text: str) -> str:
    if not any(re.search(r"\w", line) for line in removed):
        return text
    return re.sub("(?m)" + "".join(rf"^[ \t]*{re.escape(line.strip())}\n" for line in removed), "", text)


def drop_lines_with(name: str, text: str) -> str:
    return "".join(line for line in lines_of(text) if name not in WORDS.findall(line))
