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
"""A repository gives at most this many, unless `max_docs` is set."""

# The prompt costs as much as the completion and yields no triples, so holes are long and their context is short.
_MIDDLE_TOKENS, _PREFIX_TOKENS, _SUFFIX_TOKENS = (60, 700), 160, 64


@dataclass(frozen=True)
class Passage:
    prompt: tuple[int, ...]
    completion: tuple[int, ...]
    """With its end token, unless it has been cut short."""

    @property
    def positions(self) -> int:
        return len(self.completion) - 1


def from_repository(
    documents: Sequence[Document], builder: PromptBuilder, settings: DraftSettings, seed: int
) -> Iterator[Passage]:
    random, positions = Random(f"{seed}/passages"), 0
    tiles = one_pass(
        [tile for document in documents for tile in _stretches(document, builder.layout.limit, random)], random
    )
    for passage in _limited((_passage(tile, builder) for tile in tiles), settings, 1):
        yield passage
        if (positions := positions + passage.positions) >= REPOSITORY_POSITIONS and not settings.max_docs:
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

    return _limited(passages(), settings, SHORTEST_CHAT)


def matching_files(patterns: Sequence[str]) -> list[Path]:
    files: set[Path] = set()
    for pattern in patterns:
        named = Path(pattern).expanduser()
        found = [named] if named.is_file() else map(Path, glob.glob(str(named), recursive=True))  # noqa: PTH207
        if not (matches := {file for file in found if file.is_file()}):
            raise CorpusError(f"No file matches {pattern}. Check --corpus-glob, and put it in quotes.")
        files |= matches
    return sorted(files)


def _limited(passages: Iterable[Passage], settings: DraftSettings, usual_shortest: int) -> Iterator[Passage]:
    shortest, longest = settings.min_completion_tokens or usual_shortest, settings.max_positions_per_doc
    kept = (
        Passage(passage.prompt, passage.completion[: longest + 1])
        for passage in passages
        if passage.positions >= shortest
    )
    return islice(kept, settings.max_docs)


def _stretches(document: Document, limit: int, random: Random) -> Iterator[Tile]:
    """The file from end to end, in holes that each run from a line's first word to the end of a later line."""
    text, low = document.text, document.start
    while (low := low + len(text[low : low + 4000]) - len(text[low : low + 4000].lstrip())) < len(text):
        tokens = random.uniform(*_MIDDLE_TOKENS) * min(1, limit / 2 / _MIDDLE_TOKENS[1])
        high = line_end(text, min(len(text), low + int(tokens * CHARACTERS_PER_TOKEN)))
        yield Tile(document, low, high)
        low = high


def _passage(tile: Tile, builder: PromptBuilder) -> Passage:
    tokenizer, text, room = builder.tokenizer, tile.document.text, builder.layout.limit * 3 // 4
    starts = tokenizer.token_starts(text[tile.low : tile.high])
    hole = Hole(text, tile.low, tile.low + starts[room] if len(starts) > room else tile.high, tile.document.path)
    window = Window(reach_back(tokenizer, text, builder.anchor(hole), _PREFIX_TOKENS), (), _SUFFIX_TOKENS)
    if builder.markers:
        fim_example = builder.fim_example(hole, window)
        return Passage(fim_example.ids[: fim_example.middle_start], fim_example.ids[fim_example.middle_start :])
    # A model without markers only continues, so nothing ends its completion.
    prompt = builder.prompt(hole, min(room, len(starts)) + 2, window)
    completion = prompt.answer_ids(tokenizer, hole.middle)
    return Passage(prompt.ids, tuple(completion[: builder.layout.limit - len(prompt.ids)]))
