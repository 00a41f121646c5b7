"""A record's `messages` as a conversation."""

from repotune.core.corpus.records import Record
from repotune.core.corpus.secrets import redact
from repotune.core.prompt.chat import Message
from repotune.errors import CorpusError

MAX_MESSAGES = 2000

_ROLES = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant", "tool": "tool"}


def messages_of(record: Record) -> list[Message]:
    """Return the record's conversation, with secrets masked."""
    listed = record.values.get("messages")
    if not isinstance(listed, list) or not listed:
        raise CorpusError(f"{record.where} has no `messages`. Give a list of objects with `role` and `content`.")
    if len(listed) > MAX_MESSAGES:
        raise CorpusError(f"{record.where} has over {MAX_MESSAGES:,} messages. Split the conversation.")
    messages = []
    for number, values in enumerate(listed, 1):
        message = Record.of(f"{record.where}, message {number}", values)
        messages.append(Message(_role_of(message), redact(_content_of(message), "text")))
    return messages


def _role_of(message: Record) -> str:
    given = message.text("role")
    role = _ROLES.get(given.strip().lower())
    if role is None:
        raise CorpusError(f"{message.where} has the role `{given}`. Use one of: {', '.join(_ROLES)}.")
    return role


def _content_of(message: Record) -> str:
    parts = message.values.get("content")
    if isinstance(parts, list):  # as OpenAI's clients write it
        return "".join(Record.of(message.where, part).text("text") for part in parts)
    return message.text("content")
