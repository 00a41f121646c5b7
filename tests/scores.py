"""Setting a run's scores, for tests that need a known model to be served.

The tiny base knows the tests' code already, so chance decides whether tuning beats it there.
"""

from repotune.core.runs.assessment import Contest
from repotune.core.runs.run import claimed
from repotune.export.settling import settle

WON = Contest(tuned=0.6, rival=0.5)
LOST = Contest(tuned=0.4, rival=0.5)


def set_scores(folder, **changes):
    with claimed(folder) as run:
        generation = run.served
        generation.assess(generation.assessment.model_copy(update=changes))
        return settle(run)


def let_tuning_win(folder):
    set_scores(folder, validation_loss=None, exact_match=WON, export_exact_match=WON, export_ran_on=0.0)
    return folder
