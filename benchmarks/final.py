"""What does `fit --final` add? The fit and its final run are scored on lines that were written after both.

The given run was made with --until, and RUN/final is made if it is missing. Both models retrieve from today's files.

python benchmarks/final.py runs/no-lead/0.4
"""

import argparse
from dataclasses import replace
from pathlib import Path

from headline import answers_of, compare, fit_of, fresh_set

from repotune.app.training.final import make_final
from repotune.core.progress import show_notes
from repotune.core.runs.assessment import Assessment
from repotune.core.runs.decision import objection
from repotune.core.runs.generation import RunGeneration
from repotune.core.runs.run import claimed
from repotune.finetune.backend import refuse


def final_of(measured: RunGeneration, despite_verdict: bool) -> RunGeneration:
    """Return the final generation that goes on from `measured`, and train it if need be."""
    assessment = measured.assessment or Assessment()
    fault = objection(assessment)
    if fault and not despite_verdict:
        raise SystemExit(f"`fit --final` would refuse this run, since {fault}. Add --despite-verdict to measure it.")
    if fault:
        print(f"`fit --final` would refuse this run, since {fault}. Its final run is only for this measurement.")
        assessment = Assessment()
    elif assessment.scored_with is None:
        print("The run has no verdict on its test files, which might have stopped `fit --final`.")
    with claimed(measured.run_folder) as run:
        make_final(run, replace(measured, assessment=assessment), refuse)
    return fit_of(run.final)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--lines", type=int, default=100)
    parser.add_argument("--despite-verdict", action="store_true", help="go on from a fit that is not served")
    arguments = parser.parse_args()
    show_notes()
    measured = fit_of(arguments.run)
    if measured.record.settings.corpus.until is None:
        raise SystemExit(f"{arguments.run} was fitted without --until, so no line is newer than it.")
    final = final_of(measured, arguments.despite_verdict)
    print(f"The fit took {len(measured.training.losses)} steps, and the final run {len(final.training.losses)} more.")

    eval_set = fresh_set(final, arguments.lines)  # the final run has learned every line that the fit has
    measured_answers = answers_of("fit", measured, "tuned", eval_set)
    final_answers = answers_of("final", final, "tuned", eval_set)
    compare("final less fit", final_answers, measured_answers)


if __name__ == "__main__":
    main()
