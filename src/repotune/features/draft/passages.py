"""What the target model is run on: a prompt and its completion, from a repository's holes or from chat records."""

import glob
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from random import Random

from repotune.core.config.sections import DraftSettings
from repotune.core.corpus.document import Document, Hole, line_end
from repotune.core.corpus.records import read_records
from repotune.core.corpus.secrets import redact
from repotune.core.corpus.tiles import CHARACTERS_PER_TOKEN, Tile, one_pass
from repotune.core.prompt.builder import PromptBuilder
from repotune.core.prompt.chat import ChatFormat
from repotune.core.prompt.chat_records import messages_of
from repotune.core.prompt.window import Window, reach_back
from repotune.errors import CorpusError, ModelError

SHORTEST_CHAT = 8
REPOSITORY_POSITIONS = 400_000
"""A repository gives at most this many positions, unless `max_docs` is set."""

# The prompt costs as much as the completion and yields no triples, so holes are long and their context is short.
_MIN_MIDDLE_TOKENS = 60
_MAX_MIDDLE_TOKENS = 700
_PREFIX_TOKENS = 160
_SUFFIX_TOKENS = 64

_MAX_SKIPPED_CHARACTERS = 4000  # of white space between two holes


@dataclass(frozen=True)
class Passage:
    prompt: tuple[int, ...]
    completion: tuple[int, ...]
    """The completion has its end token, unless it has been cut short."""

    @property
    def positions(self) -> int:
        return len(self.completion) - 1


def from_repository(
    documents: Sequence[Document], builder: PromptBuilder, settings: DraftSettings, seed: int
) -> Iterator[Passage]:
    random = Random(f"{seed}/passages")
    tiles = [tile for document in documents for tile in _tiles(document, builder.layout.limit, random)]
    passages = (_passage(tile, builder) for tile in one_pass(tiles, random))
    num_positions = 0
    for passage in _limited(passages, settings, default_min_positions=1):
        yield passage
        num_positions += passage.positions
        if num_positions >= REPOSITORY_POSITIONS and not settings.max_docs:
            return


def from_records(files: Sequence[Path], chat: ChatFormat, context: int, settings: DraftSettings) -> Iterator[Passage]:
    def passages() -> Iterator[Passage]:
        for record in (record for file in files for record in read_records(file)):
            try:
                prompt = chat.prompt(messages_of(record), context - SHORTEST_CHAT - 1).ids
                reply = chat.reply(redact(record.text("completion"), "text"))
            except ModelError as error:
                raise CorpusError(f"{record.where}: {error}") from error
            yield Passage(prompt, tuple(reply[: context - len(prompt)]))

    return _limited(passages(), settings, default_min_positions=SHORTEST_CHAT)


def matching_files(patterns: Sequence[str]) -> list[Path]:
    files: set[Path] = set()
    for pattern in patterns:
        named = Path(pattern).expanduser()
        found = [named] if named.is_file() else map(Path, glob.glob(str(named), recursive=True))  # noqa: PTH207
        matches = {file for file in found if file.is_file()}
        if not matches:
            raise CorpusError(f"No file matches {pattern}. Check --corpus-glob, and put it in quotes.")
        files |= matches
    return sorted(files)


def _limited(passages: Iterable[Passage], settings: DraftSettings, default_min_positions: int) -> Iterator[Passage]:
    """Return as many passages as the settings allow, without the short ones and with the long ones cut."""
    min_positions = settings.min_completion_tokens or default_min_positions
    max_tokens = settings.max_positions_per_doc + 1
    long_enough = (passage for passage in passages if passage.positions >= min_positions)
    cut = (Passage(passage.prompt, passage.completion[:max_tokens]) for passage in long_enough)
    return islice(cut, settings.max_docs)


def _tiles(document: Document, limit: int, random: Random) -> Iterator[Tile]:
    """Yield the file from end to end, in holes that each run from a line's first word to the end of a later line."""
    text = document.text
    scale = min(1, limit / 2 / _MAX_MIDDLE_TOKENS)
    start = _skip_space(text, document.start)
    while start < len(text):
        num_tokens = random.uniform(_MIN_MIDDLE_TOKENS, _MAX_MIDDLE_TOKENS) * scale
        end = line_end(text, min(len(text), start + int(num_tokens * CHARACTERS_PER_TOKEN)))
        yield Tile(document, start, end)
        start = _skip_space(text, end)


def _skip_space(text: str, offset: int) -> int:
    ahead = text[offset : offset + _MAX_SKIPPED_CHARACTERS]
    return offset + len(ahead) - len(ahead.lstrip())


def _passage(tile: Tile, builder: PromptBuilder) -> Passage:
    tokenizer = builder.tokenizer
    text = tile.document.text
    max_middle_tokens = builder.layout.limit * 3 // 4
    token_starts = tokenizer.token_starts(text[tile.low : tile.high])
    end = tile.high
    if len(token_starts) > max_middle_tokens:
        end = tile.low + token_starts[max_middle_tokens]
    hole = Hole(text, tile.low, end, tile.document.path)
    window = Window(reach_back(tokenizer, text, builder.anchor(hole), _PREFIX_TOKENS), suffix_tokens=_SUFFIX_TOKENS)
    if builder.markers:
        fim_example = builder.fim_example(hole, window)
        return Passage(fim_example.ids[: fim_example.middle_start], fim_example.ids[fim_example.middle_start :])
    # A model without markers only continues, so nothing ends its completion.
    prompt = builder.prompt(hole, min(max_middle_tokens, len(token_starts)) + 2, window)
    completion = prompt.answer_ids(tokenizer, hole.middle)
    return Passage(prompt.ids, tuple(completion[: builder.layout.limit - len(prompt.ids)]))
