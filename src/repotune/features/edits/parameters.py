"""A parameter that was added to a function or removed from it, carried over to its calls."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from repotune.core.prompt.ownership import private_cache
from repotune.features.edits.changes import NAME, Change

_MAX_LIST_CHARACTERS = 1000
_OPENING = re.compile(rf"(?<!\w)({NAME})(?:<[^<>()\n]*>|\[[^\[\]()\n]*\])?\(")
_TOKENS = re.compile(r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|(?<=\w)<(?:[\w &:]|, |<[\w ,&:]*>)*>|[()\[\]{},]""")
_KEYWORD_BEFORE = re.compile(r"\b(?:def|fn|fun|function|func(?: \([^()]*\))?) $")
_BODY_AFTER = re.compile(r"(?::[^=\n]*| const| throws [\w, ]*)?\s*\{")
_CONTROL_BEFORE = re.compile(r"\b(?:if|for|while|switch|match|return)\b")
_RECEIVER = re.compile(r"(?:&?(?:mut )?self|cls)\b")
_KEYWORD_ARGUMENT = re.compile(rf"({NAME})=(?!=)")


@dataclass(frozen=True)
class _List:
    """The parameters of a definition or the arguments of a call."""

    function: str
    start: int
    end: int
    items: tuple[str, ...]
    is_definition: bool
    keyword: str
    """The word that opens a definition, such as `def`, or ""."""


@dataclass(frozen=True)
class _Difference:
    function: str
    num_parameters: int
    """The number of parameters before the change, without `self`."""
    position: int
    is_added: bool
    name: str
    is_by_name: bool
    """True for a parameter with a default, in a language that passes arguments by name."""


def changed_functions(change: Change) -> set[str]:
    return {difference.function for difference in _differences(change)}


def with_new_arguments(change: Change, region: str) -> Iterator[str]:
    """Yield the region with all its calls of a changed function brought in line."""
    for difference in _differences(change):
        if difference.function not in region:
            continue
        adjusted = _with_argument if difference.is_added else _without_argument
        text = region
        end = len(region)
        for call in reversed(list(_lists(region))):
            if call.function == difference.function and not call.is_definition and call.end <= end:
                items = adjusted(difference, call.items)
                if items is not None:
                    text = text[: call.start] + _laid_out(items, text[call.start : call.end]) + text[call.end :]
                    end = call.start
        yield text


@private_cache(64)
def _differences(change: Change) -> list[_Difference]:
    before = {found.function: found for found in _lists(change.old) if found.is_definition}
    pairs = [(before[found.function], found) for found in _lists(change.new) if found.function in before]
    return [difference for old, new in pairs if (difference := _difference(old, new))]


def _difference(old: _List, new: _List) -> _Difference | None:
    """Return the one parameter by which two definitions differ, or None if they differ in another way."""
    old_items = [item for item in old.items if not _RECEIVER.match(item)]
    new_items = [item for item in new.items if not _RECEIVER.match(item)]
    shorter, longer = sorted([old_items, new_items], key=len)
    positions = [number for number in range(len(longer)) if [*longer[:number], *longer[number + 1 :]] == shorter]
    if not positions:
        return None
    item = longer[positions[-1]]
    names = re.findall(rf"\$?{NAME}", re.split(r"[:=]", item)[0])
    if not names or item.startswith(("*", "...")):
        return None
    name = names[0] if new.keyword.startswith("func ") else names[-1]  # only Go has the type after a bare name
    is_by_name = "=" in item and new.keyword == "def "
    return _Difference(new.function, len(old_items), positions[-1], longer is new_items, name, is_by_name)


def _with_argument(difference: _Difference, arguments: Sequence[str]) -> list[str] | None:
    """Return the arguments with a variable of the new parameter's name, or None if the call needs none."""
    name = difference.name
    position = difference.position
    keywords = _keywords(arguments)
    if name in keywords or name in arguments or len(arguments) > difference.num_parameters:
        return None
    if difference.is_by_name or any(keywords[:position]):
        position = len(arguments) - bool(arguments and arguments[-1].startswith("**"))
        return [*arguments[:position], f"{name}={name}", *arguments[position:]]
    return [*arguments[:position], name, *arguments[position:]] if position <= len(arguments) else None


def _without_argument(difference: _Difference, arguments: Sequence[str]) -> list[str] | None:
    """Return the arguments without that of the removed parameter, or None if the call passes none."""
    position = difference.position
    keywords = _keywords(arguments)
    if difference.name in keywords:
        position = keywords.index(difference.name)
    elif len(arguments) != difference.num_parameters or any(keywords[: position + 1]):
        return None
    return [*arguments[:position], *arguments[position + 1 :]]


def _keywords(arguments: Sequence[str]) -> list[str]:
    """Return the name by which each argument is passed, which is "" for a positional one."""
    return [match[1] if (match := _KEYWORD_ARGUMENT.match(argument)) else "" for argument in arguments]


def _laid_out(items: Sequence[str], present: str) -> str:
    """Return the text of a list, with the line breaks and the last comma that its present text has."""
    if not items:
        return ""
    opening = present[: len(present) - len(present.lstrip())]
    closing = present[len(present.rstrip().removesuffix(",")) :]
    has_a_line_each = "\n" in opening and (closing.startswith(",") or f",{opening}" in present)
    return opening + ("," + opening if has_a_line_each else ", ").join(items) + closing


def _lists(text: str) -> Iterator[_List]:
    for opening in _OPENING.finditer(text):
        found = _items_from(text, opening.end())
        if found is None:
            continue
        items, end = found
        before = text[text.rfind("\n", 0, opening.start()) + 1 : opening.start()]
        keyword = _KEYWORD_BEFORE.search(before)
        has_body = _BODY_AFTER.match(text, end + 1) and not _CONTROL_BEFORE.search(before)
        yield _List(opening[1], opening.end(), end, items, bool(keyword or has_body), keyword[0] if keyword else "")


def _items_from(text: str, start: int) -> tuple[tuple[str, ...], int] | None:
    """Return the items from `start` to the bracket that closes their list, and its offset, or None if none does."""
    items = []
    depth = 0
    for token in _TOKENS.finditer(text, start, start + _MAX_LIST_CHARACTERS):
        if token[0] in ("(", "[", "{"):
            depth += 1
        elif depth and token[0] in (")", "]", "}"):
            depth -= 1
        elif not depth and token[0] in (",", ")"):
            items.append(text[start : token.start()].strip())
            start = token.end()
            if token[0] == ")":
                return tuple(filter(None, items)), token.start()
    return None
