"""The verdict on a run's next edits: the threshold from validation, and then the test."""

from typing import Any

from repotune.core.config.settings import Settings
from repotune.core.corpus.document import Corpus
from repotune.core.corpus.languages import Languages
from repotune.core.engine.completer import Completer
from repotune.core.runs.run import Run
from repotune.features.edits import scoring as edits
from repotune.features.edits.history import EditHistory
from repotune.features.edits.rewriter import Rewriter

_FEWEST_QUIET = 20  # real contexts, to choose a threshold on those alone


def judge_edits(run: Run, completer: Completer, corpus: Corpus, count: int, settings: Settings) -> dict[str, Any]:
    history, rewriter, seed = EditHistory.load(run.history), Rewriter(completer), settings.seed
    languages, count = Languages(settings.corpus.languages), settings.eval.edits or count
    validation = edits.real_edits(history.commits["validation"], count // 2 + 1, seed)
    if sum(not edit.due for edit in validation) < _FEWEST_QUIET:
        validation += edits.synthetic_edits(corpus.part("validation"), languages, count // 2 + 1, seed)
    threshold = edits.choose_edit_threshold(edits.answer_edits("edits, for a threshold", rewriter, validation, 0))
    asked = {
        "real": edits.real_edits(history.commits["test"], count, seed),
        "made_up": edits.synthetic_edits(corpus.part("test"), languages, count // 4 + 1, seed),
    }
    scores = {
        kind: edits.score_edits(
            edits.answer_edits(f"{kind.replace('_', '-')} edits", rewriter, own, threshold), languages
        )
        for kind, own in asked.items()
    }
    until, caveats = run.record.settings.corpus.until, list(history.lacks)
    if scores["real"] is None:
        caveats.append("No held-out commit has a small edit, so there is no figure for real edits.")
    held_out = f"the commits after {until}" if until else "the newest commits to the test files"
    return {"threshold": threshold, "held_out": held_out, "caveats": caveats, **scores}
