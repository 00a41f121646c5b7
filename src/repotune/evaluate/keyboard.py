"""What a system is worth at the keyboard: how much typing it saves, and how often what it shows is right.

One pass over a line gives the suggestion at every key, as far as its first wrong token. A suggestion that is sure of
that token counts as wrong, though the engine might yet have cut it back, so the figures err on the low side.
"""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from rapidfuzz.distance import Prefix

from repotune.core.engine.postprocess import Surroundings, sure_part
from repotune.evaluate.passes import LinePass, Prediction
from repotune.evaluate.report import TypingSection

WANTED_SHARE_RIGHT = 0.75
"""Of the suggestions that are shown. The threshold is chosen to give this on validation."""

_THRESHOLDS = tuple(step / 20 for step in range(1, 20))


@dataclass(frozen=True)
class Continuation:
    """What the model writes at one key, up to the line's end or up to and with its first wrong token."""

    text: str
    starts: list[int]
    """Of each token in the text, and of the line's end if that is reached."""
    chances: list[float]
    """That all is right, up to and with each of those."""

    def suggestion(self, threshold: float) -> str:
        if self.chances[-1] >= threshold:
            return self.text
        return sure_part(self.text, Surroundings("", "", ""), self._probability, threshold)

    def _probability(self, offset: int) -> float:
        return self.chances[bisect_right(self.starts, offset) - 1]


@dataclass(frozen=True)
class TypedLine:
    text: str
    """From its indent."""
    keys: dict[int, Continuation]
    """By how many characters have been typed."""

    @classmethod
    def of(cls, line: LinePass, blend: bool = True) -> "TypedLine":
        pieces = [line.engine.tokenizer.to_bytes([token]) for token in line.tokens]
        encoded = b"".join(pieces)
        indent_bytes = len(line.prompt.typed)  # healing has taken them back, so the first pieces hold them
        onward = line.predictions(blend)
        keys = {0: _continuation(onward, indent_bytes)}
        for place, first_byte in enumerate([0, *accumulate(map(len, pieces))][:-1]):
            for typed_bytes in range(max(1, indent_bytes + 1 - first_byte), len(pieces[place]) + 1):
                cursor_byte = first_byte + typed_bytes
                if cursor_byte < len(encoded) and encoded[cursor_byte] & 0xC0 != 0x80:  # between two characters
                    healed = line.predict(place, pieces[place][:typed_bytes], blend)
                    characters = len(encoded[indent_bytes:cursor_byte].decode("utf-8", "ignore"))
                    keys[characters] = _continuation([healed, *onward[place + 1 :]], typed_bytes)
        return cls(encoded[indent_bytes:].decode("utf-8", "ignore"), keys)


def replay_typing(lines: Sequence[TypedLine], threshold: float) -> TypingSection:
    """Type each line from its indent, ask at every key, and accept a suggestion if all of it is right."""
    saved = shown = right = 0
    for line in lines:
        cursor = 0
        while cursor < len(line.text):
            suggestion = line.keys[cursor].suggestion(threshold).rstrip() if cursor in line.keys else ""
            agreed = Prefix.similarity(suggestion, line.text[cursor:])
            shown += 1 if suggestion else 0
            if suggestion and agreed == len(suggestion):
                right, saved, cursor = right + 1, saved + agreed - 1, cursor + agreed
            else:  # a wrong one stays up, unasked, for as long as the typing agrees with it
                cursor += agreed + 1
    characters = sum(len(line.text) for line in lines)
    shares = (saved / characters if characters else None, right / shown if shown else None)
    return TypingSection(threshold, len(lines), characters, saved, shown, right, *shares)


def choose_threshold(lines: Sequence[TypedLine]) -> float:
    """The one that saves most among those that are right often enough, or else the one that is right most often."""

    def worth(threshold: float) -> tuple[float, int]:
        replay = replay_typing(lines, threshold)
        return min(WANTED_SHARE_RIGHT, replay.share_right or 0), replay.characters_saved

    return max(reversed(_THRESHOLDS), key=worth)  # the highest of equals


def _continuation(predictions: Sequence[Prediction], typed_bytes: int) -> Continuation:
    written, starts, chances = b"", [], [1.0]
    for prediction in predictions:
        starts.append(len(written[typed_bytes:].decode("utf-8", "ignore")))
        chances.append(chances[-1] * prediction.probability)
        written += prediction.piece or b""
        if not prediction.right:
            break
    return Continuation(written[typed_bytes:].decode("utf-8", "ignore").partition("\n")[0], starts, chances[1:])
