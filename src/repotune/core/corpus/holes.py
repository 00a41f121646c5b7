"""The holes that an editor asks about, drawn at random from one file."""

import re
from bisect import bisect_left
from collections.abc import Mapping
from random import Random
from typing import NamedTuple

import numpy as np
import tree_sitter

from repotune.core.config.sections import Kind
from repotune.core.corpus.document import Document, Hole, Span, line_end, line_start
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.secrets.documents import masks_in
from repotune.core.corpus.secrets.masking import MASK

_LEXEME = re.compile(r"\w+|[^\w\s]+")
_LONG_WORD = re.compile(r"[^\W\d]\w{2,}")
_LINE_WITH_WORD = re.compile(r"^[^\S\n]*(?=\S)(.*?\w)", re.MULTILINE)
_SYNTAX_KINDS = ("node", "siblings")
_MIN_CODE_LINES = 3
_MAX_HOLE_LINES = 5
_MAX_HOLE_SIBLINGS = 5
_LAST_LINE_PROBABILITY = 0.7
_TRIES = 12


class _SyntaxNode(NamedTuple):
    span: Span
    siblings: list[Span]
    """The spans of all the parent's children, this node included."""
    position: int
    """The node's index in `siblings`."""


def cursors_in(text: str, start: int, end: int) -> list[int]:
    """Return the offsets at which a word or a run of signs starts."""
    return [match.start() for match in _LEXEME.finditer(text, start, end)]


def touches_mask(text: str, start: int, end: int) -> bool:
    return MASK in text[max(0, start - len(MASK) + 1) : end + len(MASK) - 1]


class HoleFinder:
    def __init__(self, document: Document, languages: Languages, longest: int, fragment: bool = False) -> None:
        """`longest` bounds a middle, in characters. A `fragment` is cut from a file, so its ends will not parse."""
        self.document = document
        self._text = document.text
        self._has_masks = bool(masks_in(document))
        self._max_characters = longest
        self._nodes: list[_SyntaxNode] = []
        language = languages[document.language]
        tree = languages.parse(document.language, document.text)
        comments: list[Span] = []
        nested = False
        if tree is not None and (fragment or not tree.root_node.has_error):
            comments, nested = self._collect_nodes(tree, set(language.containers))
        self._lines = self._code_lines(language.comments, comments)
        if document.boilerplate:
            self._lines = [line for line in self._lines if not self._in_boilerplate(*line)]
            self._nodes = [node for node in self._nodes if not self._in_boilerplate(*node.span)]
        if len(self._lines) < _MIN_CODE_LINES and not nested:
            self._lines = []
            self._nodes = []

    def has_holes(self, low: int, high: int) -> bool:
        return bool(self._lines_within(low, high))

    def draw(self, mix: Mapping[Kind, float], low: int, high: int, random: Random) -> Hole | None:
        """Return a hole that opens on a line that starts in `low:high`, or None if those lines offer none."""
        lines = self._lines_within(low, high)
        if not lines:
            return None
        kinds = sorted(mix)  # the order in which a config lists them must not matter
        weights = [mix[kind] for kind in kinds]
        for _ in range(_TRIES):
            [kind] = random.choices(kinds, weights)
            if kind in _SYNTAX_KINDS and not self._nodes:
                kind = "lines"
            if kind in _SYNTAX_KINDS:
                span = self._syntax_span(kind, lines[0][0], lines[-1][1], random)
            else:
                span = self._line_span(kind, random.choice(lines), random)
            if span is None:
                continue
            start, end = span
            if end - start <= self._max_characters and self._may_be_asked(start, end):
                return self._hole(kind, start, end)
        return None

    def sharing_suffix(self, hole: Hole, random: Random) -> Hole | None:
        """Return another hole that ends where `hole` does, and opens on its last line or the one before."""
        earliest = max(self.document.start, hole.end - self._max_characters)
        lines = self._lines_within(earliest, hole.end)[-2:]
        if not lines:
            return None
        first, last = lines[-1] if random.random() < _LAST_LINE_PROBABILITY else lines[0]
        cursors = cursors_in(self._text, first, min(last, hole.end))
        start = random.choice([*cursors, hole.end])
        if not self._may_be_asked(start, hole.end):
            return None
        if start == hole.end:
            return self._hole("empty", start, hole.end)
        return self._hole("rest_of_line" if last == hole.end else "span", start, hole.end)

    def _may_be_asked(self, start: int, end: int) -> bool:
        is_masked = self._has_masks and touches_mask(self._text, start, end)
        return not is_masked and not self._in_boilerplate(start, end)

    def _in_boilerplate(self, start: int, end: int) -> bool:
        spans = self.document.boilerplate
        num_before = bisect_left(spans, (end,))
        return num_before > 0 and start < spans[num_before - 1][1]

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
                if not words:
                    return None
                word = random.choice(words)
                return random.randrange(word.start() + 1, word.end()), last
            case "lines":
                following = self._lines_within(first, first + self._max_characters)[:_MAX_HOLE_LINES]
                start = random.choice([first, line_start(self._text, first)])
                _, end = random.choice(following)
                return start, end
            case "span":
                start = random.randrange(first, last)
                length = random.randint(1, max(1, self._max_characters // 2))
                return start, min(len(self._text), start + length)
            case _:
                cursor = random.choice([cursor, last])
                return cursor, cursor

    def _syntax_span(self, kind: Kind, low: int, high: int, random: Random) -> Span | None:
        first = bisect_left(self._nodes, low, key=lambda node: node.span[0])
        last = bisect_left(self._nodes, high, key=lambda node: node.span[0])
        if first == last:
            return None
        node = self._nodes[random.randrange(first, last)]
        if kind == "node":
            return node.span
        start, _ = node.span
        following = node.siblings[node.position + 1 : node.position + _MAX_HOLE_SIBLINGS]
        ends = [end for _, end in following if end - start <= self._max_characters]
        return (start, random.choice(ends)) if ends else None

    def _collect_nodes(self, tree: tree_sitter.Tree, containers: set[str]) -> tuple[list[Span], bool]:
        """Fill `_nodes`. Return the comments, and whether any construct has another inside it."""
        # tree-sitter counts bytes, and every byte that is not a UTF-8 continuation starts a character.
        source = np.frombuffer(self._text.encode(), np.uint8)
        starts_character = source & 0xC0 != 0x80
        character_at = np.concatenate([[0], np.cumsum(starts_character)])

        def span_of(node: tree_sitter.Node) -> Span:
            return int(character_at[node.start_byte]), int(character_at[node.end_byte])

        comments = []
        nested = False
        pending = [tree.root_node]
        while pending:
            parent = pending.pop()
            children = []
            for child in parent.named_children:
                if "comment" in child.type:
                    comments.append(span_of(child))
                elif child.end_byte > child.start_byte:
                    children.append(child)
            pending += children
            is_container = parent.type in containers if containers else parent.named_child_count > 1
            if not is_container:
                continue
            if parent != tree.root_node and any(child.named_child_count > 1 for child in children):
                nested = True
            siblings = [span_of(child) for child in children if not child.has_error]
            for position, span in enumerate(siblings):
                if span[1] - span[0] <= self._max_characters:
                    self._nodes.append(_SyntaxNode(span, siblings, position))
        self._nodes.sort(key=lambda node: node.span)
        return sorted(comments), nested

    def _code_lines(self, comment_starts: tuple[str, ...], comments: list[Span]) -> list[Span]:
        """Return each line that has a word and is not a comment, from its first visible character to its end."""
        lines = []
        for match in _LINE_WITH_WORD.finditer(self._text, self.document.start):
            first = match.start(1)
            num_before = bisect_left(comments, (first + 1,))
            in_comment = num_before > 0 and first < comments[num_before - 1][1]
            if not in_comment and not self._text.startswith(comment_starts, first):
                lines.append((first, line_end(self._text, first)))
        return lines
