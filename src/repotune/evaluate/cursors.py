"""Exact match at every cursor of a line, for little more than the price of reading its prompt once.

The engine's own rules choose each token and end each answer. But the logits come from one pass over the true line, and
an answer is given up at its first wrong character. The model is asked again only where the true text can be spelled
with other tokens.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from repotune.core.corpus.document import Hole
from repotune.core.corpus.holes import cursors_in, touches_mask
from repotune.core.engine.completer import Completer, Options
from repotune.core.engine.generation import Generation
from repotune.evaluate.holes import LONGEST_MIDDLE
from repotune.evaluate.passes import LinePass


def right_by_cursor(completer: Completer, line: Hole, options: Options, first: LinePass) -> dict[int, bool]:
    """For each offset at which a hole could open in `line`: whether the rest comes back exactly."""
    engine, window, logits = completer.engine, completer.builder.window(line), _TrueLogits(first)

    def is_right(hole: Hole) -> bool:
        request, truth = completer.request(hole, options, window), hole.middle.strip()
        generation, expected = engine.open(request), request.prompt.answer_ids(engine.tokenizer, truth)
        while generation.reason is None:
            if not truth.startswith(generation.text.strip()):
                return False
            generation.sample(logits.after(generation.ids, _still_expected(generation, expected)))
        return completer.judge(generation, hole, options)[0].text.strip() == truth

    starts = (start for start in cursors_in(line.text, line.start, line.end) if line.end - start <= LONGEST_MIDDLE)
    return {
        start: is_right(replace(line, start=start)) for start in starts if not touches_mask(line.text, start, line.end)
    }


class _TrueLogits:
    def __init__(self, first: LinePass) -> None:
        self._engine, self._rows = first.engine, dict[tuple[int, ...], np.ndarray]()
        self._keep(first.prompt.ids, first.tokens, first.logits)

    def after(self, ids: Sequence[int], expected: Sequence[int]) -> np.ndarray:
        """If the model must be asked, it reads the `expected` tokens too."""
        if tuple(ids) not in self._rows:
            expected = expected[: self._engine.context - len(ids)]
            self._keep(ids, expected, self._engine.logits([*ids, *expected], len(expected) + 1))
        return self._rows[tuple(ids)]

    def _keep(self, ids: Sequence[int], following: Sequence[int], rows: np.ndarray) -> None:
        self._rows |= {(*ids, *following[:count]): row for count, row in enumerate(rows)}


def _still_expected(generation: Generation, expected: list[int]) -> list[int]:
    written = len(generation.tokens)
    return expected[written:] if generation.tokens == expected[:written] else []
