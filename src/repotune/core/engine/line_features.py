"""What the blend is told about the line: which names a token leads to, and which brackets and quotes it closes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from repotune.core.engine.nesting import CLOSER_OF, unmatched
from repotune.core.prompt.context.names import MEMBER_SIGNS, NAME, NearbyNames, split_last_name
from repotune.core.prompt.tokenizer import Tokenizer

_MAX_LINE_TOKENS = 64
_NOMINATED_NAMES = 3
_COMMENT = re.compile(rb"#|//")
_OPENER = re.compile(rb"[(\[{]")
_QUOTE = re.compile(rb"[\"']")
_CLOSERS = (b")", b"]", b"}")


@dataclass(frozen=True)
class LineSoFar:
    """The last line of some tokens."""

    before: bytes
    """The text up to the name."""
    name: bytes
    """The start of a name that the line ends in, which is empty if it ends in none."""

    @classmethod
    def of(cls, ids: Sequence[int], tokenizer: Tokenizer) -> "LineSoFar":
        start = len(ids)
        while start > max(0, len(ids) - _MAX_LINE_TOKENS) and ids[start - 1] not in tokenizer.control_ids:
            start -= 1
            if tokenizer.holds_line_break[ids[start]]:
                break
        return cls(*split_last_name(tokenizer.to_bytes(ids[start:]).rpartition(b"\n")[2]))

    @property
    def is_at_member(self) -> bool:
        return self.before.endswith(MEMBER_SIGNS)


def tokens_to_names(line: LineSoFar, pending: bytes, nearby: NearbyNames, tokenizer: Tokenizer) -> list[int]:
    """Return the next tokens of the likeliest names, in a word or at a member. Healing has yet to write `pending`."""
    lead, typed = split_last_name(pending)
    written = b"" if lead else line.name
    if not (written or typed or line.is_at_member):
        return []
    rests = [lead + name.removeprefix(written) for name in nearby.likeliest(written + typed, _NOMINATED_NAMES)]
    return [token for rest in rests for token in tokenizer.encode(rest.decode(errors="ignore"))[:1]]


def line_features(line: LineSoFar, pieces: Sequence[bytes], nearby: NearbyNames) -> dict[str, np.ndarray]:
    """Describe the tokens that write these `pieces`, with a last row for all other tokens."""
    text = line.before.decode(errors="ignore")
    signs = unmatched(text)
    closer = CLOSER_OF[text[signs.openers[-1]]].encode() if signs.openers else None
    quote = text[signs.quotes[0]].encode() if signs.quotes else None
    names_in_line = NAME.findall(line.before)
    is_known = line.name in nearby
    ranges = []
    shapes = []
    for piece in pieces:
        word = NAME.search(piece)
        goes_on = bool(word and word.start() == 0 and line.name)
        ends_name = bool(line.name) and not goes_on
        name = (line.name if goes_on else b"") + word[0] if word else b""
        ranges.append(nearby.starting_with(name) if name else range(0))
        sign = piece.strip()[:1]
        shape = {
            "writes of a name": bool(name),
            "goes on with the name": goes_on,
            "ends the name": ends_name,
            "leads to a known name": bool(ranges[-1]),
            "ends a known name": ends_name and is_known,
            "finishes a known name": name in nearby,
            "leads to a name in the line": bool(name) and any(other.startswith(name) for other in names_in_line),
            "ends a name in the line": ends_name and line.name in names_in_line,
            "is a number": name[:1].isdigit(),
            "length of its word": min(len(word[0]), 8) / 8 if word else 0,
            "closes the bracket": closer is not None and closer in piece,
            "closes another bracket": sign in _CLOSERS and sign != closer,
            "closes the string": quote is not None and quote in piece,
            "opens a bracket": bool(_OPENER.search(piece)),
            "has a comma": b"," in piece,
            "starts with a space": piece.startswith(b" "),
            "starts a comment": bool(_COMMENT.match(piece.strip())),
            "has a dot": b"." in piece,
            "has a quote": bool(_QUOTE.search(piece)),
        }
        shapes.append([*shape.values()])
    place = {
        "is in a name": bool(line.name),
        "is at a member": line.is_at_member,
        "has begun a known name": bool(line.name and nearby.starting_with(line.name)),
        "has written a known name": is_known,
        "open brackets": min(len(signs.openers), 3) / 3,
        "is in a string": quote is not None,
        "is at the start": not text.strip(),
        "length": min(len(text.strip()), 100) / 50,
        "is in a comment": bool(_COMMENT.search(line.before)),
    }
    return {
        "uses of its names": np.log1p(nearby.uses([*ranges, range(0)])) / 2,
        "its shape": np.array([*shapes, [0] * len(shapes[0])], float),
        "the line": np.tile([*place.values()], (len(pieces) + 1, 1)),
    }
