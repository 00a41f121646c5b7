"""LSP's positions, whose columns count the units of an encoding, and offsets in a text."""

import re
from itertools import islice

from lsprotocol import types

LINE_BREAK = re.compile(r"\r\n|\r|\n")  # LSP has only these; str.splitlines knows many more

_CODEC_AND_UNIT_BYTES = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


def offset_of(text: str, position: types.Position, encoding: str) -> int:
    """Return a position's offset in the text. A position past the end of its line, or of the text, means that end."""
    breaks_above = list(islice(LINE_BREAK.finditer(text), position.line))
    if len(breaks_above) < position.line:
        return len(text)
    line_start = breaks_above[-1].end() if breaks_above else 0
    next_break = LINE_BREAK.search(text, line_start)
    line_end = next_break.start() if next_break else len(text)

    codec, unit_bytes = _CODEC_AND_UNIT_BYTES[encoding]
    encoded_line = text[line_start:line_end].encode(codec, "replace")
    before_position = encoded_line[: position.character * unit_bytes].decode(codec, "ignore")
    return line_start + len(before_position)


def position_of(text: str, offset: int, encoding: str) -> types.Position:
    lines = LINE_BREAK.split(text[:offset])
    return types.Position(len(lines) - 1, num_units(lines[-1], encoding))


def num_units(text: str, encoding: str) -> int:
    codec, unit_bytes = _CODEC_AND_UNIT_BYTES[encoding]
    return len(text.encode(codec, "surrogatepass")) // unit_bytes
