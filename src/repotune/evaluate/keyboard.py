"""What the model is worth at the keyboard: when it should stay silent, and how much typing it saves."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

from repotune.core.corpus.document import Hole, line_start
from repotune.core.engine.completer import Completer, Options
from repotune.core.engine.lookup import LookupDrafter, LookupIndex
from repotune.core.progress import bar
from repotune.evaluate.eval_set import EvalSet
from repotune.evaluate.report import BASELINE, RunReport, TypingSection
from repotune.evaluate.scoring import Answer, answer_holes
from repotune.evaluate.systems import LocalSystems, ModelName

COST_OF_A_WRONG_ONE = 0.5
"""Against 1 for a right one. A suggestion is then worth showing if it is right a third of the time."""

_THRESHOLDS = tuple(step / 20 for step in range(17))


@dataclass(frozen=True)
class TypingScorer:
    """Chooses the threshold on validation, and replays typing with the system that the run serves."""

    systems: LocalSystems
    eval_set: EvalSet

    def add_to(self, report: RunReport) -> RunReport:
        eval_set, asked = self.eval_set, report.systems[BASELINE].n
        model: ModelName = "tuned" if report.serves == "tuned" else "base"
        lookup = LookupDrafter(LookupIndex.of(eval_set.corpus.documents, self.systems.load(model).tokenizer))
        served = self.systems.completer(model, eval_set.retriever, lookup)
        clusters = eval_set.draw("validation", max(16, asked // 4))
        threshold = choose_threshold(list(chain(*answer_holes("validation", served, clusters, eval_set.languages))))
        return replace(report, typing=replay_typing(served, eval_set.headline(max(2, asked // 16)), threshold))


def choose_threshold(answers: Sequence[Answer]) -> float:
    """The lowest threshold at which the validation suggestions are worth most."""

    def worth(threshold: float) -> float:
        shown = (answer for answer in answers if answer.text and answer.confidence >= threshold)
        return sum(1 if answer.first_line_match else -COST_OF_A_WRONG_ONE for answer in shown)

    return max(_THRESHOLDS, key=worth)


def replay_typing(completer: Completer, holes: Sequence[Hole], threshold: float) -> TypingSection:
    """Type each hole's line from its indent, ask at every key, and accept a suggestion if all of it is right."""
    characters = saved = shown = right = 0
    options = Options(scope="line", threshold=threshold)
    with bar("Typing replay", len(holes)) as advance:
        for number, hole in enumerate(holes, 1):
            line = hole.text[line_start(hole.text, hole.start) : hole.end]
            cursor, end = hole.end - len(line.lstrip()), hole.end - len(line) + len(line.rstrip())
            characters += end - cursor
            while cursor < end:
                completion = completer.complete(hole.text[:cursor], hole.suffix, hole.path, options)
                correct = bool(completion.text) and hole.text.startswith(completion.text, cursor, end)
                if completion.text and not completion.typed_through:  # one that is typed through was counted once
                    shown, right = shown + 1, right + correct
                saved += len(completion.text) - 1 if correct else 0
                cursor += len(completion.text) if correct else 1
            advance(number, "")
    shares = (saved / characters if characters else None, right / shown if shown else None)
    return TypingSection(threshold, len(holes), characters, saved, shown, right, *shares)
