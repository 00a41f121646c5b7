"""Making an earlier edit again somewhere else, by rule."""

import re
from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import lru_cache, partial, reduce
from textwrap import dedent, indent

from repotune.core.corpus.diffs import lines_of
from repotune.features.edits.changes import WORDS, Change

Rule = Callable[[str], str]

_CHANGES, _LONGEST = 12, 600  # how many are replayed, and their most characters
_INSIDE = r"(?:[^()\[\]]|[(\[](?:[^()\[\]]|[(\[][^()\[\]]*[)\]])*[)\]])"  # a character, or brackets two deep


def replays(history: Sequence[Change], region: str) -> list[str]:
    """Other versions of the region, those by the newest and most literal rules first."""
    rules = [_rules(change) for change in history[: -_CHANGES - 1 : -1] if len(change.old + change.new) <= _LONGEST]
    versions = [rule(region) for own in rules for rule in own]
    versions.append(reduce(lambda text, rule: rule(text), (own[0] for own in rules if own), region))
    return [
        version
        for version in dict.fromkeys(versions)
        if "".join(version.split()) != "".join(region.split()) and version.endswith("\n")
    ]


def replacement(change: Change) -> Rule:
    """All that the change replaced, wherever a text has the same words. An insertion is tied to the word before it."""
    old, new, blocks = _aligned(change)
    if not blocks:
        return str
    repeated = len({("".join(old[a:b]), "".join(new[c:d])) for a, b, c, d in blocks}) == 1
    (start, _, low, _), (_, end, _, high) = blocks[0], blocks[0 if repeated else -1]
    return _swap(old, new, (start, end, low, high))


@lru_cache(64)
def _rules(change: Change) -> list[Rule]:
    (above, *removed), (same, *added) = (lines_of(side) or [""] for side in (change.old, change.new))
    if above == same and not (added and removed):
        return [partial(_lines_again, above, "".join(added)) if added else partial(_drop_lines, removed)]
    old, new, blocks = _aligned(change)
    pieces = [_swap(old, new, block) for block in blocks]
    together = [lambda text: reduce(lambda edited, rule: rule(edited), pieces, text)]
    return [replacement(change), *_wrappers(old, new, blocks), *together, *pieces]


def _aligned(change: Change) -> tuple[list[str], list[str], list[tuple[int, int, int, int]]]:
    old, new = WORDS.findall(change.old), WORDS.findall(change.new)
    return (
        old,
        new,
        [opcode[1:] for opcode in SequenceMatcher(None, old, new, False).get_opcodes() if opcode[0] != "equal"],
    )


def _swap(old: list[str], new: list[str], block: tuple[int, int, int, int]) -> Rule:
    start, end, low, high = block
    while start and low and not re.search(r"\w", "".join(old[start:end])):
        start, low = start - 1, low - 1
    before, after = "".join(old[start:end]), "".join(new[low:high])
    if not before.strip():
        return str
    # A place that has been edited already is matched whole, and so stays as it is.
    either = "|".join(map(_whole_words, [after] * (before in after) + [before]))
    return partial(re.sub, either, lambda _: after)


def _wrappers(old: list[str], new: list[str], blocks: list[tuple[int, int, int, int]]) -> Iterator[Rule]:
    """Changes around whatever stands in brackets: one more argument for a callee, or `Optional[x]` to `x | None`."""
    for number, (start, end, low, high) in enumerate(blocks):
        gone, come, head = "".join(old[start:end]), "".join(new[low:high]), "".join(old[:start])
        if not gone and old[end : end + 1] == [")"] and (call := re.search(rf"(\w+\(){_INSIDE}*$", head)):
            pattern = rf"{_whole_words(call[1])}{_INSIDE}+(?<!{re.escape(come)})(?<![\s,])(?=\))"
            yield partial(re.sub, pattern, partial(_around, 0, "", come))
        for later in blocks[number + 1 :] if re.search(r"\w[(\[]$", gone) else ():
            closing = "".join(old[later[0] : later[1]])
            if closing in (")", "]") and re.fullmatch(f"{_INSIDE}+", "".join(old[end : later[0]])):
                pattern = f"{_whole_words(gone)}({_INSIDE}+){re.escape(closing)}"
                yield partial(re.sub, pattern, partial(_around, 1, come, "".join(new[later[2] : later[3]])))


def _around(group: int, opening: str, closing: str, match: re.Match[str]) -> str:
    return opening + match[group] + closing


def _lines_again(above: str, added: str, text: str) -> str:
    """Under each line like the one that they were put under, and as far in."""
    lines, result = lines_of(text), ""
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        result += line
        if above.strip() and line.strip() == above.strip() and following.strip() != added.partition("\n")[0].strip():
            result += indent(dedent(above + added), line[: len(line) - len(line.lstrip())]).partition("\n")[2]
    return result


def _drop_lines(removed: list[str], text: str) -> str:
    if not any(re.search(r"\w", line) for line in removed):
        return text
    return re.sub("(?m)" + "".join(rf"^[ \t]*{re.escape(line.strip())}\n" for line in removed), "", text)


def _whole_words(text: str) -> str:
    return r"(?<!\w)" * bool(re.match(r"\w", text)) + re.escape(text) + r"(?!\w)" * bool(re.match(r"\w", text[-1]))
