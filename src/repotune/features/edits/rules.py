"""The rules that one edit suggests, each of which makes it again in another text."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import partial
from itertools import pairwise
from typing import Literal, NamedTuple

from repotune.core.corpus.diffs import lines_of
from repotune.core.prompt.ownership import private_cache
from repotune.features.edits.changes import WORDS, Change
from repotune.features.edits.line_rules import by_analogy, drop_lines, drop_lines_with, lines_again
from repotune.features.edits.renames import ROLES, rename, renamed_by

Rule = Callable[[str], str]
Kind = Literal["whole", "part", "template", "analogy", "rename", "context", "uses"]

_CONTEXTS = ((0, 1), (0, 2), (1, 0), (2, 0), (1, 1))  # the numbers of words before and after a block
_MAX_BLOCKS = 6
_INSIDE = r"(?:[^()\[\]]|[(\[](?:[^()\[\]]|[(\[][^()\[\]]*[)\]])*[)\]])"  # a character, or brackets two deep


class _LineBlock(NamedTuple):
    """Where a stretch of changed words starts and ends in the old text, and in the new."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int

    def widened(self, before: int, after: int) -> "_LineBlock":
        return _LineBlock(self.old_start - before, self.old_end + after, self.new_start - before, self.new_end + after)


@dataclass(frozen=True)
class _WordDiff:
    old: list[str]
    new: list[str]
    blocks: list[_LineBlock]

    @classmethod
    def of(cls, change: Change) -> "_WordDiff":
        old = WORDS.findall(change.old)
        new = WORDS.findall(change.new)
        opcodes = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
        return cls(old, new, [_LineBlock(*bounds) for tag, *bounds in opcodes if tag != "equal"])

    def old_text(self, start: int, end: int) -> str:
        return "".join(self.old[start:end])

    def removed(self, block: _LineBlock) -> str:
        return self.old_text(block.old_start, block.old_end)

    def added(self, block: _LineBlock) -> str:
        return "".join(self.new[block.new_start : block.new_end])

    def with_a_word(self, block: _LineBlock) -> _LineBlock:
        """Return the block, grown to the left until its old side holds a word."""
        while block.old_start and block.new_start and not re.search(r"\w", self.removed(block)):
            block = block.widened(1, 0)
        return block

    def agrees_around(self, block: _LineBlock, before: int, after: int) -> bool:
        """Return True if both texts have the same words for so many before and after the block."""
        wide = block.widened(before, after)
        if wide.old_start < 0 or wide.new_start < 0:
            return False
        same_before = self.old[wide.old_start : block.old_start] == self.new[wide.new_start : block.new_start]
        same_after = self.old[block.old_end : wide.old_end] == self.new[block.new_end : wide.new_end]
        return same_before and same_after


def replacement(change: Change) -> Rule:
    """Return the rule that replaces all that the change replaced, wherever a text has the same words.

    An insertion is tied to the word before it.
    """
    diff = _WordDiff.of(change)
    if not diff.blocks:
        return _unchanged
    first = diff.blocks[0]
    distinct_swaps = {(diff.removed(block), diff.added(block)) for block in diff.blocks}
    last = first if len(distinct_swaps) == 1 else diff.blocks[-1]
    return _swap(diff, _LineBlock(first.old_start, last.old_end, first.new_start, last.new_end))


@private_cache(64)
def rules_of(change: Change) -> dict[Kind, list[Rule]]:
    diff = _WordDiff.of(change)
    whole, *parts = _literal_rules(change, diff)
    return {
        "whole": [whole],
        "part": parts,
        "template": _template_rules(diff),
        "analogy": [partial(by_analogy, change)] if re.search(r"\w", change.old) else [],
        "rename": [partial(rename, renamed_by(change), role) for role in ROLES],
        "context": list(_context_rules(diff)),
        "uses": _use_rules(change),
    }


def _literal_rules(change: Change, diff: _WordDiff) -> list[Rule]:
    """Return the rule that makes the whole change again, and then those that make parts of it."""
    old_first, *removed = lines_of(change.old) or [""]
    new_first, *added = lines_of(change.new) or [""]
    if old_first == new_first and not added:
        return [partial(drop_lines, removed)]
    if old_first == new_first and not removed:
        return [partial(lines_again, old_first, "".join(added))]
    swaps = [_swap(diff, block) for block in diff.blocks]
    return [replacement(change), *_bracket_rules(diff), partial(_apply_in_turn, swaps), *swaps]


def _context_rules(diff: _WordDiff) -> Iterator[Rule]:
    """Yield each block's swap with some of the words before or after it, which tell it from similar places."""
    for block in diff.blocks[:_MAX_BLOCKS]:
        if "\n" in diff.removed(block) + diff.added(block):  # whole lines have their own rules
            continue
        for before, after in _CONTEXTS:
            if diff.agrees_around(block, before, after):
                yield _swap(diff, block.widened(before, after))


def _use_rules(change: Change) -> list[Rule]:
    """Return, for a deletion, the rule that also drops the lines that have the longest of its names."""
    if not change.old.startswith(change.new):
        return []
    names = [word for word in WORDS.findall(change.old.removeprefix(change.new)) if word.isidentifier()]
    return [partial(drop_lines_with, max(names, key=len))] if names else []


def _bracket_rules(diff: _WordDiff) -> Iterator[Rule]:
    """Yield the rules that change the text around whatever stands in brackets."""
    for number, block in enumerate(diff.blocks):
        removed = diff.removed(block)
        if not removed:
            yield from _added_argument_rules(diff, block)
        elif re.search(r"\w[(\[]$", removed):
            yield from _unwrapping_rules(diff, block, diff.blocks[number + 1 :])


def _added_argument_rules(diff: _WordDiff, insertion: _LineBlock) -> Iterator[Rule]:
    """If the insertion ends a call's arguments, yield the rule that gives each call of that callee the same."""
    if diff.old[insertion.old_end : insertion.old_end + 1] != [")"]:
        return
    if call := re.search(rf"(\w+\(){_INSIDE}*$", diff.old_text(0, insertion.old_start)):
        argument = diff.added(insertion)
        pattern = rf"{_whole_words(call[1])}{_INSIDE}+(?<!{re.escape(argument)})(?<![\s,])(?=\))"
        yield partial(re.sub, pattern, partial(_surround, 0, "", argument))


def _unwrapping_rules(diff: _WordDiff, opening: _LineBlock, later_blocks: list[_LineBlock]) -> Iterator[Rule]:
    """Yield the rules that replace a name with both of its brackets, as from `Optional[x]` to `x | None`."""
    for closing in later_blocks:
        bracket = diff.removed(closing)
        if bracket in (")", "]") and re.fullmatch(f"{_INSIDE}+", diff.old_text(opening.old_end, closing.old_start)):
            pattern = f"{_whole_words(diff.removed(opening))}({_INSIDE}+){re.escape(bracket)}"
            yield partial(re.sub, pattern, partial(_surround, 1, diff.added(opening), diff.added(closing)))


def _template_rules(diff: _WordDiff) -> list[Rule]:
    """Return the rule that matches all the changed words, with any text where the edit kept some.

    An example is `fail(▮, ▮)` to `Error{code: ▮, text: ▮}`.
    """
    if not 2 <= len(diff.blocks) <= _MAX_BLOCKS:
        return []
    blocks = [diff.with_a_word(diff.blocks[0])]
    for block in diff.blocks[1:]:
        is_insertion = block.old_start == block.old_end
        blocks.append(block.widened(0, 1) if is_insertion else block)  # an insertion is tied to what follows it
    if not all(map(diff.removed, blocks)):
        return []
    pattern = _whole_words(diff.removed(blocks[0]))
    for previous, block in pairwise(blocks):
        gap = _gap_pattern(diff.old_text(previous.old_end, block.old_start))
        # The group is atomic, or the time would grow as a power of the line's length.
        pattern += f"(?>({gap}){_whole_words(diff.removed(block))})"
    added = [diff.added(block) for block in blocks]
    return [partial(re.sub, pattern, partial(_fill_template, added))]


def _gap_pattern(kept: str) -> str:
    """Return a pattern for any expression on one line if `kept` is one, and else for `kept` itself."""
    if re.search(r"\w", kept) and "\n" not in kept and re.fullmatch(f"{_INSIDE}+", kept):
        return rf"(?:(?!\n){_INSIDE})+?"
    return re.escape(kept)


def _swap(diff: _WordDiff, block: _LineBlock) -> Rule:
    block = diff.with_a_word(block)
    before = diff.removed(block)
    after = diff.added(block)
    if not before.strip():
        return _unchanged
    pattern = _whole_words(before)
    if before in after:  # a place that has been edited already is matched whole, and so stays as it is
        pattern = f"{_whole_words(after)}|{pattern}"
    return partial(re.sub, pattern, lambda _: after)


def _whole_words(text: str) -> str:
    """Return a pattern that matches the text, but not as a part of a longer word."""
    pattern = re.escape(text)
    if re.match(r"\w", text):
        pattern = r"(?<!\w)" + pattern
    if re.match(r"\w", text[-1]):
        pattern += r"(?!\w)"
    return pattern


def _unchanged(text: str) -> str:
    return text


def _apply_in_turn(rules: list[Rule], text: str) -> str:
    for rule in rules:
        text = rule(text)
    return text


def _surround(group: int, opening: str, closing: str, match: re.Match[str]) -> str:
    return opening + match[group] + closing


def _fill_template(added: list[str], match: re.Match[str]) -> str:
    return "".join(text + kept for text, kept in zip(added, [*match.groups(), ""], strict=True))
