"""Exact match at every cursor of a line, for little more than the price of reading its prompt once.

The engine's own rules choose each token and end each answer. But the logits come from one pass over the true line, and
an answer is given up at its first wrong character. The model is asked again only where the true text can be spelled
with other tokens.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from repotune.core.corpus.document import Hole
from repotune.core.corpus.holes import cursors_in, touches_mask
from repotune.core.engine.completer import Completer, Options
from repotune.core.engine.generation import Generation
from repotune.core.prompt.blocks import Block
from repotune.evaluate.holes import LONGEST_MIDDLE
from repotune.evaluate.passes import LinePass

_Rows = dict[tuple[int, ...], np.ndarray]


def right_by_cursor(completer: Completer, line: Hole, options: Options, first: LinePass) -> dict[int, bool]:
    """Return, for each offset at which a hole could open in `line`, whether the rest comes back exactly."""
    engine = completer.engine
    window = completer.window(line)
    known_logits = _KnownLogits(first)

    def is_right(hole: Hole) -> bool:
        truth = hole.middle.strip()
        request = completer.request(hole, options, window)
        expected = request.prompt.answer_ids(engine.tokenizer, truth)
        generation = engine.open(request)
        while generation.reason is None:
            if not truth.startswith(generation.text.strip()):
                return False
            still_expected = _still_expected(generation, expected)
            generation.sample(known_logits.after(generation.ids, request.prompt.blocks, still_expected))
        return completer.judge(generation, hole, options).text.strip() == truth

    results = {}
    for start in cursors_in(line.text, line.start, line.end):
        if line.end - start <= LONGEST_MIDDLE and not touches_mask(line.text, start, line.end):
            results[start] = is_right(replace(line, start=start))
    return results


class _KnownLogits:
    """The logits that the model has given so far, by the blocks of their prompt and the tokens that they follow."""

    def __init__(self, first: LinePass) -> None:
        self._engine = first.engine
        self._rows: dict[tuple[Block, ...], _Rows] = defaultdict(dict)
        _keep(self._rows[first.prompt.blocks], first.prompt.ids, first.tokens, first.logits)

    def after(self, ids: Sequence[int], blocks: tuple[Block, ...], expected: Sequence[int]) -> np.ndarray:
        """Return the logits after `ids`. If the model must be asked, it reads the `expected` tokens too."""
        rows = self._rows[blocks]
        if tuple(ids) not in rows:
            expected = expected[: self._engine.context - len(ids)]
            _keep(rows, ids, expected, self._engine.logits([*ids, *expected], len(expected) + 1, blocks))
        return rows[tuple(ids)]


def _keep(rows: _Rows, ids: Sequence[int], following: Sequence[int], logits: np.ndarray) -> None:
    for count, row in enumerate(logits):
        rows[(*ids, *following[:count])] = row


def _still_expected(generation: Generation, expected: list[int]) -> list[int]:
    num_written = len(generation.tokens)
    return expected[num_written:] if generation.tokens == expected[:num_written] else []
