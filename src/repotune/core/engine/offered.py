"""The names that the user's own language server offers at the cursor. Any other ranks lower, but stays possible."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from repotune.core.prompt.builder import Prompt
from repotune.core.prompt.context.names import MEMBER_SIGNS, NAME, split_last_name
from repotune.core.prompt.tokenizer import Tokenizer

_PENALTY = 2.0  # in nats, for a name that is not offered
_IMPORT = re.compile(rb"\s*(?:from|import|use)\s")
_LOG_RANGE = 7.0  # below the likeliest token, beyond the penalty; a less likely one is taken to be unknown
_MAX_JUDGED_TOKENS = 256


def takes_offered_names(before: bytes) -> bool:
    """Return whether the name after this start of a line must exist already, as a member or an imported name must.

    Elsewhere, a keyword or a new name is as likely.
    """
    return before.endswith(MEMBER_SIGNS) or _IMPORT.match(before) is not None


@dataclass(frozen=True)
class Offer:
    """The names that fit a cursor."""

    names: tuple[bytes, ...]
    """They are sorted."""
    begun: bytes
    """The start of the name that has been typed."""

    @classmethod
    def at(cls, line: str, names: Sequence[str]) -> "Offer | None":
        """Return the offer at the end of `line`, or None if it would say nothing."""
        before, begun = split_last_name(line.encode(errors="replace"))
        if not takes_offered_names(before):
            return None
        found = (NAME.match(name.encode(errors="replace")) for name in names)
        fitting = sorted({name[0] for name in found if name and name[0].startswith(begun)})
        return cls(tuple(fitting), begun) if fitting else None

    def allows(self, written: bytes) -> bool:
        """Return whether a text at the cursor writes an offered name, the start of one, or no name at all."""
        text = self.begun + written
        name = NAME.match(text)
        if name is None or text[:1].isdigit():
            return True
        number = bisect_left(self.names, name[0])
        if number == len(self.names):
            return False
        return self.names[number].startswith(text) if name[0] == text else self.names[number] == name[0]


class OfferedNames:
    """A `LogitsProcessor` that lowers the one token at which an answer leaves the offered names."""

    def __init__(self, offer: Offer, tokenizer: Tokenizer, prompt: Prompt) -> None:
        self._offer = offer
        self._tokenizer = tokenizer
        self._prompt = prompt

    def applies(self, ids: Sequence[int]) -> bool:
        written = self._tokenizer.to_bytes(ids[len(self._prompt.ids) :])[len(self._prompt.typed) :]
        return not written or (NAME.fullmatch(written) is not None and self._offer.allows(written))

    def __call__(self, logits: np.ndarray, ids: Sequence[int]) -> np.ndarray:
        if not self.applies(ids):
            return logits
        written = self._tokenizer.to_bytes(ids[len(self._prompt.ids) :])
        near = np.flatnonzero(logits > logits.max() - _PENALTY - _LOG_RANGE)
        judged = near[np.argsort(-logits[near], kind="stable")[:_MAX_JUDGED_TOKENS]].tolist()
        texts = ((written + self._tokenizer.to_bytes([token]))[len(self._prompt.typed) :] for token in judged)
        allowed = [token for token, text in zip(judged, texts, strict=True) if self._offer.allows(text)]
        lowered = logits - np.float32(_PENALTY)
        lowered[allowed] = logits[allowed]
        return lowered
