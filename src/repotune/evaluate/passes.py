"""One teacher-forced pass over a line, which says what the model would do at every cursor in it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from repotune.core.corpus.document import Hole
from repotune.core.engine.completer import Completer
from repotune.core.engine.endings import TokenChoice
from repotune.core.engine.engine import Engine
from repotune.core.engine.generation import processors_for
from repotune.core.engine.processors import process
from repotune.core.engine.sampler import log_softmax, log_total
from repotune.core.prompt.builder import Prompt
from repotune.core.prompt.context.counts import NgramCounter


@dataclass(frozen=True)
class Prediction:
    """The first choice at one place of the true line."""

    right: bool
    piece: bytes | None
    """The text that the first choice writes, or None if it ends the line."""
    probability: float
    nll: float
    """The negative log-likelihood of the true token."""
    surplus: float = 1.0
    """The factor by which the first choice's text is likelier, with all its spellings, than the choice itself."""


@dataclass(frozen=True)
class LinePass:
    """Under greedy decoding, the rest of a line is right exactly if each of its tokens is the first choice."""

    engine: Engine
    hole: Hole
    prompt: Prompt
    counter: NgramCounter | None
    tokens: list[int]
    """The true tokens, from where the prompt ends."""
    logits: np.ndarray
    """A row before each of the tokens, and one at the line's end: [tokens + 1, vocabulary]."""

    @classmethod
    def over(cls, completer: Completer, hole: Hole) -> "LinePass":
        """Make the pass over a `hole` that runs to the end of its line."""
        engine = completer.engine
        window = completer.window(hole)
        prompt = completer.prompt(hole, window)
        tokens = prompt.answer_ids(engine.tokenizer, hole.middle.rstrip())[: engine.context - len(prompt.ids)]
        logits = engine.logits([*prompt.ids, *tokens], len(tokens) + 1, prompt.blocks)
        return cls(engine, hole, prompt, window.counter, tokens, logits)

    def predict(self, place: int, typed: bytes = b"", blend: bool = True) -> Prediction:
        """Return the prediction for the token at `place`, of which `typed` is there already."""
        endings = self.engine.endings
        logs = self._log_probabilities(place, typed, blend)
        choice = endings.likeliest(logs) if blend and self.counter else int(logs.argmax())
        ends_line = not typed and choice in endings.line
        if ends_line:
            piece = None
            probability = math.exp(endings.line_end_log_probability(logs))
        else:
            piece = self.engine.tokenizer.to_bytes([choice])
            probability = math.exp(log_total(logs, endings.equivalent_tokens(choice)))
        surplus = math.exp(endings.log_surplus(logs, choice))
        if place == len(self.tokens):
            return Prediction(ends_line, piece, probability, -endings.line_end_log_probability(logs), surplus)
        true_token = self.tokens[place]
        return Prediction(choice == true_token, piece, probability, -log_total(logs, true_token), surplus)

    def predictions(self, blend: bool = True) -> list[Prediction]:
        """Return the predictions from the hole's own cursor, for each token and then for the line's end."""
        *for_tokens, for_end = [self._predict_untyped(place, blend) for place in range(len(self.tokens) + 1)]
        if for_tokens and for_tokens[-1].right and for_end.right:
            for_end = replace(for_end, probability=math.exp(self._line_end_log_probability(blend)))
        return [*for_tokens, for_end]

    def loss(self, blend: bool = True) -> float:
        """Return the negative log-likelihood of the whole line, with its end."""
        token_loss = sum(self._predict_untyped(place, blend).nll for place in range(len(self.tokens)))
        return token_loss - self._line_end_log_probability(blend)

    def _predict_untyped(self, place: int, blend: bool) -> Prediction:
        return self.predict(place, self._pending(place), blend)

    def _line_end_log_probability(self, blend: bool) -> float:
        end = len(self.tokens)
        previous = None
        if self.tokens:
            previous = TokenChoice(self.tokens[-1], self._log_probabilities(end - 1, self._pending(end - 1), blend))
        logs = self._log_probabilities(end, self._pending(end), blend)
        return self.engine.endings.line_end_log_probability(logs, previous)

    def _pending(self, place: int) -> bytes:
        """Return the text that healing has taken back, and that the tokens before `place` have not written again."""
        num_written_bytes = len(self.engine.tokenizer.to_bytes(self.tokens[:place]))
        return self.prompt.typed[num_written_bytes:]

    def _log_probabilities(self, place: int, typed: bytes, blend: bool) -> np.ndarray:
        prompt = Prompt((*self.prompt.ids, *self.tokens[:place]), typed)
        counter = self.counter if blend else None
        processors = processors_for(prompt, counter, self.engine.tokenizer, self.engine.endings)
        return log_softmax(process(processors, self.logits[place], prompt.ids))
