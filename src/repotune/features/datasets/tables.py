"""Ready-made examples in data files or on the hub: their rows, and which of them are held out."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path, PurePosixPath
from random import Random

from pydantic import BaseModel

from repotune.core import storage
from repotune.core.config.sections import CorpusSettings
from repotune.core.corpus import rules, secrets
from repotune.core.corpus.data_files import PATH_COLUMNS, language_of
from repotune.core.corpus.document import Document, Split
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.records import Record, read_records
from repotune.core.prompt.chat import Message
from repotune.core.prompt.chat_records import messages_of
from repotune.errors import CorpusError

_FORMAT = ("repotune-tables", 1)
_PARTS = ("prefix", "middle", "suffix")
_MOST_HELD_OUT = {"test": 200, "validation": 100}
_HUB_ROWS_SURVEYED = 10_000


@dataclass(frozen=True)
class DatasetRow:
    """A hole as its prefix, middle and suffix, or else a conversation."""

    parts: tuple[str, ...] = ()
    messages: tuple[Message, ...] = ()
    path: str = ""
    language: str = "text"

    @classmethod
    def of(cls, record: Record, languages: Languages) -> "DatasetRow":
        values = record.values
        if values.get("messages") is not None:
            messages = messages_of(record)
            if values.get("completion") is not None:
                messages.append(Message("assistant", secrets.redact(record.text("completion"), "text")))
            if not any(message.role == "assistant" for message in messages[1:]):
                raise CorpusError(f"{record.where} has no assistant's reply to learn from. Add one, or drop the row.")
            return cls(messages=tuple(messages))
        if not values.keys() & set(_PARTS):
            raise CorpusError(
                f"{record.where} has the columns {', '.join(values) or 'none'}. Give it `prefix`, `middle` and "
                "`suffix`, or `messages`."
            )
        parts = [record.text(name) for name in _PARTS]
        for place in (0, 1):  # a CRLF that the hole cuts in two is one line end
            if values[_PARTS[place]].endswith("\r") and "".join(values[n] for n in _PARTS[place + 1 :])[:1] == "\n":
                parts[place] = parts[place][:-1]
        parts[0] = parts[0].removeprefix("\ufeff")
        return cls(tuple(parts), path=record.hint(*PATH_COLUMNS), language=language_of(record, languages))

    @property
    def key(self) -> str:
        """The same for all holes in one text, so that they fall on one side of the split."""
        text = "".join(self.parts) or repr([(message.role, message.content) for message in self.messages])
        return hashlib.blake2b(text.encode(), digest_size=8).hexdigest()

    def unmasked(self, record: Record) -> "DatasetRow":
        """As its record has it, whatever the rules for masking are. It is for comparing, and is never stored."""
        if self.parts:
            return self
        texts = [_content(Record.of(record.where, message)) for message in record.values["messages"]]
        if len(texts) < len(self.messages):
            texts.append(record.text("completion"))
        pairs = zip(self.messages, texts, strict=True)
        return replace(self, messages=tuple(Message(message.role, text) for message, text in pairs))

    def is_masking_of(self, unmasked: "DatasetRow") -> bool:
        """Whether some rules for masking could make this conversation of that one."""
        return len(self.messages) == len(unmasked.messages) and all(
            ours.role == theirs.role and _is_masking_of(ours.content, theirs.content)
            for ours, theirs in zip(self.messages, unmasked.messages, strict=True)
        )

    @property
    def unwanted(self) -> bool:
        """Whether it is from a credential, lock or generated file."""
        return rules.name_reason(PurePosixPath(self.path).name) is not None

    def masked(self) -> "DatasetRow":
        """Secrets are looked for in the whole text, since a hole may cut through one."""
        found, parts, low = secrets.find_secrets("".join(self.parts), self.language), [], 0
        for part in self.parts:
            within = [(max(0, start - low), min(len(part), end - low), kind) for start, end, kind in found]
            parts.append(secrets.mask(part, [span for span in within if span[0] < span[1]])[0])
            low += len(part)
        return replace(self, parts=tuple(parts))


def _content(message: Record) -> str:
    parts = message.values.get("content")
    if isinstance(parts, list):
        return "".join(Record.of(message.where, part).text("text") for part in parts)
    return message.text("content")


def _is_masking_of(masked: str, text: str) -> bool:
    if secrets.MASK not in masked:
        return masked == text
    head, *between, tail = masked.split(secrets.MASK)
    if not text.startswith(head):
        return False
    done = len(head)
    for piece in between:
        if (found := text.find(piece, done)) < 0:
            return False
        done = found + len(piece)
    return text.endswith(tail, done)


class Tables(BaseModel):
    """What one reading of the datasets found. A run stores it."""

    files: list[Path]
    hub_names: list[str]
    fingerprint: str = ""
    rows: int | None = None
    """Unknown for a large hub dataset."""
    has_holes: bool = False
    has_chats: bool = False
    held_out: dict[str, list[DatasetRow]] = {}
    held_out_keys: list[str] = []
    fingerprint_is_unmasked: bool = False
    """Release 0.1.0 took it from conversations that were masked already."""

    @classmethod
    def survey(cls, sources: Sequence[Path | str], settings: CorpusSettings, holding_out: bool) -> "Tables":
        """Every row of a file is checked, and the first rows of a hub dataset. Those with the least keys are held."""
        files = [source.resolve() for source in sources if isinstance(source, Path)]
        tables = cls(files=files, hub_names=[source for source in sources if isinstance(source, str)])
        digest, languages, count, known = hashlib.sha256(), Languages(settings.languages), 0, True
        least: dict[tuple[bool, str], DatasetRow] = {}  # holes come first, since a verdict on them says more
        most = sum(_MOST_HELD_OUT.values()) + 1
        for source in sources:
            limit, before = _HUB_ROWS_SURVEYED if isinstance(source, str) else None, count
            for record in islice(read_records(source), limit):
                row = DatasetRow.of(record, languages)
                digest.update(f"{row.unmasked(record).key} {[*map(len, row.parts)]}".encode())
                count, tables.has_holes = count + 1, tables.has_holes or bool(row.parts)
                tables.has_chats = tables.has_chats or not row.parts
                if not row.unwanted:
                    least.setdefault((not row.parts, row.key), row)
                if len(least) > 2 * most:
                    least = dict(sorted(least.items())[:most])
            if count == before:
                raise CorpusError(f"{source} holds no rows. Name another dataset.")
            known = known and count - before != limit
        tables.fingerprint, tables.rows = digest.hexdigest(), count if known else None
        tables.fingerprint_is_unmasked = True
        if holding_out:
            tables._hold_out([row for _, row in sorted(least.items())[:most]], count, settings)
        return tables

    def _hold_out(self, rows: list[DatasetRow], count: int, settings: CorpusSettings) -> None:
        count = count if len(rows) > sum(_MOST_HELD_OUT.values()) else len(rows)
        rows = [row for row in rows if bool(row.parts) == self.has_holes]
        if len(rows) < 3:
            raise CorpusError("A dataset needs three different texts at least, to train, validate and test. Add rows.")
        for side, share, spare in (("test", settings.test_share, 2), ("validation", settings.validation_share, 1)):
            size = max(1, min(_MOST_HELD_OUT[side], int(count * share), len(rows) - spare))
            self.held_out[side] = [row.masked() for row in rows[:size]]
            self.held_out_keys += [row.key for row in rows[:size]]
            rows = rows[size:]

    def may_be(self, today: "Tables") -> bool:
        """Whether masking alone can explain why their fingerprints differ."""
        if self.fingerprint_is_unmasked or not self.has_chats:
            return False
        if (self.rows, self.has_holes, self.hub_names) != (today.rows, today.has_holes, today.hub_names):
            return False
        keys, masked, languages = set(self.held_out_keys), self._masked_chats(), Languages()
        hub = (islice(read_records(name), _HUB_ROWS_SURVEYED) for name in today.hub_names)
        for record in chain(*map(read_records, today.files), *hub):
            row = DatasetRow.of(record, languages).unmasked(record)
            keys -= {row.key, *(chat.key for chat in masked if chat.is_masking_of(row))}
        return not keys

    def _masked_chats(self) -> list[DatasetRow]:
        """The held-out ones whose keys depend on the rules for masking."""
        rows = chain(*self.held_out.values())
        return [row for row in rows if any(secrets.MASK in message.content for message in row.messages)]

    def training_rows(self, languages: Languages, random: Random) -> Iterator[DatasetRow]:
        """The sources take turns, in an order that `random` gives them. Secrets are not masked yet."""
        held, sources = set(self.held_out_keys), list[Path | str]([*self.files, *self.hub_names])
        waiting = [read_records(source) for source in random.sample(sources, len(sources))]
        masked = self._masked_chats()
        while waiting:
            for records in waiting[:8]:  # only so many are open at a time
                if (record := next(records, None)) is None:
                    waiting.remove(records)
                elif (row := DatasetRow.of(record, languages)).key not in held:
                    unmasked = row.unmasked(record)
                    if unmasked.key not in held and not any(chat.is_masking_of(unmasked) for chat in masked):
                        yield row

    def documents(self) -> list[Document]:
        """The held-out holes' texts, in which the verdict finds lines as it does in a repository's files."""
        sides: tuple[Split, ...] = ("test", "validation")
        return [
            Document(f"{row.key}/{row.path or 'row'}", row.language, "".join(row.parts), group=row.key, split=side)
            for side in sides
            for row in self.held_out.get(side, [])
            if row.parts
        ]

    def save(self, file: Path) -> None:
        storage.write_record(file, *_FORMAT, self.model_dump(mode="json"))

    @classmethod
    def load(cls, file: Path) -> "Tables":
        return cls.model_validate(storage.read_record(file, *_FORMAT))
