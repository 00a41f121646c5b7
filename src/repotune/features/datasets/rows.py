"""A dataset's row: a hole or a conversation."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from repotune.core.corpus import rules, secrets
from repotune.core.corpus.data_files import PATH_COLUMNS, language_of
from repotune.core.corpus.languages import Languages
from repotune.core.corpus.records import Record
from repotune.core.prompt.chat import Message
from repotune.core.prompt.chat_records import messages_of
from repotune.errors import CorpusError

_PARTS = ("prefix", "middle", "suffix")


@dataclass(frozen=True)
class DatasetRow:
    """A row is either a hole, whose `parts` are its prefix, middle and suffix, or a conversation."""

    parts: tuple[str, ...] = ()
    messages: tuple[Message, ...] = ()
    path: str = ""
    language: str = "text"

    @classmethod
    def of(cls, record: Record, languages: Languages) -> "DatasetRow":
        values = record.values
        if values.get("messages") is not None:
            return cls(messages=_conversation_of(record))
        if not values.keys() & set(_PARTS):
            raise CorpusError(
                f"{record.where} has the columns {', '.join(values) or 'none'}. Give it `prefix`, `middle` and "
                "`suffix`, or `messages`."
            )
        return cls(_parts_of(record), path=record.hint(*PATH_COLUMNS), language=language_of(record, languages))

    @property
    def key(self) -> str:
        """A hash of the row's text. All holes in one text have the same, and so fall on one side of the split."""
        text = "".join(self.parts) or repr([(message.role, message.content) for message in self.messages])
        return hashlib.blake2b(text.encode(), digest_size=8).hexdigest()

    @property
    def text(self) -> str:
        """What a near-copy would have in common with the row. Whole datasets share one system prompt."""
        return "".join(self.parts) or "\n".join(turn.content for turn in self.messages if turn.role != "system")

    @property
    def num_characters(self) -> int:
        return sum(map(len, self.parts)) + sum(len(message.content) for message in self.messages)

    def unmasked(self, record: Record) -> "DatasetRow":
        """Return the row with its record's own text, whatever the rules for masking are. Never store the result."""
        if self.parts:
            return self
        texts = [_content(Record.of(record.where, message)) for message in record.values["messages"]]
        if len(texts) < len(self.messages):
            texts.append(record.text("completion"))
        pairs = zip(self.messages, texts, strict=True)
        return replace(self, messages=tuple(Message(message.role, text) for message, text in pairs))

    @property
    def unwanted(self) -> bool:
        """True if the row is from a credential, lock or generated file."""
        return rules.name_reason(PurePosixPath(self.path).name) is not None

    def masked(self) -> "DatasetRow":
        """Return the row with its secrets masked. They are sought in the whole text, since a hole may cut one."""
        text = "".join(self.parts)
        found = secrets.find_secrets(text, self.language)
        found += [(start, end, "withheld") for start, end in secrets.find_withheld(text)]
        masked_parts = []
        offset = 0
        for part in self.parts:
            clipped = [(max(0, start - offset), min(len(part), end - offset), kind) for start, end, kind in found]
            within_part = [(start, end, kind) for start, end, kind in clipped if start < end]
            masked_parts.append(secrets.mask(part, within_part)[0])
            offset += len(part)
        return replace(self, parts=tuple(masked_parts))


def _conversation_of(record: Record) -> tuple[Message, ...]:
    messages = messages_of(record)
    if record.values.get("completion") is not None:
        messages.append(Message("assistant", secrets.redact(record.text("completion"), "text")))
    if not any(message.role == "assistant" for message in messages[1:]):
        raise CorpusError(f"{record.where} has no assistant's reply to learn from. Add one, or drop the row.")
    return tuple(messages)


def _parts_of(record: Record) -> tuple[str, str, str]:
    prefix = record.text("prefix")
    middle = record.text("middle")
    suffix = record.text("suffix")
    # A CRLF that the hole cuts in two is one line end. `text` has made a line end of each half, so the first goes.
    raw = record.values
    if _cuts_crlf(raw["prefix"], raw["middle"] + raw["suffix"]):
        prefix = prefix[:-1]
    if _cuts_crlf(raw["middle"], raw["suffix"]):
        middle = middle[:-1]
    return prefix.removeprefix("\ufeff"), middle, suffix


def _cuts_crlf(before: str, after: str) -> bool:
    return before.endswith("\r") and after.startswith("\n")


def _content(message: Record) -> str:
    parts = message.values.get("content")
    if isinstance(parts, list):
        return "".join(Record.of(message.where, part).text("text") for part in parts)
    return message.text("content")
