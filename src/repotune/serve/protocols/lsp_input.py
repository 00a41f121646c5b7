"""The language server's input, of which no more than a bounded part is ever held."""

from typing import BinaryIO

MAX_DOCUMENT_CHARACTERS = 5_000_000
MAX_MESSAGE_BYTES = 64 << 20  # JSON may spend 12 bytes on a character, and the longest document must fit

_KEPT_BYTES = 1 << 16  # at each end of an overlong message
_SKIPPED_BYTES_AT_ONCE = 1 << 20
_UNFINISHED_ESCAPE_BYTES = b"\\u0123456789abcdefABCDEF"


class BoundedInput:
    """A stream for pygls, which reads a message's headers by lines and then its body in one piece.

    An overlong message cannot just be dropped, or the server would go on with the document's earlier text. Its two
    ends say which document it is about, so they are kept, around blanks that are just over `max_characters` long.
    """

    def __init__(self, stream: BinaryIO, max_characters: int) -> None:
        self._stream = stream
        self._max_characters = max_characters

    def readline(self) -> bytes:
        return self._stream.readline(_KEPT_BYTES)

    def read(self, num_bytes: int) -> bytes:
        if num_bytes <= MAX_MESSAGE_BYTES:
            return self._stream.read(num_bytes)
        opening = self._stream.read(_KEPT_BYTES)
        self._skip(num_bytes - 2 * _KEPT_BYTES)
        ending = self._stream.read(_KEPT_BYTES)
        # Either cut may have split an escape, or the bytes of a character.
        opening = opening.rstrip(_UNFINISHED_ESCAPE_BYTES)
        ending = ending.lstrip(b"\\")[1:]
        blanks = b" " * (self._max_characters + 1)
        return (opening + blanks + ending).decode(errors="ignore").encode()

    def _skip(self, num_bytes: int) -> None:
        while skipped := self._stream.read(min(num_bytes, _SKIPPED_BYTES_AT_ONCE)):
            num_bytes -= len(skipped)
