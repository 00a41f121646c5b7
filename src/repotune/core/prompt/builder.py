"""A hole as token ids, in one of the formats of `formats.py`.

The builder chooses a window, encodes the pieces of the prompt, and has the `Arranger` cut them and put them in order.
Laid out `as_in_llama_server`, the ids are exactly those that llama-server builds for `/infill`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from repotune.core.corpus.document import Hole, line_end, line_start
from repotune.core.corpus.languages import Languages
from repotune.core.prompt.arranger import Arranger
from repotune.core.prompt.blocks import Block
from repotune.core.prompt.context.codebase import Codebase
from repotune.core.prompt.context.cursor_context import CursorContext
from repotune.core.prompt.context.index import RepoIndex
from repotune.core.prompt.context.reach import REMEMBERED_LINES, ReachFinder
from repotune.core.prompt.context.snippets import Snippet
from repotune.core.prompt.families import FAMILIES, markers_of
from repotune.core.prompt.healing import back_up
from repotune.core.prompt.layout import Layout
from repotune.core.prompt.ownership import private_cache
from repotune.core.prompt.pieces import EncodedSnippet, Pieces
from repotune.core.prompt.reading import EACH_LINE_ANEW, Reading
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.core.prompt.window import MAX_CHARACTERS_PER_TOKEN, Window, find_anchor, find_search_line, find_window
from repotune.errors import ModelError

# These three are llama-server's literals.
REPOSITORY_NAME = "myproject\n"
FILE_NAME = "filename"
_SNIPPET_RULE = "\n\n--- snippet ---\n\n"

_CUT_STEPS = 8
_RECENT_TOKENS = 16  # above the line of the last search, which attend to all blocks
_BREAK_CHARACTERS = 200  # more than a token holds
_MARKER_TOKENS = 16  # an allowance for the markers and the opening
_MIN_CHARACTERS_PER_TOKEN = 2.5


@dataclass(frozen=True)
class Prompt:
    ids: tuple[int, ...]
    typed: bytes = b""
    """The text before the cursor that `ids` leave out. The model's answer must start with it."""
    suffix: tuple[int, ...] = ()
    blocks: tuple[Block, ...] = ()
    """The first of the `ids`, in runs that are read apart. All later tokens attend to everything before them."""
    snippets: tuple[Snippet, ...] = field(default=(), compare=False)
    """The snippets that there was room for, the best first."""

    def answer_ids(self, tokenizer: Tokenizer, text: str) -> list[int]:
        """Return the tokens that the model must write after `ids` for the editor to get `text`."""
        return tokenizer.encode(self.typed.decode("utf-8", "ignore") + text)


@dataclass(frozen=True)
class FimExample:
    """A prompt followed by its true middle and the end token."""

    ids: tuple[int, ...]
    middle_start: int
    context: tuple[range, ...]
    """The positions of the ordinary text: snippets, prefix, lead and a leading suffix."""
    cut: bool = False
    """True if the far ends of the file had to go."""


class PromptBuilder:
    def __init__(self, tokenizer: Tokenizer, layout: Layout, codebase: Codebase | None = None) -> None:
        """Without a codebase nothing is retrieved, not even from the cursor's own file."""
        self.tokenizer = tokenizer
        self.layout = layout
        self.codebase = codebase
        family = next((family for family in FAMILIES if family.name == layout.family), None)
        self.markers = markers_of(tokenizer, family) if family else None
        opens_with_bos = family is not None and family.opens_with_bos
        self._arranger = Arranger(layout, self.markers, tokenizer.opening(), opens_with_bos)
        self._languages = Languages()
        self._reaches = ReachFinder(tokenizer)
        # While someone types, all but the lead stays the same from one request to the next.
        self._encode = private_cache(512)(lambda text: tuple(tokenizer.encode(text)))
        self._find_window = private_cache(16)(
            lambda text: find_window(tokenizer, text, len(text), layout.prefix_tokens)
        )
        self._context = private_cache(REMEMBERED_LINES)(partial(CursorContext, tokenizer))

    def without_lead(self) -> "PromptBuilder":
        return PromptBuilder(self.tokenizer, replace(self.layout, lead_lines=0), self.codebase)

    def filling(self) -> "PromptBuilder":
        """Return a builder that has the model's markers, even if suggestions do without them."""
        return PromptBuilder(self.tokenizer, self.layout.filling(), self.codebase) if self.layout.taught else self

    def snapshot(self) -> RepoIndex | None:
        return self.codebase.snapshot(self.tokenizer) if self.codebase else None

    def anchor(self, hole: Hole, window: Window | None = None) -> int:
        """Return the offset at which the lead starts. Without a window, return the latest at which it could."""
        if window and self.layout.format.whole_lead and self.layout.lead_lines:
            return window.start
        lead_lines = self.layout.lead_lines if self.markers else 1
        return find_anchor(hole.text, hole.start, lead_lines)

    def window(self, hole: Hole, editor_files: Sequence[Snippet] = (), reading: Reading = EACH_LINE_ANEW) -> Window:
        """Return the window that an editor gets at this cursor. All of it comes from one snapshot of the index."""
        window = self._bare_window(hole, reading)
        index = self.codebase.snapshot_at(hole, self.tokenizer) if self.codebase else None
        if index is None or not (self.layout.blend or self.layout.retrieved_tokens):
            return replace(window, index=index)
        context = self._context(self._reaches.find(hole, index, editor_files))
        counter = context.counter if self.layout.blend else None
        window = replace(window, counter=counter, path=context.path, index=index)
        if not self.layout.retrieved_tokens:
            return window
        searched = _as_at(hole, find_search_line(hole.text, window.start, hole.start, reading.lines_per_search))
        found = self._context(self._reaches.find(searched, index, editor_files))
        return replace(window, snippets=self._unseen_snippets(found, searched, window.start, reading))

    def _bare_window(self, hole: Hole, reading: Reading) -> Window:
        """Return the part of a window that follows from the cursor's own file."""
        end = line_start(hole.text, self.anchor(hole))
        offset = max(0, end - self.layout.prefix_tokens * MAX_CHARACTERS_PER_TOKEN - 1)
        start = offset + self._find_window(hole.text[offset:end])
        if not reading.in_blocks:
            return Window(start)
        return Window(start, search_line=find_search_line(hole.text, start, hole.start, reading.lines_per_search))

    def retrieve(self, hole: Hole, start: int) -> tuple[Snippet, ...]:
        """Return the snippets for a training window that begins at `start`, the best first."""
        if not self.layout.retrieved_tokens or self.codebase is None:
            return ()
        reach = self._reaches.find(hole, self.codebase.snapshot_at(hole, self.tokenizer))
        return self._unseen_snippets(self._context(reach), hole, start, EACH_LINE_ANEW)

    def prompt(self, hole: Hole, reserve: int, window: Window | None = None, heal: bool = True) -> Prompt:
        """Return a prompt that leaves `reserve` tokens for the answer. The hole's middle is never read."""
        window = window or self.window(hole)
        anchor = self.anchor(hole, window)
        pieces = self._pieces(hole, window, anchor)

        tail = self._tail(hole, window, anchor)
        typed = b""
        if heal:
            tail, typed = back_up(self.tokenizer, tail)
        if self.markers and self.layout.lead_lines:
            pieces.lead = tail
        else:
            pieces.prefix += tail

        if window.search_line is not None:
            num_older_tokens = len(self._encode(hole.text[window.start : window.search_line])) - _RECENT_TOKENS
            pieces.num_recent_tokens = max(1, len(pieces.prefix) + len(pieces.lead) - num_older_tokens)
            pieces.suffix_break = self._suffix_break(hole, pieces.suffix)

        room = self.layout.limit - reserve
        if pieces.num_file_tokens > room - _MARKER_TOKENS:
            # The cut moves in steps. If it moved with each token that is typed, no cache would ever match.
            step_tokens = max(1, room // _CUT_STEPS)
            tokens_to_next_step = -len(tail) % step_tokens
            room -= tokens_to_next_step
        ids, _ = self._arranger.arrange(pieces, room)
        if not ids:  # a model needs one token to go on from
            ids = list(self.tokenizer.end_ids[:1] or self._encode("\n"))
        blocks = () if window.search_line is None else self._arranger.blocks(pieces)
        snippets = tuple(snippet.source for snippet in reversed(pieces.snippets))
        return Prompt(tuple(ids), typed, tuple(pieces.suffix), blocks, snippets)

    def prefix_block(self, hole: Hole, reserve: int, reading: Reading) -> Block | None:
        """Return the block that will hold the text above a cursor, if there will be one. No search is needed for it."""
        any_snippet = (Snippet(hole.path, "\n"),) if self.codebase and self.layout.retrieved_tokens else ()
        window = replace(self._bare_window(hole, reading), snippets=any_snippet)
        return next((block for block in self.prompt(hole, reserve, window).blocks if block.is_prefix), None)

    def fim_example(self, hole: Hole, window: Window, one_line: bool = False) -> FimExample:
        """Return the hole's prompt and answer. With `one_line`, the answer ends with its first line at the latest."""
        if self.markers is None:
            raise ModelError("A model needs FIM markers to learn holes.")
        anchor = self.anchor(hole, window)
        pieces = self._pieces(hole, window, anchor)

        # Lead and middle are tokenized as one text, as healing lets the model write them.
        end = min(hole.end, line_end(hole.text, hole.start)) if one_line else hole.end
        lead_and_middle = self.tokenizer.encode(hole.text[anchor:end])
        lead_bytes = self.tokenizer.count_bytes(hole.text[anchor : hole.start])
        num_lead_tokens = _count_tokens_within(self.tokenizer, lead_and_middle, lead_bytes)
        pieces.lead = lead_and_middle[:num_lead_tokens]
        middle = [*lead_and_middle[num_lead_tokens:], self.markers.end]
        if not self.layout.lead_lines:
            pieces.prefix += self._tail(hole, window, anchor)

        num_uncut_tokens = pieces.num_file_tokens
        ids, context = self._arranger.arrange(pieces, self.layout.limit - len(middle))
        return FimExample((*ids, *middle), len(ids), tuple(context), cut=pieces.num_file_tokens < num_uncut_tokens)

    def _suffix_break(self, hole: Hole, suffix: list[int]) -> tuple[int, int] | None:
        """The lines below are a block of their own, so that they stay cached when an editor closes a bracket."""
        holds_break = self.tokenizer.holds_line_break
        num_on_line = next((count for count, token in enumerate(suffix, 1) if holds_break[token]), None)
        if num_on_line is None:
            return None
        end = line_end(hole.text, hole.end)
        alone = self._encode(hole.text[end : end + _BREAK_CHARACTERS])
        return num_on_line, next((token for token in alone if holds_break[token]), suffix[num_on_line - 1])

    def _unseen_snippets(self, context: CursorContext, hole: Hole, start: int, reading: Reading) -> tuple[Snippet, ...]:
        """Return the snippets that a window from `start` on does not show anyway."""
        above = hole.text[start : line_start(hole.text, hole.start)]
        end = line_end(hole.text, hole.end)
        below = hole.text[end : end + int(self.layout.suffix_tokens * _MIN_CHARACTERS_PER_TOKEN)]
        snippets = []
        for place in context.places:
            snippet = context.snippet(place, reading.snippet_lines)
            if self._encode_snippet(snippet).num_tokens > self.layout.retrieved_tokens:  # a shorter one may still fit
                snippet = context.snippet(place, EACH_LINE_ANEW.snippet_lines)
            snippets.append(snippet)
        in_view = above + below
        return tuple(snippet for snippet in snippets if snippet.text not in in_view)

    def _pieces(self, hole: Hole, window: Window, anchor: int) -> Pieces:
        """Encode all of the prompt but its `_tail`."""
        snippets = self._encode_snippets(window.snippets)
        path = hole.path or window.path or FILE_NAME
        if self.markers is None:
            header = self._header(path) if snippets else []
            return Pieces(opening=[], snippets=snippets, header=header, prefix=[], suffix=[], lead=[])

        opening = []
        if self.markers.repository is not None:
            opening = [self.markers.repository, *self._encode(REPOSITORY_NAME)]
        if self.layout.format.continuous:  # up to the suffix's end, the ids are then llama-server's
            opening += self._header(FILE_NAME)

        if self.layout.format.always_names_file or (snippets and self.layout.format.names_file):
            header = self._header(path)
        elif self.layout.format.continuous:
            header = []
        else:
            header = self._header(FILE_NAME)

        prefix = self._encode(hole.text[window.start : line_start(hole.text, anchor)])
        suffix_end = hole.end + self.layout.suffix_tokens * MAX_CHARACTERS_PER_TOKEN
        suffix = self._encode(hole.text[hole.end : suffix_end])[: self.layout.suffix_tokens]
        if window.suffix_tokens is not None:
            suffix = suffix[: window.suffix_tokens]
        return Pieces(opening, snippets, header, list(prefix), list(suffix), lead=[])

    def _tail(self, hole: Hole, window: Window, anchor: int) -> list[int]:
        """Encode the text that ends at the cursor: the lead, or else the current line, or without markers all of it."""
        if self.markers is None:
            return self.tokenizer.encode(hole.text[window.start : hole.start])
        start = anchor if self.layout.lead_lines else line_start(hole.text, anchor)
        # Text that could never fit is skipped in whole strides, so that the start holds still while someone types.
        stride = self.layout.limit * MAX_CHARACTERS_PER_TOKEN
        num_skipped_strides = max(0, (hole.start - start) // stride - 1)
        return self.tokenizer.encode(hole.text[start + num_skipped_strides * stride : hole.start])

    def _encode_snippets(self, snippets: Sequence[Snippet]) -> list[EncodedSnippet]:
        """Encode the best snippets that the layout has room for, and return them with the best last."""
        kept = []
        room = self.layout.retrieved_tokens
        for snippet in snippets:
            encoded = self._encode_snippet(snippet)
            if encoded.num_tokens <= room:
                kept.append(encoded)
                room -= encoded.num_tokens
        return kept[::-1]

    def _encode_snippet(self, snippet: Snippet) -> EncodedSnippet:
        return EncodedSnippet(self._header(snippet.path, _SNIPPET_RULE), list(self._encode(snippet.text)), snippet)

    def _header(self, path: str, fallback: str = "") -> list[int]:
        """Encode the line that names a file. A family that has no file marker gets the text `fallback` instead."""
        name = path.replace("\n", " ") + "\n"
        if self.markers is None:
            comments = self._languages[self._languages.of(path)].comments
            comment = next(iter(comments), "#")
            return list(self._encode(f"\n{comment} {name}"))
        if self.markers.file is None:
            return list(self._encode(fallback))
        return [self.markers.file, *self._encode(name)]


def _as_at(hole: Hole, line: int) -> Hole:
    """Return the cursor as it was when an earlier line was begun, with the same text below."""
    if line == line_start(hole.text, hole.start):
        return hole
    return replace(hole, text=hole.text[:line] + hole.text[line_end(hole.text, hole.end) :], start=line, end=line)


def _count_tokens_within(tokenizer: Tokenizer, ids: Sequence[int], num_bytes: int) -> int:
    """Return the number of tokens that lie wholly within the first `num_bytes` bytes of `ids`."""
    for count, token in enumerate(ids):
        num_bytes -= len(tokenizer.to_bytes([token]))
        if num_bytes < 0:
            return count
    return len(ids)
