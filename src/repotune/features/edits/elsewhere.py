"""The other regions of a file that a recent edit bears on: an old name's uses, a function's calls, siblings' lists."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

from repotune.features.edits.changes import Change, EditContext
from repotune.features.edits.judge import MAX_REGION_CHARACTERS
from repotune.features.edits.parameters import changed_functions, with_new_arguments
from repotune.features.edits.proposals import recent_changes
from repotune.features.edits.renames import IN_CODE, rename, renamed_by
from repotune.features.edits.scopes import local_scope
from repotune.features.edits.siblings import siblings_of, with_new_members

_MAX_REGIONS = 3
_MAX_MENTIONS = 50  # of one name, which are looked at

_Rule = Callable[[str], Iterator[str]]


def regions_elsewhere(context: EditContext) -> list[EditContext]:
    """Return a few regions beside the context's own in which an edit may be due, those of the newest edit first."""
    found = [context]
    for name, rule, scope in _leads(context):
        for offset in _mentions(context, name, scope):
            if any(other.start <= offset < other.end for other in found[1:]):
                continue
            there = context.moved_to(offset)
            if len(there.region) > MAX_REGION_CHARACTERS or (there.start, there.end) == (context.start, context.end):
                continue
            if any(_differs_at(there, text) for text in rule(there.region)):
                found.append(there)
            if len(found) > _MAX_REGIONS:
                return found[1:]
    return found[1:]


def _leads(context: EditContext) -> Iterator[tuple[str, _Rule, range]]:
    """Yield each name to look for, with the rule that would change its places and the offsets that they may have."""
    whole_file = range(len(context.text))
    recent = recent_changes(context.history)
    # Many an edit swaps one name for another and means no rename, so only the last one leads away from the cursor.
    if recent and len(renamed_by(recent[0])) == 1:
        [old_name] = renamed_by(recent[0])
        yield old_name, partial(_renamed, recent[0]), local_scope(context) or whole_file
    for change in recent:
        for name in sorted(changed_functions(change)):
            yield name, partial(with_new_arguments, change), whole_file
        for name in siblings_of(change):
            yield name, partial(with_new_members, change), whole_file


def _renamed(change: Change, region: str) -> Iterator[str]:
    yield rename(renamed_by(change), IN_CODE, region)


def _mentions(context: EditContext, name: str, scope: range) -> Iterator[int]:
    """Yield where the name stands in the scope, from the cursor down and then from the top."""
    pattern = re.compile(rf"(?<!\w){re.escape(name)}(?!\w)")
    cursor = min(max(context.cursor, scope.start), scope.stop)
    for start, end in ((cursor, scope.stop), (scope.start, cursor)):
        yield from (match.start() for match in islice(pattern.finditer(context.text, start, end), _MAX_MENTIONS))


def _differs_at(context: EditContext, text: str) -> bool:
    """Return whether a rewrite leaves the lines above the cursor's own alone, and changes something."""
    above = context.text[context.start : context.narrowed(0, 0).start]
    return text != context.region and text.startswith(above)
