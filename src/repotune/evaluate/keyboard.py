"""What a system is worth at the keyboard: how much typing it saves, and how often what it shows is right.

One pass over a line gives the suggestion at every key, as far as its first wrong token. A suggestion that is sure of
that token counts as wrong, though the engine might yet have cut it back, so the figures err on the low side.
"""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from rapidfuzz.distance import Prefix

from repotune.core.engine.meeting import Surroundings
from repotune.core.engine.showing import ShownPart, WrittenText, best_part, worthwhile_parts
from repotune.evaluate.passes import LinePass, Prediction
from repotune.evaluate.report import TypingSection

WANTED_SHARE_RIGHT = 0.8
"""The share of shown suggestions that should be right. The threshold is chosen to give this on validation."""

_THRESHOLDS = tuple(step / 20 for step in range(1, 20))


@dataclass(frozen=True)
class Continuation:
    """What the model writes at one key, up to the line's end or up to and with its first wrong token."""

    text: str
    starts: list[int]
    """The offset of each token in the text, and of the line's end if that is reached."""
    chances: list[float]
    """The chance that all is right, up to and with the token at each of those offsets."""
    around: Surroundings = field(default_factory=lambda: Surroundings("", "", ""))
    has_name: Callable[[str], bool] | None = None

    def suggestion(self, threshold: float) -> str:
        part = best_part(self._parts, threshold)
        return part.text if part else ""

    @cached_property
    def _parts(self) -> list[ShownPart]:
        text = self.text.rstrip()
        return worthwhile_parts(WrittenText(self.around, text, text, self._probability, self.has_name))

    def _probability(self, offset: int) -> float:
        return self.chances[bisect_right(self.starts, offset) - 1]


@dataclass(frozen=True)
class TypedLine:
    text: str
    """The line without its indent."""
    keys: dict[int, Continuation]
    """What the model writes, by the number of characters that have been typed."""

    @classmethod
    def of(cls, line: LinePass, blend: bool = True) -> "TypedLine":
        pieces = [line.engine.tokenizer.to_bytes([token]) for token in line.tokens]
        encoded = b"".join(pieces)
        indent_bytes = len(line.prompt.typed)  # healing has taken them back, so the first pieces hold them
        predictions = line.predictions(blend)
        keys = {0: _continuation(predictions, indent_bytes)}
        piece_start = 0
        for place, piece in enumerate(pieces):
            for typed_bytes in range(1, len(piece) + 1):
                cursor_byte = piece_start + typed_bytes
                if indent_bytes < cursor_byte < len(encoded) and _starts_character(encoded[cursor_byte]):
                    healed = line.predict(place, piece[:typed_bytes], blend)
                    num_typed = len(_decode(encoded[indent_bytes:cursor_byte]))
                    keys[num_typed] = _continuation([healed, *predictions[place + 1 :]], typed_bytes)
            piece_start += len(piece)
        text = _decode(encoded[indent_bytes:])
        around = Surroundings.of(line.hole.text, line.hole.start, line.hole.end)
        has_name = line.counter.has_name if line.counter and blend else None
        for num_typed, key in keys.items():
            keys[num_typed] = replace(
                key, around=replace(around, before=around.before + text[:num_typed]), has_name=has_name
            )
        return cls(text, keys)


def replay_typing(lines: Sequence[TypedLine], threshold: float) -> TypingSection:
    """Type each line from its indent, ask at every key, and accept a suggestion if all of it is right."""
    num_saved = 0
    num_shown = 0
    num_right = 0
    for line in lines:
        cursor = 0
        while cursor < len(line.text):
            suggestion = line.keys[cursor].suggestion(threshold).rstrip() if cursor in line.keys else ""
            num_agreeing = Prefix.similarity(suggestion, line.text[cursor:])
            if suggestion:
                num_shown += 1
            if suggestion and num_agreeing == len(suggestion):
                num_right += 1
                num_saved += num_agreeing - 1  # accepting takes a key
                cursor += num_agreeing
            else:  # a wrong one stays up, unasked, for as long as the typing agrees with it
                cursor += num_agreeing + 1
    num_characters = sum(len(line.text) for line in lines)
    share_saved = num_saved / num_characters if num_characters else None
    share_right = num_right / num_shown if num_shown else None
    return TypingSection(
        threshold, len(lines), num_characters, num_saved, num_shown, num_right, share_saved, share_right
    )


def choose_threshold(lines: Sequence[TypedLine]) -> float:
    """Return the threshold that saves most keys of those that are right often enough, or else the most right."""

    def worth(threshold: float) -> tuple[float, float]:
        replay = replay_typing(lines, threshold)
        return min(WANTED_SHARE_RIGHT, replay.share_right or 0), replay.keys_saved

    return max(reversed(_THRESHOLDS), key=worth)  # the highest of equals


def _continuation(predictions: Sequence[Prediction], typed_bytes: int) -> Continuation:
    """Join the predictions up to the first wrong one. Their first `typed_bytes` are behind the cursor."""
    written = b""
    starts = []
    chances = []
    chance = 1.0
    for prediction in predictions:
        starts.append(len(_decode(written[typed_bytes:])))
        chance *= prediction.probability
        chances.append(chance * prediction.surplus)
        written += prediction.piece or b""
        if not prediction.right:
            break
    first_line = _decode(written[typed_bytes:]).partition("\n")[0]
    return Continuation(first_line, starts, chances)


def _decode(encoded: bytes) -> str:
    return encoded.decode("utf-8", "ignore")


def _starts_character(byte: int) -> bool:
    return byte & 0xC0 != 0x80  # UTF-8 continuation bytes are 10xxxxxx
