"""Commits that never happened, made from a file's syntax tree: one change, repeated wherever it applies."""

import re
from collections import defaultdict
from collections.abc import Callable
from random import Random
from typing import TypeVar

from tree_sitter import Node

from repotune.core.corpus.document import Document
from repotune.core.corpus.languages import Languages
from repotune.features.edits.definitions import descendants
from repotune.features.edits.history import Commit, Revision

ByteSpan = tuple[int, int]
Replacements = list[tuple[ByteSpan, bytes]]
Value = TypeVar("Value")

_NAME = re.compile(rb"\b[A-Za-z_]\w{2,}")
_PART = re.compile(rb"[A-Z]?[a-z]{2,}|[A-Z]{2,}(?![a-z])")
_CALLEE = re.compile(rb"(\w+)\s*$")
_LONGEST = 90  # bytes of a node that is swapped, or of a line


class SyntheticCommits:
    """Without a grammar, names are found by pattern, and only renames and twin lines are made."""

    def __init__(self, document: Document, languages: Languages) -> None:
        self._document, self._source = document, document.text[document.start :].encode()
        source, tree = self._source, languages.parse(document.language, self._source.decode())
        nodes = list(descendants(tree.root_node)) if tree else []
        short = [n for n in nodes if 0 < n.end_byte - n.start_byte <= _LONGEST and n.start_point[0] == n.end_point[0]]
        spans = [n.byte_range for n in short if n.type.endswith("identifier")] if tree else None
        self._names = self._by_text(spans or [match.span() for match in _NAME.finditer(source)])
        self._parts = sorted({part.lower() for name in self._names for part in _PART.findall(name)}) or [b"new"]
        self._lines = self._by_text([match.span() for match in re.finditer(rb"(?m)^.*\w{3}.*\n", source)])
        self._nodes = {n.byte_range: n for n in short if n.named_child_count or not n.type.endswith("identifier")}
        self._expressions = self._by_text(list(self._nodes))
        self._of_type: defaultdict[str, list[bytes]] = defaultdict(list)
        for node in short:
            self._of_type[node.type].append(self._text(node.byte_range))
        self._calls: defaultdict[bytes, list[Node]] = defaultdict(list)
        self._items: defaultdict[bool, list[bytes]] = defaultdict(list)  # by whether they are parameters
        for node in nodes:
            if re.search("argument|parameter", node.type) and re.fullmatch(rb"(?s)\(.*\)", self._text(node.byte_range)):
                if callee := _CALLEE.search(source[max(0, node.start_byte - 60) : node.start_byte]):
                    self._calls[callee[1]].append(node)
                items = (self._text(child.byte_range) for child in node.named_children if child.type != "comment")
                self._items["parameter" in node.type] += [e for e in items if len(e) < 50 and b"\n" not in e]

    def draw(self, random: Random) -> Commit | None:
        kinds: list[Callable[[Random], Replacements]] = [self._rename, self._signature, self._swap, self._twin_line]
        plan = sorted(random.choices(kinds, (3, 2, 3, 2))[0](random))
        changed, done = b"", 0
        for (start, end), new in plan:
            if start >= done:
                changed, done = changed + self._source[done:start] + new, end
        versions = [self._source.decode(), (changed + self._source[done:]).decode()]
        random.shuffle(versions)
        revision = Revision.between(self._document.path, self._document.language, *versions)
        if len(revision.hunks) < 2:
            return None
        return Commit(f"made up in {revision.path}", (revision,))

    def _rename(self, random: Random) -> Replacements:
        name, spans = _repeated(self._names, random)
        parts, word = list(_PART.finditer(name)), random.choice(self._parts)
        if parts and random.random() < 0.6:
            part = random.choice(parts)
            word = word.upper() if part[0].isupper() else word.title() if part[0].istitle() else word
            new = name[: part.start()] + word + name[part.end() :]
        elif name.isupper() or name.islower():
            new = random.choice([b"_" + name, word + b"_" + name, name + b"_" + word, word])
            new = new.upper() if name.isupper() else new
        else:
            new = name + word.title()
        return [] if new in self._names else [(span, new) for span in spans]

    def _signature(self, random: Random) -> Replacements:
        """One more parameter, and one more argument in each call."""
        lists, plan = _repeated(self._calls, random)[1], []
        defined = any("parameter" in node.type for node in lists)
        if not (choices := self._items[defined]):
            return []
        item = random.choice(choices)
        name = next(iter(_NAME.findall(item)), item)
        passed = name + b"=" + name if b"=" in item and self._document.language == "python" else name
        for node in lists:
            own = passed if defined and "parameter" not in node.type else item
            items = [child for child in node.named_children if child.type != "comment"]
            place = items[-1].end_byte if items else node.start_byte + 1
            apart = items and items[-1].start_point[0] > node.start_point[0]
            indent = re.findall(rb"(?m)^[ \t]*", self._source[max(0, place - 400) : place])[-1]
            plan.append(((place, place), (b",\n" + indent if apart else b", " if items else b"") + own))
        return plan

    def _swap(self, random: Random) -> Replacements:
        """An expression becomes one of its own parts, or another of its kind."""
        _, spans = _repeated(self._expressions, random)
        if not spans:
            return []
        node = self._nodes[spans[0]]
        parts = [inside for inside in descendants(node) if inside.type in ("identifier", node.type) and inside != node]
        inner = parts and random.random() < 0.5
        new = self._text(random.choice(parts).byte_range) if inner else random.choice(self._of_type[node.type])
        return [(span, new) for span in spans]

    def _twin_line(self, random: Random) -> Replacements:
        """A line that stands in several places goes, or gets a neighbour."""
        line, spans = _repeated(self._lines, random)
        if not spans or random.random() < 0.6:
            return [(span, b"") for span in spans]
        indent = line[: len(line) - len(line.lstrip())]
        alike = [
            other for other in self._lines if other.removeprefix(indent) == other.lstrip() and other[-2:] == line[-2:]
        ]
        neighbour = random.choice(alike)
        return [(span, line + indent + neighbour.lstrip()) for span in spans]

    def _text(self, span: ByteSpan) -> bytes:
        return self._source[span[0] : span[1]]

    def _by_text(self, spans: list[ByteSpan]) -> dict[bytes, list[ByteSpan]]:
        found = defaultdict(list)
        for span in spans:
            if 3 <= span[1] - span[0] <= _LONGEST:
                found[self._text(span)].append(span)
        return dict(found)


def _repeated(places: dict[bytes, list[Value]], random: Random) -> tuple[bytes, list[Value]]:
    several = [pair for pair in places.items() if len(pair[1]) > 1]
    return random.choices(several, [min(len(own), 4) ** 2 for _, own in several])[0] if several else (b"", [])
