"""A hole as token ids.

    [REPO name] [FILE path snippet]... [FILE path] [BOS]  PRE prefix SUF suffix  MID lead     prefix first
    [REPO name] [FILE path snippet]... [FILE path] [BOS]  SUF suffix PRE prefix  MID lead     suffix first
    [REPO name] [FILE name] [BOS]  SUF suffix [FILE path snippet]... [FILE path] PRE lead     all of the prefix as lead
    [BOS] [# path snippet]... [# path]  prefix                                                no markers

Laid out `as_in_llama_server`, the ids are exactly those that llama-server builds for `/infill`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import chain

from repotune.core.corpus.document import Hole, line_end, line_start
from repotune.core.corpus.languages import Languages
from repotune.core.prompt.context.buffers import EditorBuffers
from repotune.core.prompt.context.codebase import Codebase
from repotune.core.prompt.context.cursor_context import CursorContext
from repotune.core.prompt.context.reach import REMEMBERED_LINES, ReachFinder
from repotune.core.prompt.context.snippets import ContextProvider, Snippet
from repotune.core.prompt.families import FAMILIES, markers_of
from repotune.core.prompt.healing import back_up
from repotune.core.prompt.layout import Layout
from repotune.core.prompt.tokenizer import Tokenizer
from repotune.core.prompt.window import MAX_CHARACTERS_PER_TOKEN, Window, find_anchor, find_window
from repotune.errors import ModelError

# llama-server's literals.
REPOSITORY_NAME, FILE_NAME, _SNIPPET_RULE = "myproject\n", "filename", "\n\n--- snippet ---\n\n"
_SNIPPET_CANDIDATES = 16
_CUT_STEPS, _MARKER_ROOM = 8, 16
_FEWEST_CHARACTERS_PER_TOKEN = 2.5


@dataclass(frozen=True)
class Prompt:
    ids: tuple[int, ...]
    typed: bytes = b""
    """Text before the cursor that `ids` leave out. The model's answer must start with it."""
    suffix: tuple[int, ...] = ()

    def answer_ids(self, tokenizer: Tokenizer, text: str) -> list[int]:
        """What the model must write after `ids` for the editor to get `text`."""
        return tokenizer.encode(self.typed.decode("utf-8", "ignore") + text)


@dataclass(frozen=True)
class FimExample:
    """A prompt followed by its true middle and the end token."""

    ids: tuple[int, ...]
    middle_start: int
    context: tuple[range, ...]
    """Positions of the ordinary text: snippets, prefix, lead and a leading suffix."""
    cut: bool = False
    """Whether the far ends of the file had to go."""


@dataclass
class _Pieces:
    snippets: list[tuple[list[int], list[int]]]  # header and text, the best last
    header: list[int]
    prefix: list[int]
    suffix: list[int]
    lead: list[int]

    @property
    def own_length(self) -> int:
        return len(self.header) + len(self.prefix) + len(self.suffix) + len(self.lead)


class PromptBuilder:
    def __init__(self, tokenizer: Tokenizer, layout: Layout, codebase: Codebase | None = None) -> None:
        """Without a codebase nothing is retrieved, not even from the cursor's own file."""
        self.tokenizer, self.layout, self.codebase = tokenizer, layout, codebase
        family = next((family for family in FAMILIES if family.name == layout.family), None)
        self.markers = markers_of(tokenizer, family) if family else None
        self._languages, self._opens_with_bos = Languages(), bool(family and family.opens_with_bos)
        # While someone types, all but the lead stays the same from one request to the next.
        self._encode = lru_cache(256)(lambda text: tuple(tokenizer.encode(text)))
        self._find_window = lru_cache(16)(lambda text: find_window(tokenizer, text, len(text), layout.prefix_tokens))
        self._reaches = ReachFinder(tokenizer)
        self._context = lru_cache(REMEMBERED_LINES)(partial(CursorContext, tokenizer))

    def without_lead(self) -> "PromptBuilder":
        return PromptBuilder(self.tokenizer, replace(self.layout, lead_lines=0), self.codebase)

    def anchor(self, hole: Hole, window: Window | None = None) -> int:
        """Where the lead starts. Without a window, the latest place at which it could."""
        if window and self.markers and self.layout.leads_from_start:
            return window.start
        return find_anchor(hole.text, hole.start, self.layout.lead_lines if self.markers else 1)

    def window(self, hole: Hole, editor_files: Sequence[Snippet] = ()) -> Window:
        """The window that an editor gets at this cursor."""
        end = line_start(hole.text, self.anchor(hole))
        offset = max(0, end - self.layout.prefix_tokens * MAX_CHARACTERS_PER_TOKEN - 1)
        start, query = self._find_window(hole.text[offset:end])
        window = Window(offset + start, self.retrieve(hole, offset + start, query, editor_files))
        if self.codebase is None or not (self.layout.blend or self.layout.follows_cursor):
            return window
        context = self._context_at(hole, editor_files)
        return replace(window, path=context.path, counter=context.counter if self.layout.blend else None)

    def retrieve(self, hole: Hole, start: int, query: str, editor_files: Sequence[Snippet] = ()) -> tuple[Snippet, ...]:
        """For a window from `start`, the best first. `query` is used only by a layout without cursor context."""
        if not self.layout.retrieved_tokens or self.codebase is None:
            return ()
        if not self.layout.cursor_context:
            providers: list[ContextProvider] = [self.codebase.retriever, EditorBuffers(editor_files)]
            found = (provider.search(f"{hole.path}\n{query}", hole.path, _SNIPPET_CANDIDATES) for provider in providers)
            return tuple(chain.from_iterable(found))
        below = line_end(hole.text, hole.end)
        in_view = hole.text[start : line_start(hole.text, hole.start)]
        in_view += hole.text[below : below + int(self.layout.suffix_tokens * _FEWEST_CHARACTERS_PER_TOKEN)]
        return self._context_at(hole, editor_files).snippets(in_view)

    def _context_at(self, hole: Hole, editor_files: Sequence[Snippet]) -> CursorContext:
        index = self.codebase.index(self.tokenizer) if self.codebase else None
        return self._context(self._reaches.find(hole, index, editor_files))

    def prompt(self, hole: Hole, reserve: int, window: Window | None = None, heal: bool = True) -> Prompt:
        """Ids that leave `reserve` tokens for the answer. The hole's middle is never read."""
        window = window or self.window(hole)
        anchor = self.anchor(hole, window)
        pieces = self._pieces(hole, window, anchor)
        typed = b""
        if self.markers is None:
            tail = self.tokenizer.encode(hole.text[window.start : hole.start])
        elif self.layout.lead_lines:
            tail = self.tokenizer.encode(self._typed_text(hole, anchor))
        else:
            tail = self.tokenizer.encode(self._typed_text(hole, line_start(hole.text, anchor)))
        if heal:
            tail, typed = back_up(self.tokenizer, tail)
        if self.markers is None:
            pieces.prefix = tail
        elif self.layout.lead_lines:
            pieces.lead = tail
        else:
            pieces.prefix += tail
        room = self.layout.limit - reserve
        if pieces.own_length > room - _MARKER_ROOM:
            # The cut moves in steps. If it moved with each token that is typed, no cache would ever match.
            room -= -len(tail) % max(1, room // _CUT_STEPS)
        ids, _ = self._assemble(pieces, room)
        return Prompt(tuple(ids or self.tokenizer.end_ids[:1] or self._encode("\n")), typed, tuple(pieces.suffix))

    def fim_example(self, hole: Hole, window: Window, one_line: bool = False) -> FimExample:
        """With `one_line`, the answer ends with the cursor's line at the latest."""
        if self.markers is None:
            raise ModelError("A model needs FIM markers to learn holes.")
        anchor = self.anchor(hole, window)
        pieces = self._pieces(hole, window, anchor)
        # Lead and middle are tokenized as one text, as healing lets the model write them.
        end = min(hole.end, line_end(hole.text, hole.start)) if one_line else hole.end
        written = self.tokenizer.encode(hole.text[anchor:end])
        typed_bytes, lead = len(hole.text[anchor : hole.start].encode()), 0
        while lead < len(written) and (typed_bytes := typed_bytes - len(self.tokenizer.to_bytes([written[lead]]))) >= 0:
            lead += 1
        pieces.lead, middle = written[:lead], [*written[lead:], self.markers.end]
        if not self.layout.lead_lines:
            pieces.prefix += self.tokenizer.encode(self._typed_text(hole, line_start(hole.text, anchor)))
        whole = pieces.own_length
        ids, context = self._assemble(pieces, self.layout.limit - len(middle))
        return FimExample((*ids, *middle), len(ids), tuple(context), pieces.own_length < whole)

    def _typed_text(self, hole: Hole, start: int) -> str:
        reach = self.layout.limit * MAX_CHARACTERS_PER_TOKEN
        return hole.text[start + max(0, (hole.start - start) // reach - 1) * reach : hole.start]

    def _pieces(self, hole: Hole, window: Window, anchor: int) -> _Pieces:
        """Everything but the text of the lead, or of the current line where there is no lead."""
        snippets, room = [], self.layout.retrieved_tokens
        for snippet in window.snippets:
            header, text = self._header(snippet.path, _SNIPPET_RULE), list(self._encode(snippet.text))
            if len(header) + len(text) <= room:
                snippets.append((header, text))
                room -= len(header) + len(text)
        snippets.reverse()
        path = hole.path or window.path or FILE_NAME
        if self.markers is None:
            return _Pieces(snippets, self._header(path, "") if snippets else [], [], [], [])
        prefix = self._encode(hole.text[window.start : line_start(hole.text, anchor)])
        suffix = self._encode(hole.text[hole.end : hole.end + self.layout.suffix_tokens * MAX_CHARACTERS_PER_TOKEN])
        if self.layout.cursor_context and snippets:  # the true path names the package, and often the class
            header = self._header(path, "")
        else:
            header = [] if self.layout.snippets_follow_suffix else self._header(FILE_NAME, "")
        return _Pieces(
            snippets, header, list(prefix), list(suffix[: self.layout.suffix_tokens][: window.suffix_tokens]), []
        )

    def _header(self, path: str, without_marker: str) -> list[int]:
        name = path.replace("\n", " ") + "\n"
        if self.markers is None:
            comment = next(iter(self._languages[self._languages.of(path)].comments), "#")
            return list(self._encode(f"\n{comment} {name}"))
        if self.markers.file is None:
            return list(self._encode(without_marker))
        return [self.markers.file, *self._encode(name)]

    def _assemble(self, pieces: _Pieces, room: int) -> tuple[list[int], list[range]]:
        """The ids, cut to `room`, and the positions of the context among them."""
        bos = self.tokenizer.opening()
        markers, opening = self.markers, []
        if markers and markers.repository is not None:
            opening = [markers.repository, *self._encode(REPOSITORY_NAME)]
        if self.layout.snippets_follow_suffix:  # up to the suffix's end, the ids are then llama-server's
            opening += self._header(FILE_NAME, "")
        middle = [markers.middle] if markers and markers.middle is not None and not self.layout.omits_middle else []
        room -= len(bos) + len(middle) + (2 if markers else 0)
        if room < 0:
            raise ModelError(f"The answer leaves no room for a prompt in {self.layout.limit} tokens. Ask for fewer.")
        if _drop_snippets(pieces, room - len(opening)):
            opening = []
            pieces.header = []
            _cut_file(pieces, room)

        snippets = [run for header, text in pieces.snippets for run in ((header, False), (text, True))]
        if markers is None:
            runs = [(bos, False), *snippets, (pieces.header, False), (pieces.prefix, True)]
        else:
            before = [([markers.prefix], False), (pieces.prefix, True)]
            # Behind the prefix, each hole has a suffix of its own, and learning them all would cost more than it gave.
            after = [([markers.suffix], False), (pieces.suffix, self.layout.order == "suffix_first")]
            named = [*snippets, (pieces.header, False)]
            if self.layout.snippets_follow_suffix:
                after, named = after + named, []
            runs = [(opening, False), *named]
            runs.insert(0 if self._opens_with_bos else len(runs), (bos, False))
            runs += before + after if self.layout.order == "prefix_first" else after + before
            runs += [(middle, False), (pieces.lead, True)]
        ids: list[int] = []
        context = []
        for run, is_context in runs:
            if is_context:
                context.append(range(len(ids), len(ids) + len(run)))
            ids += run
        return ids, context


def _drop_snippets(pieces: _Pieces, room: int) -> bool:
    """Drop snippets, the worst first, until all fits. True if that was not enough."""
    own = pieces.own_length
    while pieces.snippets and own + sum(len(header) + len(text) for header, text in pieces.snippets) > room:
        del pieces.snippets[0]
    return own > room


def _cut_file(pieces: _Pieces, room: int) -> None:
    """Take off the far ends. The suffix keeps a quarter of the room, and more if the rest does not need it."""
    del pieces.suffix[max(room // 4, room - len(pieces.prefix) - len(pieces.lead)) :]
    room -= len(pieces.suffix)
    del pieces.lead[: max(0, len(pieces.lead) - room)]
    del pieces.prefix[: max(0, len(pieces.prefix) + len(pieces.lead) - room)]
