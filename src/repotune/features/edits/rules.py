"""The rules that one edit suggests, each of which makes it again in another text."""

import re
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from functools import lru_cache, partial, reduce
from typing import Literal

from repotune.core.corpus.diffs import lines_of
from repotune.features.edits.changes import WORDS, Change
from repotune.features.edits.line_rules import by_analogy, drop_lines, drop_lines_with, lines_again
from repotune.features.edits.renames import ROLES, rename, renamed_by

Rule = Callable[[str], str]
Block = tuple[int, int, int, int]  # where changed words start and end in the old text, and in the new
Kind = Literal["whole", "part", "template", "analogy", "rename", "context", "uses"]

_CONTEXTS = ((0, 1), (0, 2), (1, 0), (2, 0), (1, 1))  # words before and after
_MOST_BLOCKS = 6  # of changed words, in a template
_INSIDE = r"(?:[^()\[\]]|[(\[](?:[^()\[\]]|[(\[][^()\[\]]*[)\]])*[)\]])"  # a character, or brackets two deep


def replacement(change: Change) -> Rule:
    """All that the change replaced, wherever a text has the same words. An insertion is tied to the word before it."""
    old, new, blocks = _aligned(change)
    if not blocks:
        return str
    repeated = len({("".join(old[a:b]), "".join(new[c:d])) for a, b, c, d in blocks}) == 1
    (start, _, low, _), (_, end, _, high) = blocks[0], blocks[0 if repeated else -1]
    return _swap(old, new, (start, end, low, high))


@lru_cache(64)
def rules_of(change: Change) -> dict[Kind, list[Rule]]:
    aligned = _aligned(change)
    literal = _literal_rules(change, *aligned)
    return {
        "whole": literal[:1],
        "part": literal[1:],
        "template": _template(*aligned),
        "analogy": [partial(by_analogy, change)] if re.search(r"\w", change.old) else [],
        "rename": [partial(rename, renamed_by(change), role) for role in ROLES],
        "context": list(_in_context(*aligned)),
        "uses": _drop_uses(change),
    }


def _drop_uses(change: Change) -> list[Rule]:
    """Once lines have gone, so may those that have their longest name."""
    names = [word for word in WORDS.findall(change.old.removeprefix(change.new)) if word.isidentifier()]
    return [partial(drop_lines_with, max(names, key=len))] if names and change.old.startswith(change.new) else []


def _in_context(old: list[str], new: list[str], blocks: list[Block]) -> Iterator[Rule]:
    """Each changed stretch with some of the words before or after it, which tell it from its look-alikes."""
    for start, end, low, high in blocks[:_MOST_BLOCKS]:
        if "\n" in "".join(old[start:end] + new[low:high]):  # whole lines have their own rules
            continue
        for before, after in _CONTEXTS:
            same_before = before <= min(start, low) and old[start - before : start] == new[low - before : low]
            if same_before and old[end : end + after] == new[high : high + after]:
                yield _swap(old, new, (start - before, end + after, low - before, high + after))


def _literal_rules(change: Change, old: list[str], new: list[str], blocks: list[Block]) -> list[Rule]:
    (above, *removed), (same, *added) = (lines_of(side) or [""] for side in (change.old, change.new))
    if above == same and not (added and removed):
        return [partial(lines_again, above, "".join(added)) if added else partial(drop_lines, removed)]
    pieces = [_swap(old, new, block) for block in blocks]
    together = [lambda text: reduce(lambda edited, rule: rule(edited), pieces, text)]
    return [replacement(change), *_wrappers(old, new, blocks), *together, *pieces]


def _aligned(change: Change) -> tuple[list[str], list[str], list[Block]]:
    old, new = WORDS.findall(change.old), WORDS.findall(change.new)
    opcodes = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    return old, new, [opcode[1:] for opcode in opcodes if opcode[0] != "equal"]


def _with_a_word(old: list[str], block: Block) -> Block:
    """Grown to the left until it holds one."""
    start, end, low, high = block
    while start and low and not re.search(r"\w", "".join(old[start:end])):
        start, low = start - 1, low - 1
    return start, end, low, high


def _swap(old: list[str], new: list[str], block: Block) -> Rule:
    start, end, low, high = _with_a_word(old, block)
    before, after = "".join(old[start:end]), "".join(new[low:high])
    if not before.strip():
        return str
    # A place that has been edited already is matched whole, and so stays as it is.
    either = "|".join(map(_whole_words, [after] * (before in after) + [before]))
    return partial(re.sub, either, lambda _: after)


def _wrappers(old: list[str], new: list[str], blocks: list[Block]) -> Iterator[Rule]:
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


def _template(old: list[str], new: list[str], blocks: list[Block]) -> list[Rule]:
    """All the changed words, with any text where the edit kept some: `fail(▮, ▮)` to `Error{code: ▮, text: ▮}`."""
    if not 2 <= len(blocks) <= _MOST_BLOCKS:
        return []
    pattern, added, done = "", [], None
    for start, end, low, high in [_with_a_word(old, blocks[0]), *blocks[1:]]:
        if start == end and done is not None:  # an insertion is tied to what follows it
            end, high = end + 1, high + 1
        if not (gone := "".join(old[start:end])):
            return []
        if done is None:
            pattern = _whole_words(gone)
        else:
            kept = "".join(old[done:start])
            free = re.search(r"\w", kept) and "\n" not in kept and re.fullmatch(f"{_INSIDE}+", kept)
            gap = rf"(?:(?!\n){_INSIDE})+?" if free else re.escape(kept)
            pattern += f"(?>({gap}){_whole_words(gone)})"  # atomic, or the time would grow as a power of the line
        added.append("".join(new[low:high]))
        done = end
    return [partial(re.sub, pattern, partial(_between, added))]


def _between(added: list[str], match: re.Match[str]) -> str:
    return "".join(text + kept for text, kept in zip(added, [*match.groups(), ""], strict=True))


def _whole_words(text: str) -> str:
    return r"(?<!\w)" * bool(re.match(r"\w", text)) + re.escape(text) + r"(?!\w)" * bool(re.match(r"\w", text[-1]))
