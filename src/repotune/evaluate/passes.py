"""One teacher-forced pass over a line, which says what the model would do at every cursor in it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from repotune.core.corpus.document import Hole
from repotune.core.engine.completer import Completer
from repotune.core.engine.engine import Engine
from repotune.core.engine.generation import processors_for
from repotune.core.engine.processors import process
from repotune.core.engine.sampler import log_probability
from repotune.core.prompt.builder import Prompt
from repotune.core.prompt.context.counts import NgramCounter


@dataclass(frozen=True)
class Prediction:
    """The first choice at one place of the true line."""

    right: bool
    piece: bytes | None
    """What it writes. None if it ends the line."""
    probability: float
    nll: float
    """Of the true token."""


@dataclass(frozen=True)
class LinePass:
    """Under greedy decoding, the rest of a line is right exactly if each of its tokens is the first choice."""

    engine: Engine
    prompt: Prompt
    counter: NgramCounter | None
    tokens: list[int]
    """The true ones, from where the prompt ends."""
    logits: np.ndarray
    """A row before each of them, and one at the line's end."""

    @classmethod
    def over(cls, completer: Completer, hole: Hole) -> "LinePass":
        """`hole` runs to the end of its line."""
        engine, window = completer.engine, completer.builder.window(hole)
        prompt = completer.prompt(hole, window)
        tokens = prompt.answer_ids(engine.tokenizer, hole.middle.rstrip())[: engine.context - len(prompt.ids)]
        return cls(engine, prompt, window.counter, tokens, engine.logits([*prompt.ids, *tokens], len(tokens) + 1))

    def predict(self, place: int, typed: bytes = b"", blend: bool = True) -> Prediction:
        """For the token at `place`, of which `typed` is there already."""
        logits, endings = self._processed(place, typed, blend), self.engine.endings
        choice = int(logits.argmax())
        ends = not typed and choice in endings.line
        alike = endings.line_array if ends else closing if choice in (closing := endings.closing(choice)) else choice
        probability = math.exp(log_probability(logits, alike))
        piece = None if ends else self.engine.tokenizer.to_bytes([choice])
        if place == len(self.tokens):
            return Prediction(ends, piece, probability, -log_probability(logits, endings.line_array))
        return Prediction(
            choice == self.tokens[place], piece, probability, -log_probability(logits, self.tokens[place])
        )

    def predictions(self, blend: bool = True) -> list[Prediction]:
        """From the hole's own cursor, for each token and then for the line's end."""
        *tokens, end = (self.predict(place, self._owed(place), blend) for place in range(len(self.tokens) + 1))
        if tokens and tokens[-1].right and end.right:
            closed = math.exp(self._as_one(blend)) / tokens[-1].probability
            end = replace(end, probability=end.probability + closed)
        return [*tokens, end]

    def loss(self, blend: bool = True) -> float:
        """Of the whole line."""
        losses = [prediction.nll for prediction in self.predictions(blend)]
        return sum(losses[:-2]) - float(np.logaddexp(-sum(losses[-2:]), self._as_one(blend)))

    def _as_one(self, blend: bool) -> float:
        """The log-probability of the line's last piece and its break as one token, which some tokenizers have."""
        last = len(self.tokens) - 1
        if not self.tokens or not len(closing := self.engine.endings.closing(self.tokens[last])):
            return -math.inf
        return log_probability(self._processed(last, self._owed(last), blend), closing)

    def _owed(self, place: int) -> bytes:
        """What healing has taken back, and the tokens before `place` have not yet written again."""
        return self.prompt.typed[len(self.engine.tokenizer.to_bytes(self.tokens[:place])) :]

    def _processed(self, place: int, typed: bytes, blend: bool) -> np.ndarray:
        engine, prompt = self.engine, Prompt((*self.prompt.ids, *self.tokens[:place]), typed)
        processors = processors_for(prompt, self.counter if blend else None, engine.tokenizer, engine.endings)
        return process(processors, self.logits[place], prompt.ids)
