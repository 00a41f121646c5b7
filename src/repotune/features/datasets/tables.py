"""This module reads ready-made examples from data files or the hub, and notes which rows are held out."""

import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from random import Random

from pydantic import BaseModel

from repotune.core.config.sections import CorpusSettings
from repotune.core.corpus.document import Document, Split
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.records import Record, read_records
from repotune.core.migrations import formats
from repotune.core.migrations.conversations import RawRow
from repotune.core.progress import log
from repotune.errors import CorpusError
from repotune.features.datasets.holding_out import MOST_HELD_OUT, Choosing, LeastKeyed
from repotune.features.datasets.likeness import Likeness, template_of
from repotune.features.datasets.rows import DatasetRow
from repotune.features.datasets.sides import sides_of

_HUB_ROWS_SURVEYED = 10_000
_MOST_SAMPLED_ROWS = 10_000
_MOST_OPEN_SOURCES = 8


def _surveyed_records(source: Path | str) -> Iterator[Record]:
    return islice(read_records(source), _HUB_ROWS_SURVEYED if isinstance(source, str) else None)


class Tables(BaseModel):
    """The tables are what one reading of the datasets found. A run stores them."""

    files: list[Path]
    hub_names: list[str]
    set_aside: dict[int, Split] = {}
    """The side of each file that the user has named as held out, by its place in `files`."""
    fingerprint: str = ""
    rows: int | None = None
    """The number of rows, or None for a hub dataset that is too large to count."""
    untrained_rows: int | None = None
    """How many of them are not trained on. In a large dataset this is an estimate."""
    has_holes: bool = False
    has_chats: bool = False
    held_out: dict[str, list[DatasetRow]] = {}
    held_out_keys: list[str] = []
    held_out_raw_keys: list[str] = []
    """The keys of the held-out rows before masking, by which they are known whatever the rules for masking become."""
    template: list[int] | None = None
    """The shingles that most rows have. None means that only exact copies of held-out rows leave training."""

    @classmethod
    def survey(cls, sources: Sequence[Path | str], settings: CorpusSettings, holding_out: bool) -> "Tables":
        """Check every row of a file, and the first rows of a hub dataset. Those with the least keys are held out."""
        files = [source for source in sources if isinstance(source, Path)]
        sides = sides_of(files)
        tables = cls(
            files=[file.parent.resolve() / file.name for file in files],  # a link's name tells the format
            hub_names=[source for source in sources if isinstance(source, str)],
            set_aside={number: side for number, side in enumerate(sides) if side != "train"},
        )
        side_of: dict[Path | str, Split] = dict(zip(files, sides, strict=True))
        languages = Languages(settings.languages)
        digest = hashlib.sha256()
        rows_by_side: Counter[Split] = Counter()
        is_read_to_the_end = True
        least_keyed: dict[Split, LeastKeyed] = defaultdict(LeastKeyed)
        for source in sources:
            side = side_of.get(source, "train")
            source_rows = 0
            for record in _surveyed_records(source):
                row = DatasetRow.of(record, languages)
                raw_key = row.unmasked(record).key
                part_lengths = [len(part) for part in row.parts]
                digest.update(f"{raw_key} {part_lengths}".encode())
                source_rows += 1
                tables.has_holes = tables.has_holes or bool(row.parts)
                tables.has_chats = tables.has_chats or not row.parts
                least_keyed[side].offer(row, raw_key)
            if not source_rows:
                raise CorpusError(f"{source} holds no rows. Name another dataset.")
            if isinstance(source, str) and source_rows == _HUB_ROWS_SURVEYED:
                is_read_to_the_end = False
            rows_by_side[side] += source_rows
        tables.fingerprint = digest.hexdigest()
        tables.rows = rows_by_side.total() if is_read_to_the_end else None
        tables.untrained_rows = rows_by_side.total() - rows_by_side["train"]
        if holding_out:
            tables.untrained_rows += tables._hold_out(least_keyed, rows_by_side["train"], settings)
        return tables

    def _hold_out(self, least_keyed: dict[Split, LeastKeyed], pool_rows: int, settings: CorpusSettings) -> int:
        """Return the number of rows that this takes from the training files."""
        given = {side: least_keyed[side].in_order(self.has_holes)[:most] for side, most in MOST_HELD_OUT.items()}
        given = {side: candidates for side, candidates in given.items() if candidates}
        pool = least_keyed["train"].in_order(self.has_holes)
        choosing = Choosing(given, pool, pool_rows, settings)
        template = template_of([candidate.row.text for candidate in chain(pool, *given.values())])
        apart = choosing.apart_from_near_copies(template, self._sample(pool_rows))
        if apart:
            chosen, share_leaving = apart
            self.template = template
            num_leaving = round(share_leaving * pool_rows)
        else:
            chosen = choosing.by_exact_text()
            num_leaving = sum(len(chosen[side]) for side in chosen if side not in given)
            log.warning("The dataset's rows are all near-copies of one or two texts, so its scores will be too high.")
        for side in MOST_HELD_OUT:
            self.held_out[side] = [candidate.row.masked() for candidate in chosen[side]]
            for candidate in chosen[side]:
                self.held_out_keys.append(candidate.row.key)
                self.held_out_raw_keys += sorted(candidate.raw_keys)
        return num_leaving

    def _sample(self, pool_rows: int) -> Iterator[str]:
        languages = Languages()
        records = chain.from_iterable(map(_surveyed_records, self._training_sources))
        for record in islice(records, 0, None, math.ceil(pool_rows / _MOST_SAMPLED_ROWS)):
            yield DatasetRow.of(record, languages).unmasked(record).text

    @property
    def num_training_rows(self) -> int | None:
        if self.rows is None:
            return None
        return self.rows - (len(self.held_out_keys) if self.untrained_rows is None else self.untrained_rows)

    def raw_rows(self) -> Iterator[RawRow]:
        languages = Languages()
        for source in self._sources:
            for record in _surveyed_records(source):
                row = DatasetRow.of(record, languages).unmasked(record)
                yield row.key, [(message.role, message.content) for message in row.messages]

    def training_rows(self, languages: Languages, random: Random) -> Iterator[DatasetRow]:
        """Yield the rows that are like none held out, from the shuffled sources in turn. Holes are not masked yet."""
        held_out = {*self.held_out_keys, *self.held_out_raw_keys}
        likeness = None
        if self.template is not None:
            likeness = Likeness([row.text for row in chain(*self.held_out.values())], self.template)
        sources = self._training_sources
        waiting = [read_records(source) for source in random.sample(sources, len(sources))]
        while waiting:
            for records in waiting[:_MOST_OPEN_SOURCES]:
                record = next(records, None)
                if record is None:
                    waiting.remove(records)
                    continue
                row = DatasetRow.of(record, languages)
                raw = row.unmasked(record)
                if row.key in held_out or raw.key in held_out:
                    continue
                if likeness is None or not likeness.alike(raw.text).any():
                    yield row

    @property
    def _training_sources(self) -> list[Path | str]:
        return [source for number, source in enumerate(self._sources) if number not in self.set_aside]

    @property
    def _sources(self) -> list[Path | str]:
        return [*self.files, *self.hub_names]

    def documents(self) -> list[Document]:
        """Return the held-out holes' texts, in which the verdict finds lines as it does in a repository's files."""
        sides: tuple[Split, ...] = ("test", "validation")
        return [
            Document(f"{row.key}/{row.path or 'row'}", row.language, "".join(row.parts), group=row.key, split=side)
            for side in sides
            for row in self.held_out.get(side, [])
            if row.parts
        ]

    def save(self, file: Path) -> None:
        formats.TABLES.write(file, self.model_dump(mode="json"))

    @classmethod
    def load(cls, file: Path) -> "Tables":
        return formats.TABLES.read_as(cls, file, "Delete it, and run the same `repotune fit` again.")
