from dataclasses import replace

import pytest
import tiny

from repotune.core.corpus.document import Document, Hole
from repotune.core.corpus.languages import Languages
from repotune.core.engine.assembly import make_completer
from repotune.core.engine.completer import Options
from repotune.core.model.loading import load_model
from repotune.core.prompt.context.codebase import Codebase
from repotune.core.runs.run import Run
from repotune.evaluate.scoring import MAX_TOKENS, answer_holes, summarize

TEXT = tiny.source(50, 3)
CODEBASE = Codebase([Document(f"{seed}.py", "python", tiny.source(seed)) for seed in range(3)])


def lines_of(text):
    start = text.index("\n\n\ndef ")
    for line in filter(None, text[start:].split("\n")[3:17]):  # two functions
        start = text.index(line.strip(), start)
        yield Hole(text, start, start + len(line.strip()), "new.py", "python", "rest_of_line")


@pytest.mark.parametrize("changes", [{}, {"blend": False}, {"lead_lines": 0}, {"family": None}])
def test_one_pass_scores_each_cursor_as_generation_would(fitted, changes):
    run = Run.open(fitted.folder).fit
    completer = make_completer(
        load_model(run.model, tiny.CPU, "float32"), replace(run.plan.layout, **changes), CODEBASE
    )
    answers = answer_holes("fast", completer, [list(lines_of(TEXT))], Languages())
    fast = []
    slow = []
    for answer in answers:
        assert answer.cursors[answer.hole.start] == answer.exact_match
        for start, right in answer.cursors.items():
            hole = replace(answer.hole, start=start)
            [completion] = completer.complete_holes([(hole, Options(MAX_TOKENS, "line"))])
            fast.append(right)
            slow.append(completion.text.strip() == hole.middle)
    assert fast == slow
    assert 5 < sum(fast) < len(fast) - 5
    assert (summarize(answers).n, summarize(answers).cursors) == (12, len(fast))


def test_a_lines_prompt_is_read_once_for_all_its_cursors(base, fitted, monkeypatch):
    run = Run.open(fitted.folder).fit
    completer = make_completer(load_model(run.model, tiny.CPU), run.plan.layout, CODEBASE)
    decoder = completer.engine.model.decoder
    hole = list(lines_of(TEXT))[1]
    fed = []
    forward = decoder.forward

    def noting(feeds):
        fed.extend(feeds[0].ids)
        return forward(feeds)

    monkeypatch.setattr(decoder, "forward", noting)
    [answer] = answer_holes("fast", completer, [[hole]], Languages())
    assert len(answer.cursors) > 8 and len(fed) < 2 * len(completer.prompt(hole).ids)
