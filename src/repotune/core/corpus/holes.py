"""The holes that an editor asks about, drawn at random from one file."""

import re
from bisect import bisect_left
from collections.abc import Mapping
from random import Random

import numpy as np
import tree_sitter

from repotune.core.config.sections import Kind
from repotune.core.corpus.document import Document, Hole, Span, line_end, line_start
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.secrets.masking import MASK

_LEXEME = re.compile(r"\w+|[^\w\s]+")
_LONG_WORD = re.compile(r"[^\W\d]\w{2,}")
_FEWEST_CODE_LINES = 3
_TRIES = 12


def cursors_in(text: str, start: int, end: int) -> list[int]:
    """Where a word or a run of signs starts."""
    return [match.start() for match in _LEXEME.finditer(text, start, end)]


def touches_mask(text: str, start: int, end: int) -> bool:
    return MASK in text[max(0, start - len(MASK) + 1) : end + len(MASK) - 1]


class HoleFinder:
    def __init__(self, document: Document, languages: Languages, longest: int, fragment: bool = False) -> None:
        """`longest` bounds a middle, in characters. A `fragment` is cut from a file, so its ends will not parse."""
        self.document, self._text, self._longest = document, document.text, longest
        language = languages[document.language]
        tree = languages.parse(document.language, document.text)
        self._nodes: list[tuple[Span, list[Span], int]] = []  # a node, its siblings, and its place among them
        comments: list[Span] = []
        nested = False
        if tree is not None and (fragment or not tree.root_node.has_error):
            comments, nested = self._read(tree, set(language.containers))
        self._lines = self._code_lines(language.comments, comments)
        if document.boilerplate:
            self._lines = [line for line in self._lines if not self._in_boilerplate(*line)]
            self._nodes = [node for node in self._nodes if not self._in_boilerplate(*node[0])]
        if len(self._lines) < _FEWEST_CODE_LINES and not nested:
            self._lines, self._nodes = [], []

    def has_holes(self, low: int, high: int) -> bool:
        return bool(self._lines_within(low, high))

    def draw(self, mix: Mapping[Kind, float], low: int, high: int, random: Random) -> Hole | None:
        """A hole that opens on a line that starts in `low:high`, or None if those lines offer none."""
        if not (lines := self._lines_within(low, high)):
            return None
        kinds = sorted(mix)  # the order in which a config lists them must not matter
        for _ in range(_TRIES):
            [kind] = random.choices(kinds, [mix[kind] for kind in kinds])
            if kind in ("node", "siblings") and not self._nodes:
                kind = "lines"
            if kind in ("node", "siblings"):
                span = self._syntax_span(kind, lines[0][0], lines[-1][1], random)
            else:
                span = self._line_span(kind, random.choice(lines), random)
            if span and span[1] - span[0] <= self._longest and self._may_be_asked(*span):
                return self._hole(kind, *span)
        return None

    def sharing_suffix(self, hole: Hole, random: Random) -> Hole | None:
        """Another hole that ends where this one does, and opens on its last line or the one before."""
        lines = self._lines_within(max(self.document.start, hole.end - self._longest), hole.end)[-2:]
        if not lines:
            return None
        first, last = lines[-1] if random.random() < 0.7 else lines[0]
        start = random.choice([*cursors_in(self._text, first, min(last, hole.end)), hole.end])
        if not self._may_be_asked(start, hole.end):
            return None
        kind = "empty" if start == hole.end else "rest_of_line" if last == hole.end else "span"
        return self._hole(kind, start, hole.end)

    def _may_be_asked(self, start: int, end: int) -> bool:
        return not touches_mask(self._text, start, end) and not self._in_boilerplate(start, end)

    def _in_boilerplate(self, start: int, end: int) -> bool:
        spans = self.document.boilerplate
        before = bisect_left(spans, (end,))
        return before > 0 and start < spans[before - 1][1]

    def _hole(self, kind: str, start: int, end: int) -> Hole:
        return Hole(self._text, start, end, self.document.path, self.document.language, kind)

    def _lines_within(self, low: int, high: int) -> list[Span]:
        return self._lines[bisect_left(self._lines, (low,)) : bisect_left(self._lines, (high,))]

    def _line_span(self, kind: Kind, line: Span, random: Random) -> Span | None:
        first, last = line
        cursor = random.choice(cursors_in(self._text, first, last))
        match kind:
            case "rest_of_line":
                return cursor, last
            case "mid_word":
                words = list(_LONG_WORD.finditer(self._text, first, last))
                word = random.choice(words) if words else None
                return word and (random.randrange(word.start() + 1, word.end()), last)
            case "lines":
                following = self._lines_within(first, first + self._longest)[:5]
                return random.choice([first, line_start(self._text, first)]), random.choice(following)[1]
            case "span":
                start = random.randrange(first, last)
                return start, min(len(self._text), start + random.randint(1, max(1, self._longest // 2)))
            case _:
                cursor = random.choice([cursor, last])
                return cursor, cursor

    def _syntax_span(self, kind: Kind, low: int, high: int, random: Random) -> Span | None:
        first, last = (bisect_left(self._nodes, offset, key=lambda node: node[0][0]) for offset in (low, high))
        if first == last:
            return None
        span, siblings, place = self._nodes[random.randrange(first, last)]
        if kind == "node":
            return span
        ends = [end for _, end in siblings[place + 1 : place + 5] if end - span[0] <= self._longest]
        return (span[0], random.choice(ends)) if ends else None

    def _read(self, tree: tree_sitter.Tree, containers: set[str]) -> tuple[list[Span], bool]:
        """Collect the nodes. Returns the comments, and whether any construct has another inside it."""
        # tree-sitter counts bytes, and every byte that is not a UTF-8 continuation starts a character.
        source = np.frombuffer(self._text.encode(), np.uint8)
        character = np.concatenate([[0], np.cumsum(source & 0xC0 != 0x80)])

        def span_of(node: tree_sitter.Node) -> Span:
            return int(character[node.start_byte]), int(character[node.end_byte])

        comments, nested, pending = [], False, [tree.root_node]
        while pending:
            parent = pending.pop()
            children = []
            for child in parent.named_children:
                if "comment" in child.type:
                    comments.append(span_of(child))
                elif child.end_byte > child.start_byte:
                    children.append(child)
            pending += children
            if parent.type in containers or (not containers and parent.named_child_count > 1):
                nested |= parent != tree.root_node and any(child.named_child_count > 1 for child in children)
                siblings = [span_of(child) for child in children if not child.has_error]
                self._nodes += [(span, siblings, place) for place, span in enumerate(siblings)]
        self._nodes = sorted((n for n in self._nodes if n[0][1] - n[0][0] <= self._longest), key=lambda n: n[0])
        return sorted(comments), nested

    def _code_lines(self, comment_starts: tuple[str, ...], comments: list[Span]) -> list[Span]:
        """From first visible character to line end, for each line that has a word and is not a comment."""
        lines = []
        for match in re.compile(r"^[^\S\n]*(?=\S)(.*?\w)", re.MULTILINE).finditer(self._text, self.document.start):
            first = match.start(1)
            place = bisect_left(comments, (first + 1,)) - 1
            if not (self._text.startswith(comment_starts, first) or (place >= 0 and first < comments[place][1])):
                lines.append((first, line_end(self._text, first)))
        return lines
