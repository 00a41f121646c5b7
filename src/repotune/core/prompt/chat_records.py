"""A record's `messages` as a conversation."""

from repotune.core.corpus.records import Record
from repotune.core.corpus.secrets import redact
from repotune.core.prompt.chat import Message
from repotune.errors import CorpusError

_ROLES = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant", "tool": "tool"}


def messages_of(record: Record) -> list[Message]:
    """With secrets masked."""
    listed = record.values.get("messages")
    if not isinstance(listed, list) or not listed:
        raise CorpusError(f"{record.where} has no `messages`. Give a list of objects with `role` and `content`.")
    messages = []
    for number, given in enumerate(listed, 1):
        message = Record.of(f"{record.where}, message {number}", given)
        if (role := _ROLES.get(message.text("role").strip().lower())) is None:
            raise CorpusError(
                f"{message.where} has the role `{message.text('role')}`. Use one of: {', '.join(_ROLES)}."
            )
        parts = message.values.get("content")
        if isinstance(parts, list):  # as OpenAI's clients write it
            content = "".join(Record.of(message.where, part).text("text") for part in parts)
        else:
            content = message.text("content")
        messages.append(Message(role, redact(content, "text")))
    return messages
